"""Perfect Connect Four, from the optional bitbully package (AGPL-3.0)."""

import numpy as np

from dqn_games.games.contract import Game, State
from dqn_games.support.arrays import Array, Rng, random_choice
from dqn_games.support.errors import InputError, import_extra
from dqn_games.support.progress import report


class Solver:
    def __init__(self, game: Game) -> None:
        if game.board_title != "6x7":
            raise InputError("the solver plays only four in a line on 6 rows and 7 columns")
        self._bitbully = import_extra("bitbully", "solver")
        self._engine = self._bitbully.BitBully()

    def scores(self, state: State) -> Array:
        """Pons's score [B, 7] of each move: above 0 wins, the sooner the higher; -inf for a full column."""
        scores = np.full(state.legal.shape, -np.inf)
        for n, board in enumerate(state.board):
            report()
            position = self._bitbully.Board(board[::-1].T.tolist())  # it takes columns, bottom first
            for column, score in self._engine.score_all_moves(position).items():
                scores[n, column] = score
        return scores

    def choose(self, state: State, rng: Rng) -> Array:
        scores = self.scores(state)
        return random_choice(scores == scores.max(axis=1, keepdims=True), rng)
