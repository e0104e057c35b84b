"""Print a hash of the weights after a short run of each preset, to show that a change has left training as it was.

    python -m benchmarks.hashes > before.txt
    python -m benchmarks.hashes connect4/strong custom/grid

Hashes depend on the processor and on the libraries' versions, so compare only those of one machine.
"""

import hashlib
import sys
import tempfile
from pathlib import Path

import numpy as np

import dqn_games

ROOT = Path(__file__).parent.parent
CODE = ROOT / "tests/stored/87f5707/code"  # these games never change
CORNER, KUHN, TOWERS = (f"{CODE / 'plain_classes.py'}:{name}" for name in ("Corner", "Kuhn", "Towers"))
PIG, DODGE, HEX = f"{CODE / 'pig.py'}:Pig", f"gym:{CODE / 'dodge.py'}:Dodge", "openspiel:hex(board_size=5)"

# Each preset keeps its network and its schedules, but plays fewer games at once and starts to learn sooner.
SMALL = {"parallel_games": 8, "learner.batch_size": 32, "learner.moves_per_update": 16, "learner.buffer_size": 400}
DQN = {**SMALL, "learner.learning_starts": 160}
RETURNS = {**SMALL, "learner.learning_starts": 0}
FRAMES = {"learner.learning_starts": 40, "learner.batch_size": 4, "learner.buffer_size": 400}
TUPLES = {"parallel_games": 16, "network.cells": ["0123", "0145"]}

# By name: the game, the step at which to stop, and the settings. A name is GAME/PRESET, and perhaps a remark.
RUNS = {
    "connect4/classic": ("connect4", 64, FRAMES),
    "connect4/transfer": ("connect4", 64, FRAMES),
    "connect4/tabular": ("connect4", 2048, {}),
    "connect4/dqn": ("connect4", 640, DQN),
    "connect4/rainbow": ("connect4", 640, DQN),
    "connect4/strong": ("connect4", 640, RETURNS),
    "connect4/strong:one-move": ("connect4", 640, {**RETURNS, "learner.every_move": False, "learner.trace_decay": 0}),
    "connect4/long": ("connect4", 640, RETURNS),
    "connect4/pixels": ("connect4", 480, RETURNS),
    "2048/classic": ("2048", 640, DQN),
    "2048/transfer": ("2048", 64, FRAMES),
    "2048/tabular": ("2048", 2048, {}),
    "2048/dqn": ("2048", 640, DQN),
    "2048/rainbow": ("2048", 640, DQN),
    "2048/deep": ("2048", 640, {"parallel_games": 16}),
    "2048/strong": ("2048", 8000, TUPLES),
    "2048/long": ("2048", 8000, TUPLES),
    "custom/classic": (PIG, 640, DQN),
    "custom/transfer": (PIG, 64, FRAMES),
    "custom/dqn": (PIG, 640, DQN),
    "custom/rainbow": (PIG, 640, DQN),
    "custom/strong": (PIG, 640, RETURNS),
    "custom/strong:towers": (TOWERS, 640, RETURNS),
    "custom/strong:kuhn": (KUHN, 640, RETURNS),
    "custom/grid": (CORNER, 640, RETURNS),
    "gym/dqn": ("gym:CartPole-v1", 640, DQN),
    "gym/rainbow": ("gym:CartPole-v1", 640, DQN),
    "gym/pixels": (DODGE, 400, DQN),
    "gym/transfer": (DODGE, 64, FRAMES),
    "openspiel/dqn": ("openspiel:tic_tac_toe", 640, DQN),
    "openspiel/rainbow": ("openspiel:tic_tac_toe", 640, DQN),
    "openspiel/transfer": ("openspiel:tic_tac_toe", 64, FRAMES),
    "openspiel/strong": ("openspiel:tic_tac_toe", 640, RETURNS),
    "openspiel/grid": (HEX, 640, RETURNS),
}


def flat_bytes(state):
    """Yield the bytes of everything in a nested dict, in the order of its keys."""
    if isinstance(state, dict):
        for key in sorted(state):
            yield from flat_bytes(state[key])
    else:
        yield state if isinstance(state, bytes) else np.asarray(state).tobytes()


def hash_of(name):
    game, last_step, settings = RUNS[name]
    preset = name.partition("/")[2].partition(":")[0]
    settings = {**settings, "eval.every": 0, "log.every": last_step}
    with tempfile.TemporaryDirectory() as folder:
        agent = dqn_games.train(game, preset, folder, settings, callback=lambda row: row["step"] < last_step)
    digest = hashlib.sha256()
    for q_function in agent.q_functions:
        for part in flat_bytes(q_function.get_state()["weights"]):
            digest.update(part)
    return digest.hexdigest()[:16]


if __name__ == "__main__":
    for name in sys.argv[1:] or RUNS:
        print(f"{name:26} {hash_of(name)}", flush=True)
