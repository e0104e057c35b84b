"""Tile downgrading (Guei et al., 2022): a late board is searched as if it were an earlier one.

    16384 8192 4096 1024   is searched as   8192 4096 2048 1024

An agent has seen few boards like the first and many like the second, and the same moves are good on both.
"""

import numpy as np

from dqn_games.support.arrays import Array, compiled

# These are exponents, as boards hold them.
LATE = 14  # a board is late once it has 16,384 and 8,192 together, or any larger tile
SMALLEST_GAP = 6  # a tile that was halved to less than 64 would soon seem to merge with new tiles


@compiled
def downgraded(boards: Array) -> Array:
    """While a board [B, size, size] is late, halve all its tiles above the largest tile that it lacks."""
    result = boards.copy()
    for board in result:
        while _is_late(board):
            gap = board.max() - 1
            while gap >= SMALLEST_GAP and np.any(board == gap):
                gap -= 1
            if gap < SMALLEST_GAP:
                break
            board -= board > gap
    return result


@compiled
def _is_late(board: Array) -> bool:
    largest = board.max()
    return bool(largest > LATE or (largest == LATE and np.any(board == LATE - 1)))
