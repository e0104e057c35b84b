"""What every game provides: pure rules on batches of boards, for one player or two."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from dqn_games.arrays import Array, Rng

Encoder = Callable[[Array], Array]
"""Boards [B, ...] -> a network's input [B, ...]."""


@dataclass(frozen=True)
class State:
    """B games at once. Arrays are never changed in place."""

    board: Array  # int [B, ...]
    to_move: Array  # int [B], the seat from 0
    legal: Array  # bool [B, actions], all false once the game is over
    rewards: Array  # float [B, players], what the last move paid each seat
    done: Array  # bool [B]

    def __len__(self) -> int:
        return len(self.board)

    def __getitem__(self, index: Any) -> "State":
        """The games that a slice, a mask or an array of indices picks."""
        return State(**{name: array[index] for name, array in vars(self).items()})

    def replaced(self, index: Any, other: "State") -> "State":
        """A copy in which `other` stands at `index`."""
        arrays = {name: array.copy() for name, array in vars(self).items()}
        for name, array in arrays.items():
            array[index] = getattr(other, name)
        return State(**arrays)


class Symmetry(NamedTuple):
    """A board's image has `board.flat[cells]`; action `a` there is `actions[a]` on the board itself."""

    cells: Array
    actions: Array

    def image(self, boards: Array) -> Array:
        return boards.reshape(len(boards), len(self.cells))[:, self.cells].reshape(boards.shape)


class Player(Protocol):
    def choose(self, state: State, rng: Rng) -> Array:
        """A legal action for each of B unfinished games: int [B]."""


class Game(ABC):
    """Subclass this, set the four sizes, and write `start`, `step` and `state_of`."""

    players: int
    actions: int
    shape: tuple[int, ...]  # of one board
    cell_values: int  # a cell holds 0 to cell_values - 1

    symmetries: Sequence[Symmetry] = ()  # all but the identity

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def start(self, count: int, rng: Rng) -> State:
        """`count` new games."""

    @abstractmethod
    def step(self, state: State, actions: Array, rng: Rng) -> State:
        """Play `actions` [B] in unfinished games. All chance comes from `rng`."""

    @abstractmethod
    def state_of(self, boards: Array) -> State:
        """The state that boards [B, ...] show: a board alone decides whose turn it is and what is legal."""

    def parse(self, boards: Any) -> State:
        """Boards as users write them -> their state. Raises ValueError for a malformed one."""
        cells = whole_boards(boards, self.shape)
        if ((cells < 0) | (cells >= self.cell_values)).any():
            raise ValueError(f"cells must be from 0 to {self.cell_values - 1}")
        return self.state_of(cells.astype(np.int8))

    def encoders(self) -> Mapping[str, Callable[[], Encoder]]:
        """By name, a function that makes each encoder."""
        return {"cells": lambda: np.eye(self.cell_values, dtype=np.float32).__getitem__}

    def table_index(self) -> tuple[int, Encoder]:
        """How many rows a Q-table needs, and boards -> each one's row."""
        cells = int(np.prod(self.shape))

        def index(boards: Array) -> Array:
            return np.asarray(boards.reshape(len(boards), cells) @ self.cell_values ** np.arange(cells))

        return self.cell_values**cells, index

    def shapings(self) -> Mapping[str, Callable[[State, State], Array]]:
        """By name, the rewards [B, players] to learn from, given the states before and after a move."""
        return {"score": lambda before, after: after.rewards}

    def baselines(self) -> Mapping[str, Callable[..., Player]]:
        """By name, this game's own players that need no training. `NAME:N` is called with N."""
        return {}


@runtime_checkable
class AfterstateGame(Protocol):
    """A one-player game whose move is a choice followed by chance."""

    def afterstates(self, boards: Array) -> tuple[Array, Array, Array]:
        """For each action, before chance: boards [B, A, ...], rewards [B, A] and legality [B, A]."""

    def spawns(self, afterstates: Array) -> tuple[Array, Array, Array]:
        """All K outcomes of chance: each one's afterstate index [K], board [K, ...] and probability [K]."""

    def spawn_counts(self, afterstates: Array) -> Array:
        """How many outcomes `spawns` would give each afterstate: [B]."""


def whole_boards(boards: Any, shape: tuple[int, ...]) -> Array:
    """A user's boards as int64 [N, *shape], or ValueError."""
    array = np.asarray(boards)
    if array.shape[1:] != shape:
        raise ValueError(f"boards must have shape [N, {', '.join(map(str, shape))}], not {list(array.shape)}")
    if array.dtype.kind not in "iuf" or not (np.abs(array) < 2**31).all() or (array % 1 != 0).any():
        raise ValueError("cells must be whole numbers")
    return array.astype(np.int64)


def children(game: Game, state: State, rng: Rng) -> tuple[Array, Array, State]:
    """Every legal move played: its game's index [K], its action [K] and the K states that follow."""
    parents, actions = np.nonzero(state.legal)
    return parents, actions, game.step(state[parents], actions, rng)
