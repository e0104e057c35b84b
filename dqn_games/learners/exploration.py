"""How a replay learner strays from its best move: ε-greedy choice, and random openings."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from dqn_games.arrays import Array, Rng, masked_argmax, random_choice
from dqn_games.games.contract import State

if TYPE_CHECKING:
    from dqn_games.learners.replay_learner import ReplaySettings


class EpsilonGreedy:
    def __init__(self, settings: "ReplaySettings", players: int, games: int) -> None:
        self._settings = settings
        # Exploring starts: in each of the N games, one seat moves at random until a set move.
        self._explorer = np.arange(games) % players
        self._opening = np.arange(games) // players % (settings.opening_moves + 1)
        self.lengths = np.zeros(games, np.int32)

    def epsilon(self, updates: int) -> float:
        """Falls in a straight line, a notch per update."""
        settings = self._settings
        left = max(0.0, 1 - updates / settings.epsilon_updates)
        return settings.epsilon_final + left * (settings.epsilon_initial - settings.epsilon_final)

    def choose(self, state: State, mine: Array, values: Callable[[State], Array], updates: int, rng: Rng) -> Array:
        """An action [N] for each game. `values` is asked only about those that are `mine` [N]."""
        allowed = state.legal | self._settings.useless_moves
        actions = random_choice(allowed, rng)
        greedy = mine & (rng.random(len(state)) >= self.epsilon(updates)) & ~self.in_opening(state)
        # oneDNN compiles its kernels again for each new batch size, which costs more than a few boards too many.
        asked = mine if self._settings.both_seats else greedy
        actions[greedy] = masked_argmax(values(state[asked]), allowed[asked])[greedy[asked]]
        return actions

    def in_opening(self, state: State) -> Array:
        """bool [N]: the next move is one of a random opening."""
        return np.asarray((state.to_move == self._explorer) & (self.lengths < self._opening))

    def moved(self, after: State) -> None:
        self.lengths = np.where(after.over, 0, self.lengths + 1)
