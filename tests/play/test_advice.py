"""`dqn-play --board`."""

import re

import numpy as np
import pytest

import dqn_games
from dqn_games.play.saved_game import SavedGame
from tests.support import ROOT

RUN = str(ROOT / "tests/stored/format-1/strong-2048")
BOARD = "2 2 0 0 / 0 8 0 0 / 0 0 0 0 / 0 0 0 4"
AFTER_LEFT = [4, 0, 0, 0, 8, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0]


def boards(out):
    """Each board that advice was given on."""
    found = re.findall(r"Your board:\n((?:[ .0-9]+\n){4})", out)
    return [[0 if word == "." else int(word) for word in text.split()] for text in found]


def test_it_follows_a_game_played_elsewhere_and_saves_it(typed, tmp_path):
    agent, rng = dqn_games.load_agent(RUN), np.random.default_rng(0)
    game, lines, advice = agent.game, [], []
    states = [game.start(1, rng)]
    for turn in range(30):
        advice.append(int(agent.best(states[-1])[0]))
        move = advice[-1] if turn % 3 else int(rng.choice(np.flatnonzero(states[-1].legal[0])))
        slid = game.afterstates(states[-1].board)[0][0, move]
        states.append(game.step(states[-1], np.array([move]), rng))
        ((row, column),) = np.argwhere(states[-1].board[0] != slid)
        tile = " 4" * (states[-1].board[0, row, column] == 2).item()
        lines.append(f"{'' if turn % 3 else game.move_labels[move]} {'abcd'[column]}{row + 1}{tile}\n")
    tiles = [game.unparse(state).ravel().tolist() for state in states]
    result = typed("".join(lines), "--agent", RUN, "--board", str(tiles[0]), "--save", "game.txt")
    assert (result.code, boards(result.out)) == (0, tiles)
    assert re.findall(r"Advice: (\w+)", result.out)[:-1] == [game.move_labels[move] for move in advice]
    saved = SavedGame.read(tmp_path / "game.txt").record(game, 0)
    assert (saved.states[-1].board == states[-1].board).all()
    assert saved.scores[0] == sum(state.rewards[0, 0] for state in states)


@pytest.mark.parametrize("text", ["left b3 4", "LEFT, B3=4", "a 4 b3", "left\n4 at b3", "left a1\nb3 4"])
def test_a_new_tile_may_be_typed_in_several_ways(typed, text):
    expected = [*AFTER_LEFT[:9], 4, *AFTER_LEFT[10:]]
    assert boards(typed(text + "\r\n", "--agent", RUN, "--board", BOARD).out)[1:] == [expected]


def test_a_slip_is_named_and_loses_nothing(typed):
    slips = {
        "undo": "no move to undo",
        "left a1": "a1 is not empty after left",
        "e5": "from a1 to d4",
        "b3 8": "a 2 or a 4",
        "what": "'what' is not a new tile",
        "2 4 8 16 0": "this has 5",
    }
    crowded = "2 4 8 16 0 0 0 0 0 0 0 0 0 0 0 0"
    lines = [*slips, crowded, "up", "u", "left b1", "u", "quit", "left b1"]
    result = typed("\n".join(lines), "--agent", RUN, "--board", BOARD)
    for words in [*slips.values(), "No tile can move up"]:
        assert words in result.err
    first, typed_whole, back, moved, back_again = boards(result.out)
    assert first == back == back_again and typed_whole[:4] == [2, 4, 8, 16] and moved == [4, 2, *AFTER_LEFT[2:]]


def test_a_dead_board_ends_the_advice(typed):
    result = typed("", "--agent", RUN, "--board", "2 4 2 4 / 4 2 4 2 / " * 2)
    assert result.code == 0 and "No move is left" in result.out and "Advice" not in result.out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--board", "2 4"], "16 whole numbers"),
        (["--board", "3 " * 16], "power of two"),
        (["--board", "0 " * 16], "no tile"),
        (["--board", BOARD, "--game", "connect4"], "for 2048"),
        (["--board", BOARD, "--moves", "left"], "--moves"),
        (["--board", BOARD, "--display", "window"], "--display window"),
        (["--board", BOARD, "--agent", "corner"], "trained agent"),
    ],
)
def test_what_advice_cannot_do_is_refused(cli, flags, words):
    cli("dqn-play", "--agent", RUN, *flags).refused(words)
