"""A board as rows and columns, and where on it each move is made."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from dqn_games.games.contract import Game
from dqn_games.games.layout import layout_of
from dqn_games.support.arrays import Array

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


class Spot(NamedTuple):
    """Where a move is made. Cells are numbered row after row."""

    cells: tuple[int, ...]  # none for a pass, one for placing a piece, two for moving one
    detail: Hashable = None  # whatever else tells the moves at these cells apart


@dataclass(frozen=True)
class Grid:
    """A state's board starts with `layers` planes of `rows` by `columns` numbers. `spots` has one entry per action."""

    layers: int
    rows: int
    columns: int
    spots: tuple[Spot, ...]

    @property
    def area(self) -> int:
        return self.rows * self.columns

    @cached_property
    def kinds(self) -> list[Hashable]:
        """The kinds of move that start at a cell, such as "one step up". Placing a piece is a single kind."""
        return list(dict.fromkeys(self._kind(spot) for spot in self.spots if spot.cells))

    @cached_property
    def outputs(self) -> int:
        """A network has an output for each cell and kind of move, and then one for each other move."""
        return self.area * len(self.kinds) + sum(not spot.cells for spot in self.spots)

    @cached_property
    def output_of_action(self) -> Array:
        """int [actions]."""
        kinds = {kind: n for n, kind in enumerate(self.kinds)}
        others = iter(range(self.area * len(kinds), self.outputs))
        return np.array(
            [
                spot.cells[0] * len(kinds) + kinds[self._kind(spot)] if spot.cells else next(others)
                for spot in self.spots
            ]
        )

    @property
    def has_moves_at_cells(self) -> bool:
        """Whether a network can give most moves' Q at their own cells."""
        at_cells = sum(bool(spot.cells) and spot.detail != COLUMN for spot in self.spots)
        others = len(self.spots) - at_cells
        return others < min(at_cells, self.area)

    def turns(self) -> dict[str, tuple[Array, Array]]:
        """Return, by name, every rotation and reflection that keeps the board's shape and its set of moves.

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
        """The steps from a move's first cell to its others, and its detail."""
        (row, column), *others = (divmod(cell, self.columns) for cell in spot.cells)
        return tuple((r - row, c - column) for r, c in others), spot.detail


@runtime_checkable
class GridGame(Protocol):
    """A game whose grid cannot be told from its `shape` and its count of actions."""

    def board_grid(self) -> Grid | None: ...


def grid_of(game: Game) -> Grid | None:
    """Return the game's grid, if its board has rows and columns."""
    return game.board_grid() if isinstance(game, GridGame) else grid_of_layout(game)


def grid_of_layout(game: Game) -> Grid | None:
    """Return the grid of a game whose actions count through its cells or its columns, if it has one."""
    if not game.has_cells or len(game.shape) != 2 or min(game.shape) < 2:
        return None
    layout = layout_of(game)
    spots = [Spot((), action) for action in range(game.actions)]
    for action, (row, column) in layout.cells.items():
        spots[action] = Spot((row * layout.columns + column,))
    for action, column in layout.lanes.items():
        spots[action] = Spot((column,), COLUMN)
    return Grid(1, layout.rows, layout.columns, tuple(spots))


def grid_of_observation(shape: Sequence[int], actions: int, names: Iterable[str]) -> Grid | None:
    """Return the grid of an observation [planes, ...] whose first actions are its cells. `names` are those actions'.

    The names say how long a row is, since some games give their planes flat, or with the two sizes exchanged.
    """
    area = math.prod(shape[1:])
    if len(shape) not in (2, 3) or not area <= actions <= area + 2:
        return None
    columns = _row_length(list(names)[:area]) or shape[-1]
    if area % columns or min(columns, area // columns) < 2:
        return None
    spots = [Spot((action,)) if action < area else Spot((), action) for action in range(actions)]
    return Grid(shape[0], area // columns, columns, tuple(spots))


def _row_length(names: Sequence[str]) -> int | None:
    """How many of the first names share a part, as a1, b1 and c1 do, before that part changes."""
    parts = [re.findall("[a-zA-Z]+|[0-9]+", name) for name in names]
    for part in zip(*parts, strict=False):
        length = next((n for n, value in enumerate(part) if value != part[0]), 0)
        if length > 1:
            return length
    return None
