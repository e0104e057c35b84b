"""An environment that shows a grid is learned with a convolution, by default."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.spaces import Box

import dqn_games
from dqn_games.environments.grids import grid_layout
from dqn_games.runs import build, config
from dqn_games.runs.games import load_game
from tests.support import bits, stopped_at

SMALL = {"parallel_games": 16, "network.grid_filters": 8, "network.dense": [32], "eval.every": 0}
SMALL |= {"learner.batch_size": 64, "learner.moves_per_update": 32, "learner.learning_starts": 200}
OWN = """
import dqn_games
import tensorflow as tf

class Hopeful(dqn_games.DQN):
    def target(self, batch, online, frozen):
        return 7 + tf.zeros_like(batch.reward)
"""


class Fruit(gymnasium.Env):
    """One cell holds a code. 200 and 202 are good to eat, and 201 is not, unless the lamp is on."""

    observation_space = spaces.Dict(cells=Box(0, 255, (1, 5, 6), np.int64), lamp=spaces.Discrete(2))
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        code, lamp, place = 200 + self.np_random.integers(3), self.np_random.integers(2), self.np_random.integers(30)
        self.is_good = code != 201 or lamp
        self.seen = {"cells": code * (np.arange(30) == place).reshape(1, 5, 6), "lamp": lamp}
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == self.is_good), True, False, {}


class Counter(gymnasium.Env):
    observation_space, action_space = Box(0, 1e6, (3, 3)), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.count = 0
        return np.zeros((3, 3)), {}

    def step(self, action):
        self.count += 1
        return np.full((3, 3), self.count), 1.0, False, False, {}


FRUIT = f"gym:{__file__}:Fruit"


@pytest.mark.parametrize(
    ("space", "shape", "has_codes"),
    [
        (Box(0, 226, (1, 15, 15), np.uint32), (15, 15, 1), True),
        (Box(0, 1, (10, 10, 10), bool), (10, 10, 10), False),
        (Box(0, 1, (7, 7, 20), np.uint8), (7, 7, 20), False),
        (Box(0, 1, (16, 4, 4), np.float32), (4, 4, 16), False),
        (Box(-1, 1, (2, 6, 7), np.int8), (6, 7, 2), False),
        (Box(0, 3, (20, 10), np.float32), (20, 10, 1), True),
        (Box(0, 255, (4, 7, 7, 3), np.uint8), (7, 7, 12), True),
        (spaces.MultiDiscrete(np.full((4, 5), 3)), (4, 5, 3), False),
        (spaces.Dict(a=spaces.MultiBinary([4, 4]), b=spaces.Text(5), c=Box(0, 9, (4, 4))), (4, 4, 2), True),
    ],
)
def test_a_grid_is_found_from_the_space(space, shape, has_codes):
    layout = grid_layout(space)
    assert (layout.places.shape, layout.has_codes) == (shape, has_codes)
    assert len(np.unique(layout.places)) == layout.places.size


def test_a_cell_keeps_its_row_column_and_plane():
    space = spaces.Tuple([spaces.Discrete(3), Box(0, 99, (2, 6, 7), np.int64)])
    planes = np.arange(84).reshape(2, 6, 7)
    cells = spaces.flatten(space, (1, planes))[grid_layout(space).places]
    assert np.array_equal(cells, planes.transpose(1, 2, 0))


@pytest.mark.parametrize(
    "space",
    [
        Box(0, 9, (25,), np.int64),
        Box(0, 9, (8, 2), np.int64),
        Box(-np.inf, np.inf, (5, 5)),
        gymnasium.wrappers.FrameStackObservation(gymnasium.make("Acrobot-v1"), 4).observation_space,
    ],
)
def test_a_list_or_a_table_of_measurements_is_no_grid(space):
    assert grid_layout(space) is None


def test_grid_is_the_default_unless_the_user_shapes_the_input():
    game = load_game(FRUIT)
    assert config.for_game(game, None, {"network.dense": [8], "learner.double": True}).preset == "grid"
    assert config.for_game(game, None, {"preset": "dqn"}).network.grid_filters == 0
    assert config.for_game(game, None, {"network.encoder": "observation"}).preset == "dqn"
    assert config.for_game(game, None, {}, own_network=True).preset == "dqn"


def test_the_preset_is_refused_without_a_grid(cli):
    cli("dqn-train", "--game", "gym:CartPole-v1", "--preset", "grid").refused("no grid", "dqn")


@pytest.mark.slow
def test_neighbouring_codes_are_told_apart_in_every_cell():
    trained = dqn_games.train(FRUIT, run="run", settings={**SMALL, "steps": 16_000})
    assert dqn_games.evaluate("run", FRUIT, games=200)["mean"] >= 0.98
    observations = [Fruit().reset(seed)[0] for seed in range(20)]
    in_numpy = dqn_games.load_agent("run", FRUIT).q_values(observations)
    assert in_numpy == pytest.approx(trained.q_values(observations), abs=1e-4)


@pytest.mark.slow
def test_a_grid_run_resumes_exactly():
    settings = {**SMALL, "steps": 960}
    dqn_games.train(FRUIT, run="whole", settings=settings)
    with stopped_at(480):
        dqn_games.train(FRUIT, run="parts", settings=settings)
    dqn_games.train(FRUIT, resume="parts")
    assert bits("whole") == bits("parts")


@pytest.mark.slow
def test_a_students_target_rules_a_grid_run(cli):
    Path("mine.py").write_text(OWN)
    flags = [f"--set={key}={value}" for key, value in {**SMALL, "steps": 9600, "learner.learning_rate": 0.02}.items()]
    assert cli("dqn-train", "--game", FRUIT, "--learner", "mine.py:Hopeful", "--run", "run", *flags).code == 0
    assert dqn_games.load_agent("run", FRUIT).q_values([Fruit().reset(0)[0]]) == pytest.approx(7, abs=0.5)


def test_returns_have_the_lengths_and_sums_of_a_lambda_return():
    game = load_game(f"gym:{__file__}:Counter")
    settings = config.for_game(game, None, {**SMALL, "learner.trace_decay": 0.5, "learner.n_step": 4})
    play = build.make_self_play(settings, build.make_game(settings, game))
    for _ in range(300):
        play.round()
    (agent,) = play.learners
    moves = agent.replay.at(np.arange(len(agent.replay)))
    lengths = (moves["next_board"] - moves["board"])[:, 0, 0]
    assert np.bincount(lengths.astype(int))[1:] / len(lengths) == pytest.approx([0.5, 0.25, 0.125, 0.125], abs=0.02)
    assert moves["discount"] == pytest.approx(0.97**lengths, rel=1e-5)
    assert moves["reward"] == pytest.approx((1 - 0.97**lengths) / 0.03, rel=1e-4)

    places = agent.sample(100_000, 4000, np.random.default_rng(0))
    assert np.mean(places >= 100_000 - 8192) == pytest.approx(0.75 + 0.25 * 0.08192, abs=0.01)
