"""What every game provides: its rules, as pure functions on batches of positions."""

import copy
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from dqn_games.support.arrays import Array, NestedDict, Rng

DEFAULT_MOVE_LIMIT = 10_000
MAX_CELLS = 10_000
MAX_ACTIONS = 4096
_OMITTED: Any = None

BoardEncoding = Callable[..., Array]
"""It turns boards [B, ...] into a network's input [B, ...]. In a game with `extra_values` it also takes `extra`."""


@dataclass(frozen=True)
class State:
    """A state holds the positions of B games at once. Its arrays are never changed in place."""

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
        """Return the games that a slice, a mask or an array of indices picks."""
        return State(**{name: array[index] for name, array in vars(self).items()})

    @property
    def over(self) -> Array:
        """Return whether each game is finished or cut short: bool [B]."""
        return np.asarray(self.done | self.truncated)

    def replaced(self, index: Any, other: "State") -> "State":
        """Return a copy in which the games of `other` stand at `index`."""
        arrays = {}
        for name, array in vars(self).items():
            new_rows = getattr(other, name)
            arrays[name] = array.astype(np.result_type(array, new_rows))
            arrays[name][index] = new_rows
        return State(**arrays)


class Symmetry(NamedTuple):
    """A board's image has `board.flat[cells]`. Action `a` on the image is `actions[a]` on the board itself."""

    cells: Array
    actions: Array

    def image(self, boards: Array) -> Array:
        flat = boards.reshape(len(boards), len(self.cells))
        return flat[:, self.cells].reshape(boards.shape)

    def turned(self, state: State) -> State:
        return replace(state, board=self.image(state.board), legal=state.legal[:, self.actions])


class Spot(NamedTuple):
    """A spot says where on the board a move is made. Cells are numbered row after row."""

    cells: tuple[int, ...]  # none for a pass, one for placing a piece, two for moving one
    detail: Hashable = None  # whatever else tells the moves at these cells apart


class Player(Protocol):
    def choose(self, state: State, rng: Rng) -> Array:
        """Return a legal action for each of B unfinished games: int [B]."""


class Watcher(Protocol):
    """A watcher follows one player's games, for the lines of its card that are particular to the game."""

    def moves(self, state: State, actions: Array) -> None:
        """Note that the player makes `actions` [B]."""

    def figures(self, final_boards: Array) -> NestedDict:
        """Return the lines for the card."""


class Numbering(Protocol):
    """An environment has its own numbers for its actions. They may start at -1, or be several for one action."""

    @property
    def moves(self) -> Array:
        """Return the environment's own numbers for each action: [actions, ...]."""

    def flags(self, mask: Any) -> Array:
        """Return a mask in the environment's own form as bool [actions]."""


class Game(ABC):
    """A subclass writes the four sizes and the three methods of part 1, and may add anything from part 2.

    The parts after that are how the package adapts to its own games and to other libraries'. A user's class may
    have an attribute such as `step_cost` that means something else. So general code reads the members of parts 4
    to 8 only where that part's flag is true, and the checker refuses a user's class that sets a flag.
    """

    # 1. The rules

    players: int
    actions: int
    shape: tuple[int, ...]  # of one board
    cell_values: int  # a cell holds 0 to cell_values - 1

    @abstractmethod
    def start(self, count: int, rng: Rng) -> State:
        """Return `count` new games."""

    @abstractmethod
    def step(self, state: State, actions: Array, rng: Rng) -> State:
        """Play `actions` [B] in unfinished games. All chance comes from `rng`."""

    @abstractmethod
    def state_of(self, boards: Array) -> State:
        """Return the state that boards [B, ...] show. A game with `extra_values` takes `extra` [B, K] too."""

    # 2. What a user's game may add. examples/othello.py and examples/pig.py show most of these in use.

    extra_values: Sequence[int] = ()  # for each number in a state's `extra`, how many values it takes
    symmetries: Sequence[Symmetry] = ()  # all but the identity. A class may give their names instead
    move_labels: Sequence[str] = ()  # what a person types for each action; by default, numbers from 1
    pass_action: int | None = None  # if it is named, the other actions can still be clicked as cells or columns
    cell_shape = "square"  # or "hexagon", for which each row lies half a cell to the right of the one above
    move_limit: int | None = DEFAULT_MOVE_LIMIT  # a game is cut short after this many moves
    best_return: float = math.inf  # no seat can gain more from any position on, so search stops at a proof of it
    card_ladder: Sequence[str] = ()  # the card's opponents, if not the usual ones
    max_search: int = 600  # the positions that `--level max` evaluates, which should take about a second

    @property
    def name(self) -> str:
        return type(self).__name__

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        """Return, by name, a function that makes each of this game's own encoders, for `network.encoder` to choose.

        For example: `{"signs": lambda: lambda boards: np.float32([0, 1, -1])[boards]}`.
        """
        return {}

    def baselines(self) -> Mapping[str, Callable[..., Player]]:
        """Return, by name, this game's own players that need no training. `NAME:N` is called with N."""
        return {}

    def position_text(self, state: State) -> str | None:
        """Return one game's position for the terminal, where the plain grid will not do."""
        return None

    def paint_position(self, surface: Any, state: State) -> bool:
        """Draw one game's position on the whole of a pygame surface and return True, instead of the plain grid."""
        return False

    def move_at(self, point: tuple[int, int], size: tuple[int, int], state: State) -> int | None:
        """Return the action that a click at `point` makes, on a surface of that `size` which `paint_position` drew."""
        return None

    # 3. What the package's own games change

    has_cells = True  # whether a board is made of cells that hold 0 to `cell_values` - 1, and is not an observation
    steps_in_a_move = 1  # an environment may hold each action for several of its own steps
    has_frames = False  # whether a board is a stack of small frames: uint8 [planes, side, side]
    plays_useless_moves = False  # whether `step` accepts a move that is not legal
    rewinds = True  # whether a state can be stepped more than once
    longest_duel = 0  # the most moves in a game, if seats alternate without chance until one of them wins 1
    symmetry_names = "none"  # those that `symmetries` was made from
    secret_in_position = ""  # names something that a player may not see, so that no search may use it

    def parse(self, boards: Any) -> State:
        """Return the state for what `act` takes, or raise ValueError for a malformed board."""
        if self.extra_values:
            raise ValueError(f"a board does not show all of a position in {self.name}, so give the State itself")
        cells = whole_boards(boards, self.shape)
        if ((cells < 0) | (cells >= self.cell_values)).any():
            raise ValueError(f"cells must be from 0 to {self.cell_values - 1}")
        return self.state_of(cells.astype(np.int8))

    def unparse(self, state: State) -> Any:
        """Return a state in the form that `act` takes."""
        return state if self.extra_values else state.board

    def as_own(self, state: State) -> State:
        """Return a state from an opponent's copy of this game, with the board that this copy would give it."""
        return state

    def table_index(self) -> tuple[int, BoardEncoding]:
        """Return how many rows a Q-table needs, and an encoder that gives each position's row."""
        cells = math.prod(self.shape)
        sizes = [int(self.cell_values)] * cells + [int(size) for size in self.extra_values]

        def index(boards: Array, *extra: Array) -> Array:
            digits = np.hstack([boards.reshape(len(boards), cells), *extra])
            place_values = np.cumprod([1, *sizes[:-1]])
            return np.asarray(digits @ place_values)

        return math.prod(sizes), index

    def shapings(self) -> Mapping[str, Callable[[State, State], Array]]:
        """Return, by name, functions of the states before and after a move that give rewards to learn from."""
        return {"score": lambda before, after: after.rewards}

    def card_watcher(self) -> Watcher | None:
        """Return a new watcher, if this game adds figures of its own to a card."""
        return None

    @property
    def board_title(self) -> str:
        """Two games of one name can meet if this text is equal too."""
        return "x".join(map(str, self.shape))

    @property
    def has_move_at(self) -> bool:
        return self._overrides("move_at")

    def cell_numbers(self, state: State) -> Array:
        """Return the numbers that a person sees on one game's board."""
        return np.asarray(state.board[0])

    def legal_move_labels(self, state: State) -> dict[int, str] | None:
        """Return what a person calls each legal action of one game, if that depends on the position."""
        return None

    # 4. An opaque game's positions are another library's objects, which `extra` [B, 1] holds.
    # Such a position cannot be rebuilt from its board, so the game itself says how a checkpoint stores it.

    is_opaque = False
    hidden_bytes = 0  # the memory that one position's object takes
    step_cost = 0  # the time that one move takes, counted in a network's multiplications
    move_spots: Sequence[Spot] = ()  # where each action is made, if its moves name their cells
    observed_planes: tuple[int, int, int] | None = None  # (layers, rows, columns), if an observation starts with such

    def step_to_value(self, state: State, actions: Array, rng: Rng) -> State:
        """Step to positions that will only be valued. Their `legal` may be left false, to save time."""
        return self.step(state, actions, rng)

    def pack_state(self, state: State) -> NestedDict:
        """Return the games in progress as arrays and JSON values, for a checkpoint."""
        raise NotImplementedError

    def unpack_state(self, packed: NestedDict) -> State:
        """Rebuild the games that `pack_state` stored."""
        raise NotImplementedError

    # 5. An environment is an opaque game for one player. Each game in progress needs its own Gymnasium environment.

    is_environment = False
    games_at_once = 16  # in an evaluation; a run's own `parallel_games` replaces it
    gym_id: str
    observation_space: Any
    numbering: Numbering
    has_masks: bool  # whether it says which actions are allowed
    is_absent: bool  # whether only its spaces are known

    def made_up_positions(self, count: int) -> State:
        """Return positions that fit the spaces of an absent environment."""
        raise NotImplementedError

    def lost_lives(self, before: State, after: State) -> Array:
        """Return bool [B]: the games in which a move has cost a life. Only Atari's games count lives."""
        return np.zeros(len(after), bool)

    def viewing_settings(self) -> NestedDict:
        """Return the keys of a config's `[game]` section that say how the environment is seen and stepped."""
        raise NotImplementedError

    def last_infos(self, state: State) -> list[dict[str, float | None]]:
        """Return the numbers in the last `info` of each game. A game that is not over has none."""
        raise NotImplementedError

    def random_episodes(self, games: int, most_moves: int) -> list["RandomEpisode"]:
        """Play at random, one episode after another, since side by side each would need its own environment."""
        raise NotImplementedError

    # 6. Some games can be played to their end at random much faster than by `step`.

    has_quick_playouts = False
    playout_cost = 0  # of one such move, counted as `step_cost` is

    def playouts(self, state: State, rng: Rng) -> Array:
        """Return what the mover gains [B] when all seats play at random."""
        raise NotImplementedError

    # 7. A solved game has a perfect player.

    has_exact_scores = False

    def exact_scores(self, state: State) -> Array:
        """Return each move's score [B, A] under perfect play: above 0 wins, the sooner the higher; -inf if illegal."""
        raise NotImplementedError

    def solved_positions(self, path: Path) -> tuple[State, Array]:
        """Return the positions in a user's file, and their `exact_scores`."""
        raise NotImplementedError

    # 8. In a game with afterstates, one player makes a choice and then chance follows.

    @property
    def has_afterstates(self) -> bool:
        return all(map(self._overrides, ("afterstates", "spawns", "spawn_counts")))

    def afterstates(self, boards: Array) -> tuple[Array, Array, Array]:
        """Return, for each action and before chance: boards [B, A, ...], rewards [B, A] and legality [B, A]."""
        raise NotImplementedError

    def spawns(self, afterstates: Array) -> tuple[Array, Array, Array]:
        """Return all K outcomes of chance: each one's afterstate index [K], board [K, ...] and probability [K]."""
        raise NotImplementedError

    def spawn_counts(self, afterstates: Array) -> Array:
        """Return how many outcomes `spawns` would give each afterstate: [B]."""
        raise NotImplementedError

    def downgraded(self, state: State) -> State:
        """Return the positions to search instead, if late ones are like earlier ones that an agent knows better."""
        return state

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Game, method)


RESERVED_FLAGS = ("is_opaque", "is_environment", "has_quick_playouts", "has_exact_scores", "secret_in_position")


class RandomEpisode(NamedTuple):
    """This is what `Game.random_episodes` keeps of one episode."""

    rewards: Array  # of each move
    choices: int  # the numbers of legal moves in its positions, added up
    terminated: bool


Result = TypeVar("Result")
SomeGame = TypeVar("SomeGame", bound=Game)


def once_per_game(measure: Callable[[Game], Result]) -> Callable[[Game], Result]:
    """This decorator keeps a function's result on the game, under `_statistics`."""

    @wraps(measure)
    def remembered(game: Game) -> Result:
        known: dict[str, Result] = vars(game).setdefault("_statistics", {})
        if measure.__name__ not in known:
            known[measure.__name__] = measure(game)
        return known[measure.__name__]

    return remembered


def variant_of(game: SomeGame, **members: Any) -> SomeGame:
    """Return a copy of a game with these members changed. What `once_per_game` kept is measured again."""
    variant = copy.copy(game)
    vars(variant).pop("_statistics", None)
    vars(variant).update(members)
    return variant


def with_move_limit(game: SomeGame, limit: int) -> SomeGame:
    """Apply the setting `game.move_limit`, in which 0 leaves the game's own limit."""
    return variant_of(game, move_limit=limit) if limit else game


def with_games_at_once(game: SomeGame, count: int) -> SomeGame:
    """Where each game needs a copy of an environment, evaluations play only as many at once as training does."""
    if not game.is_environment:
        return game
    limited = copy.copy(game)
    limited.games_at_once = count
    return limited


def plain_name(text: str) -> str:
    """Return a game's or a player's name in a form that any system takes for a folder."""
    return re.sub(r"[^\w.]+", "-", text)[:100].strip("-.")


def whole_boards(boards: Any, shape: tuple[int, ...]) -> Array:
    """Return a user's boards as int64 [N, *shape], or raise ValueError."""
    array = np.asarray(boards)
    if array.shape[1:] != shape:
        raise ValueError(f"boards must have shape [N, {', '.join(map(str, shape))}], not {list(array.shape)}")
    if array.dtype.kind not in "iuf" or not (np.abs(array) < 2**31).all() or (array % 1 != 0).any():
        raise ValueError("cells must be whole numbers")
    return array.astype(np.int64)
