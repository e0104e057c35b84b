"""2048 boards [B, size, size] as network input. pygame loads only for pixels."""

from functools import partial

import numpy as np

from dqn_games.games.game import BoardEncoding
from dqn_games.games.twenty48.tiles import EXPONENTS, TILES
from dqn_games.support.arrays import Array, compiled

_LOG_TILES = (np.log(TILES + 1) / 16).astype(np.float32)
_GAPS = 5  # a neighbour is at most a quarter, half, the same, double, or at least four times


def pixels(shape: tuple[int, ...]) -> BoardEncoding:
    from dqn_games.games.atlas import Atlas
    from dqn_games.games.twenty48 import frame

    return Atlas(frame.draw, frame.board_area(shape), shape, values=EXPONENTS)


def pixels_drawn() -> BoardEncoding:
    from dqn_games.games.reduction import draw_and_reduce
    from dqn_games.games.twenty48 import frame

    return partial(draw_and_reduce, frame.draw)


def log_tiles(boards: Array) -> Array:
    """float32 [B, size, size, 1]: ln(tile + 1) / 16."""
    return np.asarray(_LOG_TILES[boards][..., None])


@compiled
def neighbours(boards: Array) -> Array:
    """float32 [B, features]: each cell's tile, one-hot, then how each two adjacent tiles compare, one-hot.

    The comparisons are the same for a pattern of small tiles and of large ones, so one teaches the other.
    """
    size = boards.shape[1]
    cells = size * size * EXPONENTS
    features = np.zeros((len(boards), cells + 2 * size * (size - 1) * _GAPS), np.float32)
    for b in range(len(boards)):
        for cell in range(size * size):
            features[b, cell * EXPONENTS + boards[b, cell // size, cell % size]] = 1
        middle = cells + _GAPS // 2
        for i in range(size):
            for j in range(size - 1):
                for one, other in ((boards[b, i, j], boards[b, i, j + 1]), (boards[b, j, i], boards[b, j + 1, i])):
                    features[b, middle + max(-(_GAPS // 2), min(_GAPS // 2, one - other))] = one * other > 0
                    middle += _GAPS
    return features
