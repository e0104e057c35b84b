"""The geometry that the rules, the encoders and negamax share."""

import numpy as np

from dqn_games.support.arrays import Array, compiled

_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


def all_lines(rows: int, columns: int, connect: int) -> Array:
    """The flat cell indices of every line that wins: [lines, connect]."""
    return np.array(
        [
            [(row + i * down) * columns + column + i * right for i in range(connect)]
            for row in range(rows)
            for column in range(columns)
            for down, right in _DIRECTIONS
            if row + (connect - 1) * down < rows and 0 <= column + (connect - 1) * right < columns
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
def completes_line(board: Array, row: int, column: int, disc: int, connect: int) -> bool:
    """Whether `disc` in this cell makes `connect` in a line."""
    rows, columns = board.shape
    for down, right in _DIRECTIONS:
        length = 1
        for sign in (1, -1):
            y, x = row + sign * down, column + sign * right
            while 0 <= y < rows and 0 <= x < columns and board[y, x] == disc:
                length += 1
                y, x = y + sign * down, x + sign * right
        if length >= connect:
            return True
    return False
