"""The compiled loops of Connect Four find lines of discs, drop a disc and search a few moves ahead."""

from functools import partial

import numpy as np

from dqn_games.support.arrays import Array, compiled

MAX_DEPTH = 12  # of a search
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


def all_lines(rows: int, columns: int, connect: int) -> Array:
    """Return the flat cell indices of every line that wins: [lines, connect]."""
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
    """Return the row where a disc comes to rest, or -1 in a full column."""
    row = board.shape[0] - 1
    while row >= 0 and board[row, column] != 0:
        row -= 1
    return int(row)


@compiled
def completes_line(board: Array, row: int, column: int, disc: int, connect: int) -> bool:
    """Return whether `disc` in this cell makes `connect` in a line."""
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


@compiled
def drop(boards: Array, to_move: Array, legal: Array, columns: Array, connect: int) -> tuple[Array, Array]:
    """Drop a disc in each game. Return the new boards, and the winner's disc or 0."""
    boards = boards.copy()
    winners = np.zeros(len(boards), np.int8)
    for b in range(len(boards)):
        column, disc = columns[b], to_move[b] + 1
        if not (0 <= column < boards.shape[2] and legal[b, column]):
            raise ValueError("that column cannot be played")
        row = landing_row(boards[b], column)
        boards[b, row, column] = disc
        if completes_line(boards[b], row, column, disc, connect):
            winners[b] = disc
    return boards, winners


@partial(compiled, cache=False)  # numba cannot reload a recursive function from its cache
def negamax_score(board: Array, column: int, disc: int, connect: int, depth: int, alpha: int, beta: int) -> int:
    """Return what playing `column` is worth: the plies to spare at a forced win, minus those at a loss, or else 0."""
    row = landing_row(board, column)
    if completes_line(board, row, column, disc, connect):
        return depth
    if depth == 1:
        return 0
    board[row, column] = disc
    worst = MAX_DEPTH + 1
    for reply in range(board.shape[1]):
        if board[0, reply] == 0:
            theirs = negamax_score(board, reply, 3 - disc, connect, depth - 1, -min(beta, worst), -alpha)
            worst = min(worst, -theirs)
            if worst <= alpha:
                break
    board[row, column] = 0
    return 0 if worst > MAX_DEPTH else worst  # no reply: the board is full
