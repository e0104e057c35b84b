"""OpenSpiel's own DQN for ten CPU minutes, on one of any_game's rows: python -m benchmarks.openspiel_dqn ROW

It needs torch and dm-tree. Each seat has an agent. The settings were chosen with care, but not searched for.
"""

import sys
import time

import numpy as np
import pyspiel
import torch
from open_spiel.python import rl_environment
from open_spiel.python.pytorch.dqn import DQN

from benchmarks.any_game import VERSUS, versus
from benchmarks.common import machine
from dqn_games.runs.games import load_game

SECONDS = 600
SETTINGS = {
    "hidden_layers_sizes": [256, 64],
    "replay_buffer_capacity": 100_000,
    "optimizer_str": "adam",
    "learning_rate": 5e-4,
    "learn_every": 32,
    "epsilon_decay_schedule_str": "linear",
    "epsilon_decay_duration": 150_000,
    "epsilon_end": 0.05,
}


class Greedy:
    def __init__(self, agents):
        self.agents = agents

    def choose(self, state, rng):
        moves = [
            self.agents[seat].act_epsilon_greedy(one.observation_tensor(seat), one.legal_actions(), 0)[0]
            for one, seat in zip(state.extra[:, 0], state.to_move.tolist(), strict=True)
        ]
        return np.array(moves, int)


def main(row):
    torch.set_num_threads(1)
    np.random.seed(0)
    game = load_game(VERSUS[row])
    env = rl_environment.Environment(
        pyspiel.load_game(game.string), observation_type=rl_environment.ObservationType.OBSERVATION
    )
    agents = [DQN(seat, game.shape[0] - 1, game.actions, seed=seat, **SETTINGS) for seat in (0, 1)]
    end, moves = time.process_time() + SECONDS, 0
    while time.process_time() < end:
        step = env.reset()
        while not step.last():
            step, moves = env.step([agents[step.current_player()].step(step).action]), moves + 1
        for agent in agents:
            agent.step(step)
    print(f"{machine()}\n{row}: {moves:,} moves")
    with torch.no_grad():
        versus(Greedy(agents), game, levels=[100])


if __name__ == "__main__":
    main(sys.argv[1])
