"""Runs that release 87f5707 stored part of the way through, for each kind of learner and each kind of game.

Each `answers.json` has that release's Q-values for the positions below: as stored, and after it had resumed the run.
"""

import json
import runpy
import shutil

import numpy as np
import pytest

import dqn_games
from tests.support import ROOT

STORED = ROOT / "tests/stored/87f5707"
CODE = STORED / "code"


def from_file(file, name):
    return runpy.run_path(str(CODE / file))[name]


def plain(name, *games, **attributes):
    """Return an object of a plain class for each list of moves."""
    positions = []
    for moves in games:
        position = from_file("plain_classes.py", name)()
        vars(position).update(attributes)
        for move in moves:
            position.play(move)
        positions.append(position)
    return positions


def corner_positions():
    return plain("Corner", [], [(0, 0), (3, 4)], [(0, 6), (2, 2), (5, 1)])


def towers_positions():
    """The last two have a tower of 19, which no random game had built."""
    return plain("Towers", [], ["add"] * 5, ["add"] * 37, ["add", "topple"] * 19)


def kuhn_positions():
    return [*plain("Kuhn", [], ["bet"], cards=[1, 3]), *plain("Kuhn", ["pass"], ["pass", "bet"], cards=[2, 1])]


def hex_positions():
    game = pytest.importorskip("pyspiel").load_game("hex(board_size=5)")
    positions = [game.new_initial_state() for _ in range(3)]
    for position, moves in zip(positions, [[], [1], [3, 12, 20, 9]], strict=True):
        for move in moves:
            position.apply_action(move)
    return positions


def connect4_positions():
    boards = np.zeros((3, 6, 7), int)
    boards[1, 5, 1] = 1
    boards[2, 5, 2:6] = [1, 1, 2, 2]
    return boards


def tile_positions():
    return [[[2, 2, 0, 0], [0, 4, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]], [[0, 2, 4, 8], [0, 0, 2, 4], [0] * 4, [0] * 4]]


def pig_positions():
    scores, seats_and_totals = np.int8([[0, 0], [12, 30], [44, 7]]), np.int8([[0, 0], [1, 9], [0, 4]])
    return from_file("pig.py", "Pig")().state_of(scores, seats_and_totals)


def pole_positions():
    return [[0.1, 0.2, 0.0, -0.3], [-0.5, 0.0, 0.1, 0.8]]


def dodge_positions():
    """Two games' last four frames, in which a square falls."""
    frames = np.zeros((2, 4, 240, 240, 3), np.uint8)
    for game, age in np.ndindex(2, 4):
        frames[game, age, 30 * age : 30 * age + 40, 100 * game : 100 * game + 40] = (250, 160, 40)
    return frames


# For each run: its positions, and the game if that must be named again.
RUNS = {
    "corner-grid": (corner_positions, f"{CODE / 'plain_classes.py'}:Corner"),
    "towers-strong": (towers_positions, f"{CODE / 'plain_classes.py'}:Towers"),
    "kuhn-strong": (kuhn_positions, f"{CODE / 'plain_classes.py'}:Kuhn"),
    "hex-grid": (hex_positions, None),
    "connect4-strong": (connect4_positions, None),
    "connect4-keras": (connect4_positions, None),
    "2048-strong": (tile_positions, None),
    "2048-deep": (tile_positions, None),
    "pig-rainbow": (pig_positions, f"{CODE / 'pig.py'}:Pig"),
    "pig-strong": (pig_positions, f"{CODE / 'pig.py'}:Pig"),
    "pole-own-learner": (pole_positions, None),
    "dodge-pixels": (dodge_positions, f"gym:{CODE / 'dodge.py'}:Dodge"),
}


def own_parts(name):
    """Return the network and the learner of one's own that a run needs."""
    network = from_file("own_parts.py", "small") if name == "connect4-keras" else None
    learner = from_file("own_parts.py", "Curious") if name == "pole-own-learner" else None
    return network, learner


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_gives_its_answers_and_resumes_as_it_would_have(name):
    make_positions, game = RUNS[name]
    positions, (network, learner) = make_positions(), own_parts(name)
    known = json.loads((STORED / name / "answers.json").read_text())
    shutil.copytree(STORED / name, "run")

    agent = dqn_games.load_agent("run", game, network=network)
    assert agent.q_values(positions) == pytest.approx(np.array(known["q"]), rel=1e-4, abs=1e-4)

    def goes_on(row):
        return row["step"] < known["resumed_to"]

    agent = dqn_games.train(game, resume="run", network=network, learner=learner, callback=goes_on)
    assert agent.steps == known["resumed_to"]
    # Another processor rounds otherwise, so the answers may differ by a small share of what the resume changed.
    changed = np.abs(np.subtract(known["resumed_q"], known["q"])).max()
    assert agent.q_values(positions) == pytest.approx(np.array(known["resumed_q"]), abs=0.02 * changed)
