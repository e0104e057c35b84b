"""A trained agent: Q-functions, and how they become moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dqn_games.arrays import Array, Rng, masked_argmax, random_choice
from dqn_games.errors import InputError
from dqn_games.games.contract import AfterstateGame, Game, State
from dqn_games.learning.contract import QFunction
from dqn_games.players.expectimax import expectimax
from dqn_games.players.tree_search import tree_search
from dqn_games.runs.config import Config

MAX_SEARCH = 100_000


@dataclass(frozen=True)
class Agent:
    """`q_values` and `act` are public. `dataclasses.replace` gives the same agent another search or ε."""

    game: Game
    config: Config
    q_functions: Sequence[QFunction]  # one per seat, or one for all
    name: str = "agent"
    steps: int = 0
    trained: bool = True
    search: int = 0
    epsilon: float = 0.0

    def __post_init__(self) -> None:
        check_search(self.game, self.search)

    def q_values(self, boards: Any) -> Array:
        """float [N, actions], from the mover's side, never searched."""
        return self.values(self.game.parse(boards))

    def act(self, boards: Any) -> Array:
        """int [N]: the best legal move, with no exploration."""
        state = self.game.parse(boards)
        if state.done.any():
            raise ValueError(f"board {np.flatnonzero(state.done)[0]} is finished, so there is no move to make")
        return masked_argmax(self.preferences(state), state.legal)

    def choose(self, state: State, rng: Rng) -> Array:
        actions = masked_argmax(self.preferences(state), state.legal)
        if not self.epsilon:
            return actions
        return np.where(rng.random(len(state)) < self.epsilon, random_choice(state.legal, rng), actions)

    def preferences(self, state: State) -> Array:
        """[B, A], highest for the move to play: Q, or what the search makes of each move."""
        if not self.search:
            return self.values(state)
        if isinstance(self.game, AfterstateGame):
            gamma = getattr(self.config.learner, "gamma", 1.0)
            return expectimax(self.game, self.q_functions[0].values, state.board, self.search, gamma)
        return tree_search(self.game, self.values, state, self.search)

    def values(self, state: State) -> Array:
        """Q [B, A] from the mover's own Q-function, averaged over the symmetries if the preset says so."""
        if len(self.q_functions) == 1:
            return self._averaged(self.q_functions[0], state.board)
        q = np.empty(state.legal.shape, np.float32)
        for seat, function in enumerate(self.q_functions):
            q[state.to_move == seat] = self._averaged(function, state.board[state.to_move == seat])
        return q

    @property
    def mirror(self) -> bool:
        return bool(getattr(self.config.network, "mirror", False))

    @property
    def epsilon_in_use(self) -> float:
        """The ε that use mode holds when it is given no other."""
        learner = self.config.learner
        return learner.epsilon_final if learner.kind == "replay" and learner.epsilon_in_use else 0.0

    def _averaged(self, function: QFunction, boards: Array) -> Array:
        if not self.mirror:
            return function.values(boards)
        symmetries = self.game.symmetries
        images = np.concatenate([boards, *(symmetry.image(boards) for symmetry in symmetries)])
        q, *others = np.split(function.values(images), 1 + len(symmetries))
        for symmetry, values in zip(symmetries, others, strict=True):
            q[:, symmetry.actions] += values
        return np.asarray(q / (1 + len(symmetries)))


def check_search(game: Game, search: int) -> None:
    if not isinstance(search, int | np.integer) or not 0 <= search <= MAX_SEARCH:
        raise InputError(f"search is a whole number from 0 to {MAX_SEARCH:,}, not {search}")
    if search and game.players == 1 and not isinstance(game, AfterstateGame):
        raise InputError(f"search in a one-player game needs afterstates, which {game.name} does not offer")
