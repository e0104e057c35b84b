"""`negamax:N`: looks N plies ahead with no heuristic, prefers quicker wins, breaks ties at random."""

from functools import partial

import numpy as np

from dqn_games.games.connect4.lines import completes_line, landing_row
from dqn_games.games.game import State
from dqn_games.support.arrays import Array, Rng, compiled, random_choice
from dqn_games.support.errors import InputError
from dqn_games.support.progress import report

MAX_DEPTH = 12


class Negamax:
    def __init__(self, connect: int, depth: int) -> None:
        if not 1 <= depth <= MAX_DEPTH:
            raise InputError(f"negamax looks from 1 to {MAX_DEPTH} plies ahead, not {depth}")
        self.connect, self.depth = connect, depth

    def choose(self, state: State, rng: Rng) -> Array:
        scores = np.full(state.legal.shape, -np.inf)
        boards = state.board.copy()
        for b, column in zip(*np.nonzero(state.legal), strict=True):
            report()
            disc = int(state.to_move[b]) + 1
            scores[b, column] = _score(boards[b], column, disc, self.connect, self.depth, -MAX_DEPTH, MAX_DEPTH)
        return random_choice(scores == scores.max(axis=1, keepdims=True), rng)


@partial(compiled, cache=False)  # numba cannot reload a recursive function from its cache
def _score(board: Array, column: int, disc: int, connect: int, depth: int, alpha: int, beta: int) -> int:
    """What playing `column` is worth: the plies to spare at a forced win, minus those at a loss, else 0."""
    row = landing_row(board, column)
    if completes_line(board, row, column, disc, connect):
        return depth
    if depth == 1:
        return 0
    board[row, column] = disc
    worst = MAX_DEPTH + 1
    for reply in range(board.shape[1]):
        if board[0, reply] == 0:
            worst = min(worst, -_score(board, reply, 3 - disc, connect, depth - 1, -min(beta, worst), -alpha))
            if worst <= alpha:
                break
    board[row, column] = 0
    return 0 if worst > MAX_DEPTH else worst  # no reply: the board is full
