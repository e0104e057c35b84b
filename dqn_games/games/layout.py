"""How any game's cells lie on a page, what they are called, and which action belongs to each."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_lowercase
from typing import NamedTuple

from dqn_games.games.contract import Game

Place = tuple[int, int]  # row and column

_LONGEST_ROW = 20  # a board of one dimension wraps beyond this


class Layout(NamedTuple):
    rows: int
    columns: int
    places: list[Place]  # of each cell, in the order of `board.flat`
    cells: dict[int, Place]  # by action, if actions are cells
    lanes: dict[int, int]  # by action, if actions are columns
    column_names: list[str]  # these two are empty where the board has no such coordinate
    row_names: list[str]

    def coordinates(self) -> dict[str, int]:
        """The actions that a name such as b2 stands for."""
        named = self.cells.items() if self.row_names else ()
        return {self.column_names[column] + self.row_names[row]: action for action, (row, column) in named}


def layout_of(game: Game) -> Layout:
    shape = tuple(game.shape) if game.has_cells else (0,)
    layout = _layout(shape, game.actions, game.pass_action, tuple(game.move_labels))
    if (cells := game.cells_of_actions()) is None:
        return layout
    return layout._replace(
        cells={action: layout.places[cell] for action, cell in cells.items()},
        lanes={},
        column_names=column_letters(layout.columns),
        row_names=[str(row + 1) for row in range(layout.rows)],
    )


def action_labels(game: Game) -> Sequence[str]:
    """Return each action's name: the game's own, or its cell's such as d4, or else its number from 1."""
    if len(game.move_labels):
        return game.move_labels
    return _default_labels(tuple(game.shape) if game.has_cells else (0,), game.actions, game.pass_action)


@lru_cache(maxsize=8)
def _default_labels(shape: tuple[int, ...], actions: int, pass_action: int | None) -> tuple[str, ...]:
    """Up to nine moves keep their numbers, which take one key to type and are shown on the board."""
    coordinates = _layout(shape, actions, pass_action, ()).coordinates() if actions > 9 else {}
    names = {action: name for name, action in coordinates.items()}
    return tuple(names.get(action, str(action + 1)) for action in range(actions))


@lru_cache(maxsize=8)
def _layout(shape: tuple[int, ...], actions: int, pass_action: int | None, labels: tuple[str, ...]) -> Layout:
    """The layers of a board of three or more dimensions lie side by side, a column apart."""
    count, width = math.prod(shape), shape[-1]
    if not count:
        return Layout(0, 0, [], {}, {}, [], [])
    if len(shape) == 1 and count > _LONGEST_ROW:
        width = math.ceil(math.sqrt(2 * count))
    height = shape[-2] if len(shape) > 1 else math.ceil(count / width)
    places = [(n // width % height, n // (width * height) * (width + 1) + n % width) for n in range(count)]
    columns, flat = 1 + max(column for _, column in places), count == height * width and height > 1

    moves = [action for action in range(actions) if action != pass_action]
    names = [labels[action].lower() if labels else str(action + 1) for action in moves]
    # Some games have one more action, an undeclared pass, or keep the seat in a last row that is never played.
    sizes = [count, count - width] if flat and height > 2 else [count]
    size = next((size for size in sizes if len(moves) - size in ((0, 1) if flat else (0,))), 0)
    cells = dict(zip(moves[:size], places, strict=False))
    if not cells and flat and len(moves) == width and all(len(name) == 1 or name.isdigit() for name in names):
        return Layout(height, columns, places, {}, {action: n for n, action in enumerate(moves)}, names, [])
    if not flat:
        return Layout(height, columns, places, cells, {}, [], [])
    letters, numbers = _axes(names[:size], width) or (column_letters(width), [str(row + 1) for row in range(height)])
    return Layout(height, columns, places, cells, {}, letters, numbers + [""] * (height - len(numbers)))


def _axes(names: list[str], width: int) -> tuple[list[str], list[str]] | None:
    """The names of the columns and rows, if each cell's name is its column's followed by its row's."""
    halves = [match.groups() for name in names if (match := re.fullmatch("([a-z]+)([0-9]+)|([0-9]+)([a-z]+)", name))]
    across, down = [h[0] or h[2] for h in halves[:width]], [h[1] or h[3] for h in halves[::width]]
    return (across, down) if names and names == [column + row for row in down for column in across] else None


def column_letters(count: int) -> list[str]:
    """a to z, then aa, as in a spreadsheet."""
    names = list(ascii_lowercase)
    for n in range(count // len(ascii_lowercase)):
        names += [names[n] + letter for letter in ascii_lowercase]
    return names[:count]
