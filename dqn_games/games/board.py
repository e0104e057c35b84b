"""The geometry of any game's board: how its cells lie, what they are called, and where each move is made."""

import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_lowercase

import numpy as np

from dqn_games.games.game import Game, Spot, once_per_game
from dqn_games.support.arrays import Array

Place = tuple[int, int]  # a row and a column

# The rotations and reflections of a board, by the names that a game declares them with.
TURNS = (
    "none",
    "quarter_turn",
    "half_turn",
    "three_quarter_turn",
    "diagonal",
    "top_bottom",
    "other_diagonal",
    "left_right",
)
COLUMN = "a whole column"  # the detail of a move that names a column; its cell is the column's top one

_LONGEST_ROW = 20  # a board of one dimension wraps beyond this
_MOST_NUMBERED_MOVES = 9  # these keep their numbers as names, which take one key to type


@dataclass(frozen=True)
class Board:
    """A board is laid out on a page of `rows` by `columns` places. It has no places if a game only has observations."""

    rows: int
    columns: int
    places: list[Place]  # of each cell, in the order of a state's `board.flat`
    spots: Sequence[Spot]  # where each action is made
    is_grid: bool = False  # whether the cells fill at least two rows and two columns, as a convolution needs
    layers: int = 1  # a state's board starts with so many planes of one number for each cell
    column_names: list[str] = field(default_factory=list)  # these two are empty where there is no such coordinate
    row_names: list[str] = field(default_factory=list)

    @property
    def area(self) -> int:
        return self.rows * self.columns

    # What a person clicks and types

    @cached_property
    def cells(self) -> dict[int, Place]:
        """Return the place of each action that is simply a cell."""
        return {
            action: self.places[spot.cells[0]]
            for action, spot in enumerate(self.spots)
            if len(spot.cells) == 1 and spot.detail in (None, ())
        }

    @cached_property
    def lanes(self) -> dict[int, int]:
        """Return the column of each action that names a whole column."""
        return {action: spot.cells[0] for action, spot in enumerate(self.spots) if spot.detail == COLUMN}

    def coordinates(self) -> dict[str, int]:
        """Return the actions that names such as b2 stand for."""
        if not self.row_names:
            return {}
        return {self.column_names[column] + self.row_names[row]: action for action, (row, column) in self.cells.items()}

    # What a network on a grid needs

    @cached_property
    def kinds(self) -> list[Hashable]:
        """Return the kinds of move that start at a cell, such as "one step up". Placing a piece is a single kind."""
        return list(dict.fromkeys(self._kind(spot) for spot in self.spots if spot.cells))

    @cached_property
    def outputs(self) -> int:
        """A network has an output for each cell and kind of move, and then one for each other move."""
        return self.area * len(self.kinds) + sum(not spot.cells for spot in self.spots)

    @cached_property
    def output_of_action(self) -> Array:
        """Return the network's output for each action: int [actions]."""
        number_of_kind = {kind: n for n, kind in enumerate(self.kinds)}
        next_other = self.area * len(self.kinds)
        outputs = []
        for spot in self.spots:
            if spot.cells:
                outputs.append(spot.cells[0] * len(self.kinds) + number_of_kind[self._kind(spot)])
            else:
                outputs.append(next_other)
                next_other += 1
        return np.array(outputs)

    @property
    def has_moves_at_cells(self) -> bool:
        """Return whether a network can give most moves' Q at their own cells."""
        at_cells = sum(bool(spot.cells) and spot.detail != COLUMN for spot in self.spots)
        others = len(self.spots) - at_cells
        return others < min(at_cells, self.area)

    def turns(self) -> dict[str, tuple[Array, Array]]:
        """Return, by name, every rotation and reflection that keeps the grid's shape and its set of moves.

        Each is a pair `cells`, `actions`: what stands at cell n of the image stood at `cells[n]`, and so for actions.
        """
        numbers = np.arange(self.area).reshape(self.rows, self.columns)
        images = [np.rot90(side, quarters) for side in (numbers, numbers.T) for quarters in range(4)]
        action_at = {spot: action for action, spot in enumerate(self.spots)}
        turns = {}
        for name, image in zip(TURNS, images, strict=True):
            cells = image.ravel()
            moved = [Spot(tuple(int(cells[cell]) for cell in spot.cells), spot.detail) for spot in self.spots]
            if image.shape == numbers.shape and all(spot in action_at for spot in moved):
                turns[name] = cells, np.array([action_at[spot] for spot in moved])
        return turns

    def _kind(self, spot: Spot) -> Hashable:
        """Return the steps from a move's first cell to its others, and its detail."""
        (row, column), *others = (self.places[cell] for cell in spot.cells)
        steps = tuple((r - row, c - column) for r, c in others)
        return steps, spot.detail


@once_per_game
def board_of(game: Game) -> Board:
    """Return a game's board. Unless its moves name their cells, its actions count through its cells or columns."""
    if not game.has_cells:
        return _observed_board(game)
    rows, columns, places = _page(game.shape)
    is_grid = len(game.shape) == 2 and min(game.shape) > 1
    if game.is_opaque and game.move_spots:
        return Board(rows, columns, places, game.move_spots, is_grid, 1, column_letters(columns), _row_numbers(rows))

    moves = [action for action in range(game.actions) if action != game.pass_action]
    names = [game.move_labels[action].lower() if len(game.move_labels) else str(action + 1) for action in moves]
    is_one_plane = rows > 1 and len(places) == rows * columns
    if is_one_plane:
        played_cells = _played_cells(len(moves), rows, columns)
    else:
        played_cells = len(places) if len(moves) == len(places) else 0
    has_short_names = all(len(name) == 1 or name.isdigit() for name in names)

    spots = [Spot((), action) for action in range(game.actions)]
    if is_one_plane and not played_cells and len(moves) == columns and has_short_names:
        for column, action in enumerate(moves):
            spots[action] = Spot((column,), COLUMN)
        return Board(rows, columns, places, spots, is_grid, column_names=names)
    for cell, action in enumerate(moves[:played_cells]):
        spots[action] = Spot((cell,))
    if not is_one_plane:
        return Board(rows, columns, places, spots)
    column_names, row_names = _axes(names[:played_cells], columns) or (column_letters(columns), _row_numbers(rows))
    row_names += [""] * (rows - len(row_names))
    return Board(rows, columns, places, spots, is_grid, 1, column_names, row_names)


def grid_of(game: Game) -> Board | None:
    """Return a game's board, if it is a grid."""
    board = board_of(game)
    return board if board.is_grid else None


def action_labels(game: Game) -> Sequence[str]:
    """Return each action's name: the game's own, or its cell's such as d4, or else its number from 1."""
    return game.move_labels if len(game.move_labels) else _default_labels(game)


@once_per_game
def _default_labels(game: Game) -> list[str]:
    labels = [str(action + 1) for action in range(game.actions)]
    if game.actions > _MOST_NUMBERED_MOVES:
        for name, action in board_of(game).coordinates().items():
            labels[action] = name
    return labels


def column_letters(count: int) -> list[str]:
    """Return a to z, then aa, as in a spreadsheet."""
    names = list(ascii_lowercase)
    for n in range(count // len(ascii_lowercase)):
        names += [names[n] + letter for letter in ascii_lowercase]
    return names[:count]


def _row_numbers(count: int) -> list[str]:
    return [str(row + 1) for row in range(count)]


def _observed_board(game: Game) -> Board:
    """An observation is a grid if it starts with planes. The first actions are then its cells."""
    layers, rows, columns = game.observed_planes or (1, 0, 0)
    area = rows * columns
    places = [divmod(cell, columns) for cell in range(area)]
    spots = [Spot((action,)) if action < area else Spot((), action) for action in range(game.actions)]
    return Board(rows, columns, places, spots, is_grid=area > 0, layers=layers)


def _page(shape: Sequence[int]) -> tuple[int, int, list[Place]]:
    """Return the rows and columns of a page, and each cell's place. Layers lie side by side, a column apart."""
    count, width = math.prod(shape), shape[-1]
    if len(shape) == 1 and count > _LONGEST_ROW:
        width = math.ceil(math.sqrt(2 * count))
    rows = shape[-2] if len(shape) > 1 else math.ceil(count / width)
    places = []
    for cell in range(count):
        layer, cell_in_layer = divmod(cell, rows * width)
        row, column = divmod(cell_in_layer, width)
        places.append((row, layer * (width + 1) + column))
    columns = 1 + max(column for _, column in places)
    return rows, columns, places


def _played_cells(moves: int, rows: int, columns: int) -> int:
    """Return how many of the first moves are cells, which may be none.

    Some games have one more action, an undeclared pass. Some keep the seat in a last row that is never played.
    """
    if moves - rows * columns in (0, 1):
        return rows * columns
    if rows > 2 and moves - (rows - 1) * columns in (0, 1):
        return (rows - 1) * columns
    return 0


def _axes(names: list[str], width: int) -> tuple[list[str], list[str]] | None:
    """Return the names of the columns and rows, if each cell's name is its column's followed by its row's."""
    matches = [re.fullmatch("([a-z]+)([0-9]+)|([0-9]+)([a-z]+)", name) for name in names]
    halves = [(match[1] or match[3], match[2] or match[4]) for match in matches if match]
    column_names = [column for column, _ in halves[:width]]
    row_names = [row for _, row in halves[::width]]
    expected = [column + row for row in row_names for column in column_names]
    return (column_names, row_names) if names and names == expected else None
