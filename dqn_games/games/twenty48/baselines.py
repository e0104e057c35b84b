"""2048 players that need no training."""

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.support.arrays import Array, Rng, masked_argmax, random_choice


class Greedy:
    """The move that merges the most points now; ties are broken at random."""

    def __init__(self, game: Game) -> None:
        self._game = game

    def choose(self, state: State, rng: Rng) -> Array:
        _, gains, legal = self._game.afterstates(state.board)
        return random_choice(legal & (gains == gains.max(axis=1, keepdims=True)), rng)


class Corner:
    """The first legal move of left, down, right, up."""

    def choose(self, state: State, rng: Rng) -> Array:
        return masked_argmax(np.arange(4), state.legal)
