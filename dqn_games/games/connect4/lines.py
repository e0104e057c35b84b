"""The geometry that the rules, the encoders and negamax share."""

import numpy as np

from dqn_games.arrays import Array, compiled

_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


def all_lines(rows: int, columns: int) -> Array:
    """The flat cell indices of every line of four: [lines, 4]."""
    return np.array(
        [
            [(row + i * down) * columns + column + i * right for i in range(4)]
            for row in range(rows)
            for column in range(columns)
            for down, right in _DIRECTIONS
            if row + 3 * down < rows and 0 <= column + 3 * right < columns
        ],
        np.uint32,
    )


@compiled
def landing_row(board: Array, column: int) -> int:
    """The row where a disc comes to rest, or -1 in a full column."""
    row = board.shape[0] - 1
    while row >= 0 and board[row, column] != 0:
        row -= 1
    return int(row)


@compiled
def completes_four(board: Array, row: int, column: int, disc: int) -> bool:
    """Whether `disc` in this cell makes four in a line."""
    rows, columns = board.shape
    for down, right in _DIRECTIONS:
        length = 1
        for sign in (1, -1):
            y, x = row + sign * down, column + sign * right
            while 0 <= y < rows and 0 <= x < columns and board[y, x] == disc:
                length += 1
                y, x = y + sign * down, x + sign * right
        if length >= 4:
            return True
    return False
