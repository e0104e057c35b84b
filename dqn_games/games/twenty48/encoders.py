"""2048 boards [B, size, size] as network input. pygame loads only for pixels."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dqn_games.arrays import Array, compiled
from dqn_games.games.contract import Encoder, Symmetry
from dqn_games.games.twenty48.tiles import EXPONENTS, TILES

_LOG_TILES = (np.log(TILES + 1) / 16).astype(np.float32)


def pixels(shape: tuple[int, ...]) -> Encoder:
    from dqn_games.games.twenty48 import frame
    from dqn_games.vision.atlas import Atlas

    return Atlas(frame.draw, frame.board_area(shape), shape, values=EXPONENTS)


def pixels_drawn() -> Encoder:
    from dqn_games.games.twenty48 import frame
    from dqn_games.vision.reduction import draw_and_reduce

    return partial(draw_and_reduce, frame.draw)


def log_tiles(boards: Array) -> Array:
    """float32 [B, size, size, 1]: ln(tile + 1) / 16."""
    return np.asarray(_LOG_TILES[boards][..., None])


class Tuples:
    """Each tuple of cells, read under each symmetry, as an index into that tuple's table."""

    BASE = 16  # a tile above 32,768 is read as 32,768

    def __init__(self, tuples: Sequence[str], symmetries: Sequence[Symmetry]) -> None:
        views = np.stack([np.arange(len(symmetries[0].cells)), *(symmetry.cells for symmetry in symmetries)])
        self._cells = [views[:, [int(cell, 16) for cell in cells]].astype(np.uint32) for cells in tuples]
        self.sizes = [self.BASE ** len(cells) for cells in tuples]
        self.views = len(views)

    def __call__(self, boards: Array) -> list[Array]:
        """boards [B, size, size] -> for each tuple, int32 [8, B]."""
        flat = boards.reshape(len(boards), boards.shape[1] * boards.shape[2])
        by_cell = np.minimum(flat.T, self.BASE - 1, order="C")
        return [_indices(by_cell, cells) for cells in self._cells]


@compiled
def _indices(by_cell: Array, cells: Array) -> Array:
    """The batch is the inner loop, so that it is vectorised."""
    indices = np.zeros((len(cells), by_cell.shape[1]), np.int32)
    for view in range(len(cells)):
        row = indices[view]
        for cell in cells[view]:
            tiles = by_cell[cell]
            for b in range(len(row)):
                row[b] = row[b] << 4 | tiles[b]
    return indices
