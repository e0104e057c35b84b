import numpy as np
import pytest

from dqn_games.games.board import board_of
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.notation import move_names, read_moves, write_moves
from dqn_games.games.record import Record
from dqn_games.support.errors import InputError
from tests.small_games import Bet


def read(game, text):
    return read_moves(game, Record.new(game, 0), text)


def like(**attributes):
    return type("Like", (Bet,), attributes)()


@pytest.mark.parametrize("text", ["4435", "4 4 3 5", "4,4,3,5", " 4, 4;\n3\u00a05, ", "4435\n"])
def test_moves_are_read_as_people_write_them(text):
    assert read(ConnectFour(), text).actions == [3, 3, 2, 4]


@pytest.mark.parametrize(
    ("columns", "text", "words"),
    [
        (7, "4485", "move 3, '8', is not a move"),
        (7, "4 4 12", "move 3, '12', is not a move"),
        (7, "40", "move 2, '0', is not a move"),
        (7, "4444444", "move 7, '4', cannot be played there; the legal ones are 1, 2, 3, 5, 6, 7"),
        (7, "12121213", "move 8, '3', comes after the end"),
        (12, "211", "move 2 could be 1 or 11"),
    ],
)
def test_an_impossible_move_is_named_with_its_place(columns, text, words):
    with pytest.raises(InputError, match=words):
        read(ConnectFour(6, columns), text)


def test_a_wide_boards_moves_are_written_so_that_they_read_back():
    game = ConnectFour(6, 12)
    assert read(game, "11").actions == [10] and read(game, "234").actions == [1, 2, 3]
    assert write_moves(game, read(game, "1 1 12")) == "1,1,12"


def test_names_may_hold_spaces_and_commas_repeat_and_differ_only_in_case():
    game = like(legal_move_labels=lambda self, state: dict(enumerate(["go (0, 1)", "go (0, 1)", "Bx", "bx"])))
    assert list(move_names(game, game.start(1, None)).values()) == ["go (0, 1)/1", "go (0, 1)/2", "Bx", "bx"]
    record = read(game, "GO  (0, 1)/2 Bx 4")
    assert record.actions == read(game, write_moves(game, record)).actions == [1, 2, 3]


@pytest.mark.parametrize(
    ("shape", "actions", "labels", "cells", "lanes"),
    [
        ((3, 3), 9, (), 9, 0),
        ((7, 6), 37, (), 36, 0),  # a pass, and a last row that holds the seat
        ((4, 4, 4), 64, (), 64, 0),
        ((90,), 90, (), 90, 0),
        ((5, 4), 4, (), 0, 4),
        ((4, 4), 4, ("up", "right", "down", "left"), 0, 0),
    ],
)
def test_actions_are_laid_on_cells_or_columns_where_they_are_those(shape, actions, labels, cells, lanes):
    layout = board_of(like(shape=shape, actions=actions, move_labels=labels))
    assert (len(layout.cells), len(layout.lanes), len(set(layout.places))) == (cells, lanes, np.prod(shape))


def test_coordinates_follow_the_games_own_names():
    layout = board_of(like(shape=(2, 2), move_labels=("a2", "b2", "a1", "b1")))
    assert layout.row_names == ["2", "1"] and layout.coordinates()["a1"] == 2
