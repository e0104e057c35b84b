"""What opening an AGENT gives: a `NamedPlayer`. The kind that was trained is an `Agent`, whose moves come from Q.

Inside the package an action is a number from 0, which is its column in Q. Users see and give *moves*: a plain class has
its own, and a Gymnasium environment's may start at -1, or be several numbers. `act` translates between the two.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.moves import joined, require_no_secret
from dqn_games.games.plain.game import PlainGame
from dqn_games.networks.contract import QFunction
from dqn_games.networks.settings import NeuralSettings
from dqn_games.players.search.expectimax import expectimax
from dqn_games.players.search.tree import MAX_SEARCH, Searched, tree_search
from dqn_games.runs.own_code import NO_OWN_CODE, OwnCode
from dqn_games.runs.settings import Config
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax, random_choice
from dqn_games.support.errors import InputError
from dqn_games.support.threads import one_blas_thread

LEVELS = {"easy": 0.45, "medium": 0.15, "hard": 0.0, "max": 0.0}
"""The ε of each `--level`. Only `max` searches."""

_MOST_FOR_A_NETWORK = 30_000  # positions at `max`; 2048's own count is for tables, which are over ten times as fast


class NamedPlayer(ABC):
    """A player that knows its name and its game. `load_agent` returns one, so `act` and `q_values` are public."""

    name: str
    game: Game

    @abstractmethod
    def choose(self, state: State, rng: Rng) -> Array:
        """Return a legal action for each of B unfinished games: int [B]."""

    def act(self, boards: Any, legal: Any = None) -> Any:
        """Return a legal move on each board, with no exploration. `legal` [N, actions] may forbid moves, as a mask."""
        state = _state_of(self.game, boards)
        if state.done.any():
            raise ValueError(f"board {np.flatnonzero(state.done)[0]} is finished, so there is no move to make")
        if legal is not None:
            state = _with_masks(self.game, state, legal)
        actions = self.best(state) if len(state) else np.zeros(0, int)
        if isinstance(self.game, PlainGame):
            return [self.game.moves[action] for action in actions]
        return move_numbers(self.game, actions)

    def q_values(self, boards: Any) -> Array:
        raise InputError(f"{self.name} is not a trained agent, so it has no Q-values")

    def best(self, state: State) -> Array:
        """Return the actions for `act`. Ties are broken alike in every process."""
        return self.choose(state, self._rng)

    @cached_property
    def _rng(self) -> Rng:
        return np.random.default_rng(0)


@dataclass(frozen=True)
class Agent(NamedPlayer):
    """A player that was trained. `dataclasses.replace` gives the same agent another search or ε."""

    game: Game
    config: Config
    q_functions: Sequence[QFunction]  # one per seat, or one for all
    name: str = "agent"
    steps: int = 0  # the moves that it learned from, with those of earlier `--init` stages
    trained: bool = True
    search: int = 0
    epsilon: float = 0.0
    folder: Path | None = None  # the run that it was opened from, as an absolute path
    is_best: bool = False  # whether it is that run's RUN:best
    origin: NestedDict = field(default_factory=dict)  # what its run stored beside the settings
    had_masks: bool = False  # whether its run met an action mask
    own_code: OwnCode = NO_OWN_CODE  # what made its network, if the user wrote that

    def __post_init__(self) -> None:
        check_search(self.game, self.search)

    def q_values(self, boards: Any) -> Array:
        """Return float [N, actions], from the mover's side, never searched."""
        return self.values(_state_of(self.game, boards))

    def act(self, boards: Any, legal: Any = None) -> Any:
        needs_masks = self.had_masks or (self.game.is_environment and self.game.has_masks)
        if needs_masks and legal is None and not isinstance(boards, State):
            raise InputError(
                f"{self.name} learned under action masks, so it does not know what a forbidden move is worth. "
                'Give it the masks: act([observation], legal=[mask]), where mask is, for example, info["action_mask"]'
            )
        return super().act(boards, legal)

    def choose(self, state: State, rng: Rng) -> Array:
        actions = self.best(state)
        return with_random_moves(actions, state, self.epsilon, rng) if self.epsilon else actions

    def best(self, state: State) -> Array:
        return self.searched(state).best if self.search else masked_argmax(self.values(state), state.legal)

    @one_blas_thread()
    def searched(self, state: State, lines: bool = False) -> Searched:
        """Return what the agent's search makes of each move. With no search, that is its Q."""
        if not self.search:
            return Searched.of_values(self.values(state), state.legal)
        if self.game.players == 1:
            learner = self.config.learner
            q = expectimax(self.game, self.values, state, self.search, learner.gamma, learner.reward)
            return Searched.of_values(q, state.legal)
        once = partial(self.values, averaged=False)  # in a tree, a second image gains less than the time it takes
        return tree_search(self.game, self.values, state, self.search, lines=lines, below=once)

    @one_blas_thread()
    def values(self, state: State, averaged: bool = True) -> Array:
        """Return Q [B, A] from the mover's own Q-function, averaged over the symmetries if the preset says so.

        A position's values are the same, bit for bit, whatever else is in the batch. So ties are always broken alike.
        """

        def values_by(function: QFunction, state: State) -> Array:
            return self._averaged(function, state) if averaged and self.mirror else function.values(state)

        state = self.game.as_own(state)
        if len(self.q_functions) == 1:
            return values_by(self.q_functions[0], state)
        q = np.empty(state.legal.shape, np.float32)
        for seat, function in enumerate(self.q_functions):
            its_turn = state.to_move == seat
            q[its_turn] = values_by(function, state[its_turn])
        return q

    @property
    def mirror(self) -> bool:
        return self.config.network.mirror

    def _averaged(self, function: QFunction, state: State) -> Array:
        symmetries = self.game.symmetries
        images = joined([state, *(symmetry.turned(state) for symmetry in symmetries)])
        q, *others = np.split(function.values(images), 1 + len(symmetries))
        for symmetry, values in zip(symmetries, others, strict=True):
            q[:, symmetry.actions] += values
        return np.asarray(q / (1 + len(symmetries)))


def with_random_moves(actions: Array, state: State, epsilon: float, rng: Rng) -> Array:
    """Replace each of the `actions` by a random legal one, with the chance `epsilon`."""
    explores = rng.random(len(state)) < epsilon
    return np.where(explores, random_choice(state.legal, rng), actions)


def for_play(agent: Agent, level: str | None, search: int | None = None, epsilon: float | None = None) -> Agent:
    """Return the agent at a `--level`. An explicit search, AGENT@N or ε overrides the level's."""
    if epsilon is None:
        epsilon = LEVELS[level] if level else agent.config.learner.epsilon_in_play
    if search is None:
        search = agent.search or search_at(agent, level)
    return replace(agent, epsilon=epsilon, search=search)


def search_at(agent: Agent, level: str | None) -> int:
    """Return how many positions a level evaluates. The slower the Q-function is, the fewer."""
    if level != "max" or not can_search(agent.game):
        return 0
    network = agent.config.network
    if network.sees_pixels:
        return Game.max_search  # the modest count of a game that names none
    if isinstance(network, NeuralSettings):
        return min(agent.game.max_search, _MOST_FOR_A_NETWORK)
    return agent.game.max_search


def can_search(game: Game) -> bool:
    return (game.players == 2 and not game.secret_in_position) or game.has_afterstates


def check_search(game: Game, search: int) -> None:
    most = max(MAX_SEARCH, game.max_search)
    if not isinstance(search, int | np.integer) or not 0 <= search <= most:
        raise InputError(f"search is a whole number from 0 to {most:,}, not {search}")
    if search:
        require_no_secret(game, "a search", "play without one")
    if search and not can_search(game):
        raise InputError(f"search in a one-player game needs afterstates, which {game.name} does not offer")


def move_numbers(game: Game, actions: Array) -> Array:
    """Return the number, or the numbers, by which a user knows each of the actions [N]."""
    return np.asarray(game.numbering.moves[actions]) if game.is_environment else actions


def _state_of(game: Game, boards: Any) -> State:
    """Read what `act` takes, which is the game's boards or a State."""
    if not isinstance(boards, State):
        return game.parse(boards)
    if boards.board.shape[1:] != game.shape or boards.legal.shape[1:] != (game.actions,):
        raise ValueError(f"that is not a State of {game.name} on a {game.board_title} board")
    return boards


def _with_masks(game: Game, state: State, legal: Any) -> State:
    """Return `state` with only the moves that `legal`, a mask for each board, allows."""
    wanted = f"`legal` holds a mask for each board, with 0 or 1 for each of the {game.actions:,} actions"
    try:
        masks = [game.numbering.flags(mask) if game.is_environment else np.asarray(mask) for mask in legal]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{wanted}: {error}") from None
    are_masks = all(mask.shape == (game.actions,) and np.isin(mask, (0, 1)).all() for mask in masks)
    if len(masks) != len(state) or not are_masks:
        raise ValueError(wanted)
    allowed = state.legal & np.array(masks, bool).reshape(state.legal.shape)
    stuck = np.flatnonzero(~allowed.any(axis=1))
    if len(stuck):
        raise ValueError(f"`legal` leaves no move on board {stuck[0]}")
    return replace(state, legal=allowed)
