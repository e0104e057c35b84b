"""The baseline `negamax:N` tries every line N plies deep in a game without chance, and values it by its rewards."""

import math

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.moves import backup, best_values, children, require_no_secret
from dqn_games.games.statistics import game_statistics
from dqn_games.support.arrays import Array, Rng, random_choice
from dqn_games.support.errors import InputError
from dqn_games.support.progress import report

MAX_DEPTH = 12
MAX_LINES = 10**7
_DELAY = 1 - 1e-6  # enough to prefer the quicker of two wins
_CELLS_AT_ONCE = 2**21


class Negamax:
    def __init__(self, game: Game, depth: int) -> None:
        seen = game_statistics(game)
        if game.players != 2 or seen.chance:
            raise InputError(f"negamax needs two players and no chance, and {game.name} is not such a game")
        require_no_secret(game, "negamax", "use random, or a trained agent")
        deepest = max(n for n in range(2, MAX_DEPTH + 1) if n == 2 or seen.branching**n <= MAX_LINES)
        if not 1 <= depth <= deepest:
            raise InputError(f"negamax looks from 1 to {deepest} plies ahead in {game.name}, not {depth}")
        self._game, self._depth = game, depth
        self._batch = math.ceil(_CELLS_AT_ONCE / seen.branching / (math.prod(game.shape) + game.actions))

    def choose(self, state: State, rng: Rng) -> Array:
        q = self.values(state, self._depth, rng)
        return random_choice(q == q.max(axis=1, keepdims=True), rng)

    def values(self, state: State, depth: int, rng: Rng) -> Array:
        """Return each move's value [B, A], which is -inf for an illegal move."""
        q = np.full(state.legal.shape, -np.inf)
        for start in range(0, len(state), self._batch):
            report()
            moves = children(self._game, state[start : start + self._batch], rng)
            later = np.zeros(len(moves.after))
            if depth > 1:
                later = best_values(self.values(moves.after, depth - 1, rng), moves.after)
            q[start + moves.parents, moves.actions] = backup(moves.rewards, moves.signs, _DELAY * later)
        return q
