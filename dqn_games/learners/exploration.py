"""How a replay learner strays from its best move: ε-greedy choice, and random openings."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from dqn_games.games.contract import State
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax, random_choice

if TYPE_CHECKING:
    from dqn_games.learners.replay_learner import ReplaySettings


class EpsilonGreedy:
    def __init__(self, settings: "ReplaySettings", players: int, games: int) -> None:
        self._settings = settings
        # Exploring starts: in each of the N games, one seat moves at random until a set move.
        self._explorer = np.arange(games) % players
        self._opening = np.arange(games) // players % (settings.opening_moves + 1)
        self._lengths = np.zeros(games, np.int32)
        self._held, self._left = np.zeros((2, games), int)  # a random move, and how many more times it is played
        # bool [N], about the moves last chosen: of a random opening; random for any reason
        self.opened = self.strayed = np.zeros(games, bool)

    def epsilon(self, updates: int) -> float:
        """Falls in a straight line, a notch per update."""
        settings = self._settings
        left = max(0.0, 1 - updates / settings.epsilon_updates)
        return settings.epsilon_final + left * (settings.epsilon_initial - settings.epsilon_final)

    def choose(self, state: State, mine: Array, values: Callable[[State], Array], updates: int, rng: Rng) -> Array:
        """An action [N] for each game. `values` is asked only about those that are `mine` [N]."""
        allowed = state.legal | self._settings.useless_moves
        actions = random_choice(allowed, rng)
        self.opened = (state.to_move == self._explorer) & (self._lengths < self._opening)
        self.strayed = self.opened | (rng.random(len(state)) < self.epsilon(updates))
        if self._settings.longest_repeat > 1:
            actions = self._repeated(actions, allowed, rng)
        greedy = mine & ~self.strayed
        # oneDNN compiles its kernels again for each new batch size, which costs more than a few boards too many.
        asked = mine if self._settings.both_seats else greedy
        actions[greedy] = masked_argmax(values(state[asked]), allowed[asked])[greedy[asked]]
        return actions

    def moved(self, after: State) -> None:
        self._lengths = np.where(after.over, 0, self._lengths + 1)
        self._left = np.where(after.over, 0, self._left)

    def get_state(self) -> NestedDict:
        repeats = {"held": self._held, "left": self._left} if self._settings.longest_repeat > 1 else {}
        return {"lengths": self._lengths, **repeats}

    def set_state(self, state: NestedDict) -> None:
        self._lengths = state["lengths"]
        if self._settings.longest_repeat > 1:
            self._held, self._left = state["held"], state["left"]

    def _repeated(self, actions: Array, allowed: Array, rng: Rng) -> Array:
        """εz-greedy (Dabney et al., 2021): a random move is held for n turns, with P(n) ∝ 1/n², while it is allowed.

        Moves drawn afresh each turn cancel out, and never get a car up a hill.
        """
        holding = (self._left > 0) & allowed[np.arange(len(actions)), self._held]
        turns = np.minimum(rng.zipf(2, len(actions)), self._settings.longest_repeat)
        self._held = np.where(holding, self._held, actions)
        self._left = np.where(holding, self._left, self.strayed * turns) - 1
        self.strayed |= holding
        return self._held.copy()
