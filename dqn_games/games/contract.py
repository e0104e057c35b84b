"""What every game provides: pure rules on batches of boards, for one player or two."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from dqn_games.support.arrays import Array, NestedDict, Rng

if TYPE_CHECKING:
    from dqn_games.environments.spaces import Actions
    from dqn_games.games.statistics import GameStatistics

DEFAULT_MOVE_LIMIT = 10_000
_OMITTED: Any = None

BoardEncoding = Callable[..., Array]
"""Boards [B, ...] -> a network's input [B, ...]. In a game with `extra_values` it also takes `extra` [B, K]."""


@dataclass(frozen=True)
class State:
    """B games at once. Arrays are never changed in place."""

    board: Array  # int [B, ...]
    to_move: Array  # int [B], the seat from 0
    legal: Array  # bool [B, actions], all false once the game is over
    rewards: Array  # float [B, players], what the last move paid each seat
    done: Array  # bool [B]
    extra: Array = _OMITTED  # int [B, K], what the board does not show
    truncated: Array = _OMITTED  # bool [B], cut short though it could go on

    def __post_init__(self) -> None:
        if self.extra is None:
            object.__setattr__(self, "extra", np.zeros((len(self), 0), np.int8))
        if self.truncated is None:
            object.__setattr__(self, "truncated", np.zeros(len(self), bool))

    def __len__(self) -> int:
        return len(self.board)

    def __getitem__(self, index: Any) -> "State":
        """The games that a slice, a mask or an array of indices picks."""
        return State(**{name: array[index] for name, array in vars(self).items()})

    @property
    def over(self) -> Array:
        """bool [B]: finished, or cut short."""
        return np.asarray(self.done | self.truncated)

    def replaced(self, index: Any, other: "State") -> "State":
        """A copy in which `other` stands at `index`."""
        arrays = {name: array.astype(np.result_type(array, vars(other)[name])) for name, array in vars(self).items()}
        for name, array in arrays.items():
            array[index] = getattr(other, name)
        return State(**arrays)


class Symmetry(NamedTuple):
    """A board's image has `board.flat[cells]`; action `a` there is `actions[a]` on the board itself."""

    cells: Array
    actions: Array

    def image(self, boards: Array) -> Array:
        return boards.reshape(len(boards), len(self.cells))[:, self.cells].reshape(boards.shape)

    def turned(self, state: State) -> State:
        return replace(state, board=self.image(state.board), legal=state.legal[:, self.actions])


class Player(Protocol):
    def choose(self, state: State, rng: Rng) -> Array:
        """A legal action for each of B unfinished games: int [B]."""


class Watcher(Protocol):
    """Follows one player's games, for the lines of its card that are particular to the game."""

    def moves(self, state: State, actions: Array) -> None:
        """The player makes `actions` [B]."""

    def figures(self, final_boards: Array) -> NestedDict: ...


class Rules(ABC):
    """All that a game must have: four sizes and three methods."""

    players: int
    actions: int
    shape: tuple[int, ...]  # of one board
    cell_values: int  # a cell holds 0 to cell_values - 1

    @abstractmethod
    def start(self, count: int, rng: Rng) -> State:
        """`count` new games."""

    @abstractmethod
    def step(self, state: State, actions: Array, rng: Rng) -> State:
        """Play `actions` [B] in unfinished games. All chance comes from `rng`."""

    @abstractmethod
    def state_of(self, boards: Array) -> State:
        """The state that boards [B, ...] show. A game with `extra_values` takes `extra` [B, K] too."""


class Options(Rules):
    """What a game may add. docs/own-game.md shows each of these in use."""

    extra_values: Sequence[int] = ()  # for each number in a state's `extra`, how many values it takes
    symmetries: Sequence[Symmetry] = ()  # all but the identity. A class may give their names instead
    move_labels: Sequence[str] = ()  # what a person types for each action; by default, numbers from 1
    pass_action: int | None = None
    cell_shape = "square"  # or "hexagon", for which each row lies half a cell to the right of the one above
    move_limit: int | None = DEFAULT_MOVE_LIMIT  # a game is cut short after this many moves
    best_return: float = math.inf  # no seat can gain more from any position on, so search stops at a proof of it
    card_ladder: Sequence[str] = ()  # the card's opponents, if not the usual ones
    max_search: int = 600  # the positions that `--level max` evaluates, which should take about a second

    @property
    def name(self) -> str:
        return type(self).__name__

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        """By name, a function that makes each of this game's own encoders."""
        return {}

    def baselines(self) -> Mapping[str, Callable[..., Player]]:
        """By name, this game's own players that need no training. `NAME:N` is called with N."""
        return {}

    def position_text(self, state: State) -> str | None:
        """One game's position for the terminal, where the plain grid will not do."""
        return None

    def paint_position(self, surface: Any, state: State) -> bool:
        """Draw one game's position on the whole of a pygame surface and return True, instead of the plain grid."""
        return False

    def move_at(self, point: tuple[int, int], size: tuple[int, int], state: State) -> int | None:
        """The action that a click at `point` makes, on a surface of that `size` which `paint_position` drew."""
        return None


class Game(Options):
    """Subclass this, and write the `Rules`. Any of the `Options` may be added.

    The members below are how the package adapts to its own games and to other libraries'. A user's game leaves them be.
    """

    has_cells = True  # whether a board is made of cells that hold 0 to `cell_values` - 1, and is not an observation
    has_frames = False  # whether a board is a stack of small gray frames: uint8 [F, side, side]
    plays_useless_moves = False  # whether `step` accepts a move that is not legal
    symmetry_names = "none"  # those that `symmetries` was made from
    secret = ""  # the name of something that a position holds and a player may not see, so no search may use it
    rewinds = True  # whether a state can be stepped more than once
    longest_duel = 0  # the most moves in a game, if seats alternate without chance until one of them wins 1

    def parse(self, boards: Any) -> State:
        """What `act` takes -> its state. Raises ValueError for a malformed board."""
        if self.extra_values:
            raise ValueError(f"a board does not show all of a position in {self.name}, so give the State itself")
        cells = whole_boards(boards, self.shape)
        if ((cells < 0) | (cells >= self.cell_values)).any():
            raise ValueError(f"cells must be from 0 to {self.cell_values - 1}")
        return self.state_of(cells.astype(np.int8))

    def unparse(self, state: State) -> Any:
        """A state -> what `act` takes."""
        return state if self.extra_values else state.board

    def as_own(self, state: State) -> State:
        """Return a state from an opponent's copy of this game, with the board that this copy would give it."""
        return state

    def table_index(self) -> tuple[int, BoardEncoding]:
        """How many rows a Q-table needs, and an encoder that gives each position's row."""
        cells = math.prod(self.shape)
        sizes = [int(size) for size in (*[self.cell_values] * cells, *self.extra_values)]

        def index(boards: Array, *extra: Array) -> Array:
            return np.asarray(np.hstack([boards.reshape(len(boards), cells), *extra]) @ np.cumprod([1, *sizes[:-1]]))

        return math.prod(sizes), index

    def shapings(self) -> Mapping[str, Callable[[State, State], Array]]:
        """By name, the rewards [B, players] to learn from, given the states before and after a move."""
        return {"score": lambda before, after: after.rewards}

    @property
    def board_title(self) -> str:
        """Two games of one name can meet if this is equal too."""
        return "x".join(map(str, self.shape))

    @property
    def has_move_at(self) -> bool:
        return type(self).move_at is not Game.move_at

    def cell_numbers(self, state: State) -> Array:
        """The numbers that a person sees on one game's board."""
        return np.asarray(state.board[0])

    def cells_of_actions(self) -> dict[int, int] | None:
        """For each action that a click makes, its cell in `board.flat`. None if they are simply counted through."""
        return None

    def legal_move_labels(self, state: State) -> dict[int, str]:
        """What a person calls each legal action of one game."""
        actions = np.flatnonzero(state.legal[0]).tolist()
        return {action: self.move_labels[action] if len(self.move_labels) else str(action + 1) for action in actions}


class OpaqueGame(Game):
    """A game whose positions are another library's objects. `extra` [B, 1] holds them, and `board` is an observation.

    Such a position cannot be rebuilt from its board, so the game itself says how a checkpoint stores it.
    """

    has_cells, cell_values = False, 0
    hidden_bytes = 0  # the memory that one position's object takes
    step_cost = 0  # the time that one move takes, counted in a network's multiplications

    def step_to_value(self, state: State, actions: Array, rng: Rng) -> State:
        """Like `step`, for positions that will only be valued. Their `legal` may be left false, to save time."""
        return self.step(state, actions, rng)

    @abstractmethod
    def pack_state(self, state: State) -> NestedDict:
        """Return the games in progress as arrays and JSON values, for a checkpoint."""

    @abstractmethod
    def unpack_state(self, packed: NestedDict) -> State:
        """Rebuild the games that `pack_state` stored."""


class Environment(OpaqueGame):
    """A game for one player, in which each game in progress needs its own copy of a Gymnasium environment."""

    players, rewinds = 1, False
    games_at_once = 16  # in an evaluation; a run's own `parallel_games` replaces it
    gym_id: str
    has_masks: bool  # whether it says which actions are allowed
    numbering: "Actions"  # what it calls each action

    @property
    @abstractmethod
    def settings(self) -> NestedDict:
        """The keys of a config's `[game]` section that make this game of the environment, for a saved game."""

    @abstractmethod
    def random_statistics(self, games: int, most_moves: int) -> "GameStatistics":
        """Measure random episodes one after another, since side by side each would need a copy of the environment."""


@runtime_checkable
class SolvedGame(Protocol):
    """A game that has a perfect player."""

    def exact_scores(self, state: State) -> Array:
        """Return each move's score [B, A] under perfect play: above 0 wins, the sooner the higher; -inf if illegal."""

    def solved_positions(self, path: Path) -> tuple[State, Array]:
        """Return the positions in a user's file, and their `exact_scores`."""


@runtime_checkable
class QuickPlayouts(Protocol):
    """A game that can play to its end at random much faster than by `step`."""

    playout_cost: int  # of one such move, counted as `OpaqueGame.step_cost` is

    def playouts(self, state: State, rng: Rng) -> Array:
        """Return what the mover gains [B] when both seats play at random."""


@runtime_checkable
class WatchedGame(Protocol):
    """A game that adds figures of its own to a report card."""

    def card_watcher(self) -> Watcher: ...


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
