"""The lab: each refinement of DQN, with and without, on a small task where it has a chance to matter.

    python examples/refinements.py            all the experiments
    python examples/refinements.py double     one of them

An experiment keeps its runs in checkpoints/refinements/NAME, in place of any earlier. The tasks were tuned on other
seeds than those that it runs. docs/results.md has the scores, and these are their causes:

double        Noise makes the best machine look good. Going in is worth -0.40; Q says -0.04 without, and -0.23 with.
n-step        The target network is refreshed nine times, which carries the reward 16 moves only in steps of three.
dueling       Untried actions keep their first Q, unless V lowers them all. Going in is worth -2.97; Q says about 0.25
              without, and -1 with.
distribution  Without layer normalisation, Q grows past 1. The atoms' bounds stop that, so their shape is not the help.
noise         With an ε of 0.02, the plain agent keeps to a key that pays a little. The noisy one tries the others.
inputs        Without it, the network gives the same Q for every position. The same goes for `returns`.
cartpole      With ordinary rewards and inputs, the preset learns with any one part missing: 215 to 303, against 327.
              On six seeds, those differences may be luck.
"""

import argparse
import shutil
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from tic_tac_toe import TicTacToe

import dqn_games

STEPS = np.array([[0, -1], [1, 0], [0, 1], [-1, 0]])  # the four moves on a grid


class Task(gym.Env):
    """An episode starts in state 0. `move` gives the next state, or None at the end, and the reward."""

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return self.state, self.info()

    def step(self, action):
        next_state, reward = self.move(action)
        ended = next_state is None
        if not ended:
            self.state = next_state
        return self.state, reward, ended, False, self.info()

    def info(self):
        return {}


class Casino(Task):
    """Action 0 goes home. Action 1 enters, to play one of 30 noisy machines that each lose 0.4 on average. Best: 0.

    It is Example 6.7 of Sutton and Barto's "Reinforcement Learning" (2018).
    """

    observation_space, action_space = Discrete(2), Discrete(30)

    def move(self, action):
        if self.state == 1:
            return None, self.np_random.normal(-0.4, 1)
        return (None, 0.0) if action == 0 else (1, 0.0)

    def info(self):
        choices = 2 if self.state == 0 else 30
        return {"action_mask": np.int8(np.arange(30) < choices)}


class Tunnel(Task):
    """Action 0 takes 0.5 and ends. Action 1 enters a tunnel, where the only way is on, and move 16 pays 1. Best: 1."""

    observation_space, action_space = Discrete(16), Discrete(2)

    def move(self, action):
        if action == 0:
            return None, 0.5
        return (None, 1.0) if self.state == 15 else (self.state + 1, 0.0)

    def info(self):
        return {"action_mask": np.int8([self.state == 0, 1])}


class Crowd(Task):
    """Action 0 pays a toll of 1 and ends. Action 1 leads through three rooms, where each of 2,000 actions costs 1.

    Best: -1.
    """

    observation_space, action_space = Discrete(4), Discrete(2000)

    def move(self, action):
        if self.state == 0:
            return (None, -1.0) if action == 0 else (1, 0.0)
        return (None, -1.0) if self.state == 3 else (self.state + 1, -1.0)

    def info(self):
        choices = 2 if self.state == 0 else 2000
        return {"action_mask": np.int8(np.arange(2000) < choices)}


class Needle(gym.Env):
    """Most episodes pay nothing. One in 25 shows one of eight chests, and the right key of four pays 25. Best: 1."""

    observation_space, action_space = Discrete(9), Discrete(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.chest = int(self.np_random.integers(1, 9)) if self.np_random.random() < 1 / 25 else 0
        return self.chest, {}

    def step(self, action):
        opens = self.chest > 0 and action == self.chest % 4
        return self.chest, 25.0 if opens else 0.0, True, False, {}


class Slope(Task):
    """Action 1 climbs a step, and action 0 slides back to the bottom. The twentieth step pays 1. Best: 1."""

    observation_space, action_space = Discrete(20), Discrete(2)

    def move(self, action):
        if action == 0:
            return 0, 0.0
        return (None, 1.0) if self.state == 19 else (self.state + 1, 0.0)


class Lock(gym.Env):
    """One of 20 keys opens each of 5 locks, and pays 2. Any other key pays 1. Best: 2."""

    observation_space, action_space = Discrete(5), Discrete(20)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.lock = int(self.np_random.integers(5))
        return self.lock, {}

    def step(self, action):
        opens = action == 3 * self.lock + 1
        return self.lock, 2.0 if opens else 1.0, True, False, {}


class Faint(gym.Env):
    """Is the number above 0.0005? It runs from 0 to 0.001. Best: 1."""

    observation_space, action_space = Box(-1, 1, (1,)), Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.number = self.np_random.random(1, np.float32) / 1000
        return self.number, {}

    def step(self, action):
        return self.number, float(action == (self.number[0] > 0.0005)), True, False, {}


class Goal(gym.Env):
    """Walk a 4x5 grid from its corner to a goal, which pays 1. The agent sees both places. Best: 1."""

    observation_space, action_space = Box(0, 4, (4,)), Discrete(4)
    corner = np.array([3, 4])

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.zeros(2, int)
        self.goal = self.np_random.integers(1, self.corner + 1)
        return np.float32([*self.place, *self.goal]), {}

    def step(self, action):
        self.place = np.clip(self.place + STEPS[action], 0, self.corner)
        arrived = bool((self.place == self.goal).all())
        return np.float32([*self.place, *self.goal]), float(arrived), arrived, False, {}


class Desert(gym.Env):
    """Walk a 16x16 grid from one corner to the opposite one. Every move costs 1. Best: -30."""

    observation_space, action_space = Box(0, 15, (2,)), Discrete(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.zeros(2, int)
        return np.float32(self.place), {}

    def step(self, action):
        self.place = np.clip(self.place + STEPS[action], 0, 15)
        arrived = bool((self.place == 15).all())
        return np.float32(self.place), -1.0, arrived, False, {}


class SymmetricTicTacToe(TicTacToe):
    """Tic-tac-toe that declares the seven other ways to turn and mirror its board."""

    def __init__(self):
        cells = np.arange(9).reshape(3, 3)
        images = [np.rot90(side, turns).ravel() for side in (cells, cells.T) for turns in range(4)]
        self.symmetries = [dqn_games.Symmetry(cells=image, actions=image) for image in images[1:]]


def rich_pole():
    """CartPole, with a reward of 1,000 for each move. Best: 500,000."""
    return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: 1000 * reward)


def task(name):
    """The game's name for an environment in this file."""
    return f"gym:{__file__}:{name}"


# Every run starts from this small and quick form of the preset `dqn`. It has one-step targets and no held moves.
SMALL = {
    "steps": 8000,
    "parallel_games": 16,
    "network.dense": [32, 32],
    "learner.schedule_steps": 8000,
    "learner.learning_starts": 500,
    "learner.batch_size": 64,
    "learner.moves_per_update": 16,
    "learner.learning_rate": 0.005,
    "learner.epsilon_updates": 150,
    "learner.n_step": 1,
    "learner.longest_repeat": 1,
    "eval.every": 0,
}


class Experiment(NamedTuple):
    game: str
    shared: dict  # the settings of every row, on top of SMALL
    rows: dict  # for each row's name, its own settings
    games: int = 100  # played by each trained agent
    seeds: int = 6  # a small effect needs more


EXPERIMENTS = {
    "double": Experiment(
        task("Casino"),
        {  # A tiny replay and a rate that never falls keep Q noisy.
            "steps": 4000,
            "learner.schedule_steps": 0,
            "learner.buffer_size": 64,
            "learner.learning_starts": 100,
            "learner.epsilon_final": 1.0,
            "learner.target_every": 40,
        },
        {"without": {}, "with": {"learner.double": True}},
    ),
    "n-step": Experiment(
        task("Tunnel"),
        {"learner.target_every": 50},
        {"without": {}, "with": {"learner.n_step": 3}},
    ),
    "dueling": Experiment(
        task("Crowd"),
        {"steps": 2500, "learner.schedule_steps": 2500},
        {"without": {}, "with": {"network.dueling": True}},
    ),
    "priorities": Experiment(
        task("Needle"),
        {"learner.epsilon_final": 1.0, "learner.batch_size": 8, "learner.moves_per_update": 32},
        {"without": {}, "with": {"learner.priority": 0.7}},
        games=5000,
        seeds=12,
    ),
    "distribution": Experiment(
        task("Goal"),
        {"game.move_limit": 20, "network.layer_norm": False},
        {"without": {}, "with": {"network.atoms": 21, "network.support": [0, 1]}},
    ),
    "noise": Experiment(
        task("Lock"),
        {"steps": 4000, "learner.schedule_steps": 4000, "learner.epsilon_initial": 0.02, "learner.learning_starts": 0},
        {"without": {}, "with": {"network.noise": 0.5}},
    ),
    "soft-targets": Experiment(
        task("Goal"),
        {"game.move_limit": 20},
        {  # Both target networks follow the online one at the same pace.
            "without": {"learner.target_every": 40},
            "with": {"learner.target_every": 1, "learner.target_share": 1 / 40},
        },
    ),
    "symmetry": Experiment(
        f"{__file__}:SymmetricTicTacToe",
        {},
        {"without": {}, "with": {"learner.augment": True, "network.mirror": True}},
        games=1000,
    ),
    # The rest are parts of the Gymnasium preset.
    "inputs": Experiment(
        task("Faint"),
        {},
        {"without": {"network.normalize_inputs": False}, "with": {}},
    ),
    "returns": Experiment(
        task("rich_pole"),
        {"learner.n_step": 3, "learner.longest_repeat": 100},
        {"without": {"network.normalize_returns": False}, "with": {}},
        games=20,
    ),
    "layer-norm": Experiment(
        task("Goal"),
        {"game.move_limit": 20},
        {"without": {"network.layer_norm": False}, "with": {}},
    ),
    "waiting": Experiment(
        task("Desert"),
        {  # ε falls so fast here that, unless it waits, it is low before the goal has been found.
            "game.move_limit": 100,
            "learner.epsilon_updates": 10,
            "learner.learning_starts": 0,
            "learner.n_step": 3,
            "learner.longest_repeat": 100,
        },
        {"without": {"learner.epsilon_waits": False}, "with": {}},
        games=20,
    ),
    "held-moves": Experiment(
        task("Slope"),
        {"game.move_limit": 40, "learner.n_step": 3},
        {"without": {}, "with": {"learner.longest_repeat": 100}},
    ),
    # This task was not chosen to suit any part. Each row but the first takes one part away.
    "cartpole": Experiment(
        "gym:CartPole-v1",
        {"learner.n_step": 3, "learner.longest_repeat": 100},
        {
            "all": {},
            "no-inputs": {"network.normalize_inputs": False},
            "no-returns": {"network.normalize_returns": False},
            "no-layer-norm": {"network.layer_norm": False},
            "no-held-moves": {"learner.longest_repeat": 1},
            "no-n-step": {"learner.n_step": 1},
        },
        games=20,
    ),
}


def run_experiment(name, seeds=None):
    """Train each row of an experiment on each seed, and return the table that compares the rows."""
    experiment = EXPERIMENTS[name]
    folder = Path("checkpoints/refinements", name)
    shutil.rmtree(folder, ignore_errors=True)
    agents = {}
    for row, changes in experiment.rows.items():
        for seed in seeds or range(experiment.seeds):
            run = f"{row}-{seed}"
            settings = {**SMALL, **experiment.shared, **changes, "seed": seed}
            agents[run] = dqn_games.train(experiment.game, "dqn", folder / run, settings)
    return dqn_games.compare(agents, experiment.game, ["random"], experiment.games)


def main():
    parser = argparse.ArgumentParser(description="Train with and without a refinement of DQN, and compare.")
    parser.add_argument("name", nargs="?", choices=EXPERIMENTS, help="one experiment; all of them by default")
    chosen = parser.parse_args().name
    for name in [chosen] if chosen else EXPERIMENTS:
        table = run_experiment(name)
        print(f"\nExperiment: {name}\n{table}\n", flush=True)


if __name__ == "__main__":
    main()
