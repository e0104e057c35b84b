"""Finds the grid in an environment's observations, from the declared space alone.

A grid is an array of at least three rows and columns, perhaps with planes on its first or last axis, alone or in a Dict
or Tuple. It holds whole numbers, or floats that all have the same finite bounds.

The choice never loses a number. It only says which numbers are neighbours, so that a convolution can see them together.
"""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from dqn_games.environments.spaces import parts_of, sizes_of, without_text
from dqn_games.support.arrays import Array

_SHORTEST_SIDE = 3


class GridLayout(NamedTuple):
    """A layout says where each number of the grid lies in the vector that the encoder `flat` gives."""

    places: Array  # int [rows, columns, planes]
    has_codes: bool  # whether a cell may hold more than a flag


def grid_layout(space: Any) -> GridLayout | None:
    """Return the layout of the largest grid in a space. Grids of the same size are planes of one."""
    grids, start = [], 0
    for part in parts_of(without_text(space)):
        size = spaces.flatdim(part)
        places = _as_grid(part, np.arange(start, start + size))
        if places is not None:
            has_codes = isinstance(part, spaces.Box) and (part.low.min() < -1 or part.high.max() > 1)
            grids.append(GridLayout(places, bool(has_codes)))
        start += size
    if not grids:
        return None
    largest = max(grids, key=lambda grid: grid.places[:, :, 0].size)
    alike = [grid for grid in grids if grid.places.shape[:2] == largest.places.shape[:2]]
    planes = np.concatenate([grid.places for grid in alike], axis=2)
    return GridLayout(planes, any(grid.has_codes for grid in alike))


def _as_grid(part: Any, places: Array) -> Array | None:
    """Arrange a part's places as [rows, columns, planes], if it is a grid."""
    if not 2 <= len(part.shape) <= 4 or not _cells_are_alike(part):
        return None
    rows_axis = _rows_axis(part.shape)
    rows, columns = part.shape[rows_axis : rows_axis + 2]
    if min(rows, columns) < _SHORTEST_SIDE:
        return None
    places = places.reshape(*part.shape, -1)  # a number of a MultiDiscrete space has a place for each of its values
    return np.moveaxis(places, (rows_axis, rows_axis + 1), (0, 1)).reshape(rows, columns, -1)


def _cells_are_alike(part: Any) -> bool:
    """A table of measurements is no grid. Its columns have different bounds, or none."""
    if not isinstance(part, spaces.Box):
        return len(np.unique(sizes_of(part))) == 1
    if part.dtype.kind != "f":
        return True
    return bool(part.is_bounded() and np.ptp(part.low) == np.ptp(part.high) == 0)


def _rows_axis(shape: tuple[int, ...]) -> int:
    """Return the axis of the rows, which that of the columns follows. The planes may come first or last."""
    if len(shape) == 2:
        return 0
    if len(shape) == 4:  # the first axis is a stack of observations
        return 1 + _rows_axis(shape[1:])
    first, middle, last = shape
    if first == middle >= _SHORTEST_SIDE:
        return 0
    return 1 if middle == last >= _SHORTEST_SIDE or first < last else 0
