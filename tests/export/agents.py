"""Small agents of every kind of game, and positions to ask them about."""

from pathlib import Path

import numpy as np

from dqn_games.games.moves import joined
from dqn_games.games.statistics import random_steps
from tests.support import ROOT, SMALL

HERE = Path(__file__).parent
_GYM = "steps=96 learner.learning_starts=48 learner.batch_size=8"
_OWN = "steps=128 parallel_games=16 learner.learning_starts=0 learner.batch_size=8 learner.moves_per_update=16"
_EVERY_MOVE = f"{_OWN} learner.every_move=true network.dense=[16]"
_GRID = f"{_OWN} learner.horizon=2 network.width=4 network.blocks=1"
_FRAMES = f"{_GYM} learner.buffer_size=200 network.convolutions=[{{filters=4,size=6,stride=4,pool=2}}] network.dense=[]"

# By name: the game, the preset and the settings.
AGENTS = {
    "box": ("gym:CartPole-v1", "dqn", _GYM),
    "scaled": ("gym:CartPole-v1", "dqn", f"{_GYM} network.encoder=observation"),
    "distributional": ("gym:Acrobot-v1", "rainbow", _GYM),
    "box-actions": ("gym:Pendulum-v1", "dqn", _GYM),
    "discrete-with-masks": ("gym:Taxi-v4", "dqn", _GYM),
    "tuple": ("gym:Blackjack-v1", "dqn", _GYM),
    "dict": (f"gym:{HERE}/take_home_envs.py:Anything", "dqn", _GYM),
    "frames": (f"gym:{ROOT}/tests/environments/video_games.py:Side", "pixels", _FRAMES),
    "look-ahead": (f"{HERE}/take_home.py:Three", "strong", _EVERY_MOVE),
    "cells": (f"{HERE}/take_home.py:Three", "grid", _GRID),
    "cells-turned": (f"{ROOT}/tests/games/plain_games.py:Hex4", "grid", _GRID),
    "own-moves": (f"{HERE}/take_home.py:Nim", "strong", _EVERY_MOVE),
    "secret": (f"{HERE}/take_home.py:Guess", "strong", _EVERY_MOVE),
    "per-seat": (f"{ROOT}/examples/tic_tac_toe.py:TicTacToe", "classic", _OWN),
    "batched-look-ahead": (f"{ROOT}/examples/othello.py:Othello6", "strong", _EVERY_MOVE),
    "batched-cells": (f"{ROOT}/examples/othello.py:Othello6", "grid", _GRID),
    "batched-chance": (f"{ROOT}/examples/pig.py:Pig", "strong", _EVERY_MOVE),
    "afterstates": ("2048", "deep", "steps=640 parallel_games=16 network.dense=[16]"),
    "table": SMALL["tabular"],
    "table-2048": SMALL["tabular-2048"],
    "openspiel": ("openspiel:tic_tac_toe", "strong", _EVERY_MOVE),
    "openspiel-counts": ("openspiel:mancala", "dqn", _OWN),
    "openspiel-cells": ("openspiel:hex(board_size=4)", "grid", _GRID),
}


def train(cli, kind, run="run"):
    """Return the name of an agent of this kind, and its game's."""
    if kind.startswith("pretrained"):
        run, game = kind.split()
    else:
        game, preset, settings = AGENTS[kind]
        settings = [f"--set={setting}" for setting in [*settings.split(), "eval.every=0"]]
        outcome = cli("dqn-train", "--game", game, "--preset", preset, *settings, "--run", run)
        assert outcome.code == 0, outcome.err
    return run, game


def positions(game, count):
    """Return unfinished positions from every stage of random games."""
    games = 8
    while True:
        every = joined([step.before for step in random_steps(game, games, 200)])
        if len(every) >= count:
            return every[np.random.default_rng(0).permutation(len(every))[:count]]
        games = 1 + 2 * games * count // len(every)
