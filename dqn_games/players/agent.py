"""A trained agent: Q-functions, and how they become moves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from dqn_games.games.contract import AfterstateGame, Environment
from dqn_games.games.game import Game, State
from dqn_games.games.moves import joined, require_no_secret
from dqn_games.networks.contract import QFunction
from dqn_games.players.library_moves import moves_of, restricted
from dqn_games.players.search.expectimax import expectimax
from dqn_games.players.search.result import Searched
from dqn_games.players.search.tree import MAX_SEARCH, tree_search
from dqn_games.runs.config import Config
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax, random_choice
from dqn_games.support.errors import InputError
from dqn_games.support.files import AnchoredPath
from dqn_games.support.threads import one_blas_thread


@dataclass(frozen=True)
class Agent:
    """`q_values` and `act` are public. `dataclasses.replace` gives the same agent another search or ε."""

    game: Game
    config: Config
    q_functions: Sequence[QFunction]  # one per seat, or one for all
    name: str = "agent"
    steps: int = 0  # the moves that it learned from, with those of earlier `--init` stages
    trained: bool = True
    search: int = 0
    epsilon: float = 0.0
    folder: AnchoredPath | None = None  # the run that it was opened from
    origin: NestedDict = field(default_factory=dict)  # what its run stored beside the settings
    had_masks: bool = False  # whether its run met an action mask

    def __post_init__(self) -> None:
        check_search(self.game, self.search)

    def q_values(self, boards: Any) -> Array:
        """float [N, actions], from the mover's side, never searched."""
        return self.values(parsed(self.game, boards))

    def act(self, boards: Any, legal: Any = None) -> Any:
        """int [N]: the best legal move, with no exploration. `legal` [N, actions] may forbid moves, as a mask."""
        needs_masks = self.had_masks or (isinstance(self.game, Environment) and self.game.has_masks)
        if needs_masks and legal is None and not isinstance(boards, State):
            raise InputError(
                f"{self.name} learned under action masks, so it does not know what a forbidden move is worth. "
                'Give it the masks: act([observation], legal=[mask]), where mask is, for example, info["action_mask"]'
            )
        state = restricted(self.game, unfinished(self.game, boards), legal)
        return moves_of(self.game, self.best(state))

    def choose(self, state: State, rng: Rng) -> Array:
        actions = self.best(state)
        if not self.epsilon:
            return actions
        return np.where(rng.random(len(state)) < self.epsilon, random_choice(state.legal, rng), actions)

    def best(self, state: State) -> Array:
        return self.searched(state).best if self.search else masked_argmax(self.values(state), state.legal)

    @one_blas_thread()
    def searched(self, state: State, lines: bool = False) -> Searched:
        """What the agent's search makes of each move; with no search, its Q."""
        if not self.search:
            return Searched.of_values(self.values(state), state.legal)
        if self.game.players == 1:
            learner = self.config.learner
            q = expectimax(self.game, self.values, state, self.search, learner.discount, learner.shaping)
            return Searched.of_values(q, state.legal)
        once = partial(self.values, averaged=False)  # in a tree, a second image gains less than the time it takes
        return tree_search(self.game, self.values, state, self.search, lines=lines, below=once)

    @one_blas_thread()
    def values(self, state: State, averaged: bool = True) -> Array:
        """Q [B, A] from the mover's own Q-function, averaged over the symmetries if the preset says so.

        A position's values are the same, bit for bit, whatever else is in the batch. So ties are always broken alike.
        """

        def of(function: QFunction, state: State) -> Array:
            return self._averaged(function, state) if averaged and self.mirror else function.values(state)

        state = self.game.as_own(state)
        if len(self.q_functions) == 1:
            return of(self.q_functions[0], state)
        q = np.empty(state.legal.shape, np.float32)
        for seat, function in enumerate(self.q_functions):
            q[state.to_move == seat] = of(function, state[state.to_move == seat])
        return q

    @property
    def mirror(self) -> bool:
        return self.config.network.averages_symmetries

    def _averaged(self, function: QFunction, state: State) -> Array:
        symmetries = self.game.symmetries
        images = joined([state, *(symmetry.turned(state) for symmetry in symmetries)])
        q, *others = np.split(function.values(images), 1 + len(symmetries))
        for symmetry, values in zip(symmetries, others, strict=True):
            q[:, symmetry.actions] += values
        return np.asarray(q / (1 + len(symmetries)))


def parsed(game: Game, boards: Any) -> State:
    """What `act` takes: the game's boards, or a State."""
    if not isinstance(boards, State):
        return game.parse(boards)
    if (boards.board.shape[1:], boards.legal.shape[1:]) != (game.shape, (game.actions,)):
        raise ValueError(f"that is not a State of {game.name} on a {game.board_title} board")
    return boards


def unfinished(game: Game, boards: Any) -> State:
    state = parsed(game, boards)
    if state.done.any():
        raise ValueError(f"board {np.flatnonzero(state.done)[0]} is finished, so there is no move to make")
    return state


def can_search(game: Game) -> bool:
    return (game.players == 2 and not game.secret) or isinstance(game, AfterstateGame)


def check_search(game: Game, search: int) -> None:
    most = max(MAX_SEARCH, game.max_search)
    if not isinstance(search, int | np.integer) or not 0 <= search <= most:
        raise InputError(f"search is a whole number from 0 to {most:,}, not {search}")
    if search:
        require_no_secret(game, "a search", "play without one")
    if search and not can_search(game):
        raise InputError(f"search in a one-player game needs afterstates, which {game.name} does not offer")
