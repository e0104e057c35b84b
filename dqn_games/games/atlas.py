"""The same bytes as drawing and reducing every frame, assembled from cells that were reduced once.

This works because whatever a cell shows keeps clear of the cell's edge: the 4x4 frame pixels that
INTER_CUBIC reads for one output pixel then depend on a single cell.
"""

from collections.abc import Callable

import numpy as np
import pygame

from dqn_games.games.reduction import FRAME, SIDE, draw_and_reduce
from dqn_games.support.arrays import Array, compiled


class Atlas:
    def __init__(
        self, draw: Callable[[Array], pygame.Surface], area: pygame.Rect, shape: tuple[int, ...], values: int
    ) -> None:
        """`area` is the part of the frame that the board's cells, each below `values`, divide evenly."""
        self.images = draw_and_reduce(draw, np.stack([np.full(shape, v) for v in range(values)]))[..., 0]
        self._rows = _spans(area.top, area.height, shape[0])
        self._columns = _spans(area.left, area.width, shape[1])

    def __call__(self, boards: Array) -> Array:
        """boards [B, rows, columns] -> uint8 [B, 60, 60, 1]."""
        return _assemble(boards, self.images, self._rows, self._columns)[..., None]

    def owners(self) -> Array:
        """[60, 60]: the flat index of the cell that each pixel depends on."""
        rows, columns = (np.repeat(np.arange(len(s) - 1), np.diff(s)) for s in (self._rows, self._columns))
        return np.asarray(rows[:, None] * (len(self._columns) - 1) + columns)


def _spans(start: int, length: int, cells: int) -> Array:
    """Along one axis, cell i owns the output pixels from spans[i] up to spans[i + 1]."""
    centres = (np.arange(SIDE) + 0.5) * FRAME / SIDE
    inner = np.searchsorted(centres, start + np.arange(1, cells) * length / cells)
    return np.array([0, *inner, SIDE], np.uint32)


@compiled
def _assemble(boards: Array, images: Array, rows: Array, columns: Array) -> Array:
    frames = np.empty((len(boards), SIDE, SIDE), np.uint8)
    for b in range(len(boards)):
        for row in range(boards.shape[1]):
            for column in range(boards.shape[2]):
                image = images[boards[b, row, column]]
                for y in range(rows[row], rows[row + 1]):
                    for x in range(columns[column], columns[column + 1]):
                        frames[b, y, x] = image[y, x]
    return frames
