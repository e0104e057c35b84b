import numpy as np
import pytest

from dqn_games.games.board import grid_of
from dqn_games.games.encoders import encoder_of, planes_of
from dqn_games.games.symmetries import checked_symmetries, suggested_symmetries
from dqn_games.runs.config import for_game
from dqn_games.runs.games import load_game
from tests.games.test_plain import game_of
from tests.support import ROOT


@pytest.mark.parametrize(
    ("name", "expected"),
    [("Hex5", [np.arange(25)[::-1]]), ("Pawns", [np.arange(12).reshape(4, 3)[:, ::-1].ravel()]), ("Race", [])],
)
def test_a_plain_games_symmetries_are_only_suggested(name, expected):
    game = game_of(name)
    assert not game.symmetries
    declared = checked_symmetries(game, ",".join(suggested_symmetries(game)) or "none")
    assert [one.cells.tolist() for one in declared] == [cells.tolist() for cells in expected]


def test_tic_tac_toe_has_seven():
    assert len(checked_symmetries(load_game(f"{ROOT}/examples/tic_tac_toe.py:TicTacToe"), "all")) == 7


def test_the_second_seat_sees_hex_as_the_first_does():
    """After b1, the second seat sees the other's stone at a2, and its own move at a2 has the output of b1."""
    game, rng = game_of("Hex5"), np.random.default_rng(0)
    encoder = encoder_of(game, "grid")
    (planes,) = encoder.encode(encoder.observe(game.step(game.start(1, rng), np.array([1]), rng)))
    mine, theirs, legal = planes[..., 0], planes[..., 1], planes[..., 2]
    assert not mine.any()
    assert np.argwhere(theirs).tolist() == np.argwhere(legal == 0).tolist() == [[1, 0]]
    assert planes_of(game).output_of_action[:, 5].tolist() == [5, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("string", "sizes", "symmetries", "values"),
    [
        ("hex(num_rows=5,num_cols=7)", (5, 7), 1, "cells"),
        ("gomoku(size=7)", (7, 7), 7, "cells"),
        ("go(board_size=7,komi=8.5)", (7, 7), 7, "cells"),
        ("othello", (8, 8), 3, "positions"),
        ("tic_tac_toe", (3, 3), 7, "positions"),
    ],
)
def test_openspiels_grids(string, sizes, symmetries, values):
    pytest.importorskip("pyspiel")
    game = load_game(f"openspiel:{string}")
    assert (grid_of(game).rows, grid_of(game).columns) == sizes
    assert len(suggested_symmetries(game)) == symmetries
    assert for_game(game, None, {}).learner.values == values
