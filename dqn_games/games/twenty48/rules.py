"""2048 on int8 boards [B, size, size] of exponents: 0 is empty, and k is the tile 2**k.

    2 2 4 4   left    4 8 . .     Actions are 0 up, 1 right, 2 down, 3 left. A tile merges once per
    2 2 2 .    ->     4 2 . .     move, starting at the wall moved toward. A move pays the tiles it makes.

A move that changes nothing is not legal, but `step` accepts it, because the `classic` recipe plays it.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from dqn_games.arrays import Array, Rng, compiled
from dqn_games.games.contract import Encoder, Game, Player, State, Symmetry, Watcher, whole_boards
from dqn_games.games.described import DescribedGame
from dqn_games.games.twenty48 import encoders
from dqn_games.games.twenty48.baselines import Corner, Greedy
from dqn_games.games.twenty48.described import Described2048
from dqn_games.games.twenty48.tiles import EXPONENTS, TILES, TilesReached

TWOS = 0.9  # the share of new tiles that are a 2


class Twenty48(Game):
    name = "2048"
    players = 1
    actions = 4
    cell_values = EXPONENTS
    move_labels = ("up", "right", "down", "left")
    move_limit = None
    card_ladder = ("random", "greedy", "corner")
    plays_useless_moves = True

    def __init__(self, size: int = 4) -> None:
        self.shape = (size, size)
        grid = np.arange(size * size, dtype=np.uint32).reshape(self.shape)
        # For each action, the cells of each line, starting at the wall moved toward.
        self._lines = np.stack([grid.T, grid[:, ::-1], grid.T[:, ::-1], grid])
        self._slid, self._gains = _row_table(size)
        turned = [Symmetry(np.rot90(grid, k).ravel(), (np.arange(4) + k) % 4) for k in range(4)]
        flipped = [Symmetry(s.cells.reshape(self.shape)[:, ::-1].ravel(), s.actions[[0, 3, 2, 1]]) for s in turned]
        self.symmetries = turned[1:] + flipped

    def start(self, count: int, rng: Rng) -> State:
        boards = np.zeros((count, *self.shape), np.int8)
        for _ in range(2):
            _spawn(boards, np.ones(count, bool), rng.random((count, 2)))
        return self.state_of(boards)

    def step(self, state: State, actions: Array, rng: Rng) -> State:
        if ((actions < 0) | (actions > 3)).any():
            raise ValueError("actions are 0 up, 1 right, 2 down and 3 left")
        boards, gains, moved = (array[:, 0] for array in self._slide(state.board, actions[:, None]))
        _spawn(boards, moved, rng.random((len(boards), 2)))
        return _state(boards, gains[:, None])

    def state_of(self, boards: Array) -> State:
        return _state(boards, np.zeros((len(boards), 1), np.float32))

    def parse(self, boards: Any) -> State:
        tiles = whole_boards(boards, self.shape)
        if not np.isin(tiles, TILES).all():
            raise ValueError(f"a cell must be 0 or a power of two from 2 to {TILES[-1]}")
        return self.state_of(np.searchsorted(TILES, tiles).astype(np.int8))

    def unparse(self, state: State) -> Array:
        return np.asarray(TILES[state.board])

    def afterstates(self, boards: Array) -> tuple[Array, Array, Array]:
        return self._slide(boards, np.tile(np.arange(4), (len(boards), 1)))

    def spawns(self, afterstates: Array) -> tuple[Array, Array, Array]:
        parents, rows, columns = (np.repeat(index, 2) for index in np.nonzero(afterstates == 0))
        fours = np.arange(len(parents)) % 2
        boards = afterstates[parents]
        boards[np.arange(len(boards)), rows, columns] = 1 + fours
        return parents, boards, np.where(fours, 1 - TWOS, TWOS) * 2 / self.spawn_counts(afterstates)[parents]

    def spawn_counts(self, afterstates: Array) -> Array:
        return np.asarray(2 * np.count_nonzero(afterstates == 0, axis=(1, 2)))

    def encoders(self) -> Mapping[str, Callable[[], Encoder]]:
        return {
            "pixels": partial(encoders.pixels, self.shape),
            "pixels_drawn": encoders.pixels_drawn,
            "log_tiles": lambda: encoders.log_tiles,
        }

    def shapings(self) -> Mapping[str, Callable[[State, State], Array]]:
        return {**super().shapings(), "recipe": recipe_reward}

    def baselines(self) -> Mapping[str, Callable[..., Player]]:
        return {"greedy": partial(Greedy, self), "corner": Corner}

    def described(self) -> DescribedGame | None:
        return Described2048(self) if type(self) is Twenty48 else None

    def card_watcher(self) -> Watcher:
        return TilesReached()

    def _slide(self, boards: Array, actions: Array) -> tuple[Array, Array, Array]:
        """Slide each board in each of its K directions: boards [B, K, ...], gains and changes [B, K]."""
        flat = np.ascontiguousarray(boards).reshape(len(boards), self.shape[0] ** 2)
        slid, gains, moved = _slide(flat, actions, self._lines, self._slid, self._gains)
        return slid.reshape(*actions.shape, *self.shape), gains, moved


def recipe_reward(before: State, after: State) -> Array:
    """The merged tiles plus 1 for surviving; instead, -5 for a useless move and -20 for a dead board."""
    useless = (before.board == after.board).all(axis=(1, 2))
    return np.select([after.done[:, None], useless[:, None]], [-20.0, -5.0], after.rewards + 1)


def _state(boards: Array, rewards: Array) -> State:
    legal = _legal(boards)
    return State(boards, np.zeros(len(boards), int), legal, rewards, np.logical_not(legal.any(axis=1)))


@compiled
def _row_table(size: int) -> tuple[Array, Array]:
    """For every row, numbered in base 17: the row slid toward its first cell, and the points gained."""
    slid = np.zeros((EXPONENTS**size, size), np.int8)
    gains = np.zeros(EXPONENTS**size, np.float32)
    for row in range(len(slid)):
        filled, can_merge = 0, False
        for i in range(size):
            tile = row // EXPONENTS ** (size - 1 - i) % EXPONENTS
            if tile == 0:
                continue
            if can_merge and slid[row, filled - 1] == tile and tile < EXPONENTS - 1:
                slid[row, filled - 1] += 1
                gains[row] += 2 ** (tile + 1)
                can_merge = False
            else:
                slid[row, filled] = tile
                filled, can_merge = filled + 1, True
    return slid, gains


@compiled
def _slide(cells: Array, actions: Array, lines: Array, slid: Array, gains: Array) -> tuple[Array, Array, Array]:
    size = lines.shape[1]
    after = np.empty((*actions.shape, size * size), np.int8)
    gained = np.zeros(actions.shape, np.float32)
    moved = np.zeros(actions.shape, np.bool_)
    for b in range(actions.shape[0]):
        for k in range(actions.shape[1]):
            action, changed = actions[b, k], False
            for line in range(size):
                row = 0
                for i in range(size):
                    row = row * EXPONENTS + cells[b, lines[action, line, i]]
                gained[b, k] += gains[row]
                for i in range(size):
                    after[b, k, lines[action, line, i]] = slid[row, i]
                    changed |= slid[row, i] != cells[b, lines[action, line, i]]
            moved[b, k] = changed
    return after, gained, moved


@compiled
def _can_move(tile: int, onto: int) -> bool:
    return (tile != 0) & ((onto == 0) | ((onto == tile) & (tile < EXPONENTS - 1)))


@compiled
def _legal(boards: Array) -> Array:
    size = boards.shape[1]
    legal = np.zeros((len(boards), 4), np.bool_)
    for b in range(len(boards)):
        for i in range(size):
            for j in range(size - 1):
                legal[b, 0] |= _can_move(boards[b, j + 1, i], boards[b, j, i])
                legal[b, 1] |= _can_move(boards[b, i, j], boards[b, i, j + 1])
                legal[b, 2] |= _can_move(boards[b, j, i], boards[b, j + 1, i])
                legal[b, 3] |= _can_move(boards[b, i, j + 1], boards[b, i, j])
    return legal


@compiled
def _spawn(boards: Array, where: Array, draws: Array) -> None:
    """Put a new tile on the boards that `where` marks. Uniform draws [B, 2] pick the cell and the tile."""
    size = boards.shape[1]
    empty = np.empty(size * size, np.int64)
    for b in range(len(boards)):
        if where[b]:
            count = 0
            for i in range(size):
                for j in range(size):
                    empty[count] = i * size + j
                    count += boards[b, i, j] == 0
            cell = empty[int(draws[b, 0] * count)]
            boards[b, cell // size, cell % size] = 1 if draws[b, 1] < TWOS else 2
