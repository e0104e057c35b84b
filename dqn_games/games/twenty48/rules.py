"""2048 is played on int8 boards [B, size, size] of exponents: 0 is empty, and k is the tile 2**k.

    2 2 4 4   left    4 8 . .     Actions are 0 up, 1 right, 2 down, 3 left. A tile merges once per
    2 2 2 .    ->     4 2 . .     move, starting at the wall moved toward. A move pays the tiles it makes.

A move that changes nothing is not legal, but `step` accepts it, because the `classic` recipe plays it.
"""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from dqn_games.games.game import BoardEncoding, Game, Player, State, Symmetry, Watcher, whole_boards
from dqn_games.games.twenty48 import encoders, slides
from dqn_games.games.twenty48.slides import EXPONENTS, TILES
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax, random_choice


class Twenty48(Game):
    name = "2048"
    players = 1
    actions = 4
    cell_values = EXPONENTS
    move_labels = ("up", "right", "down", "left")
    move_limit = None
    card_ladder = ("random", "greedy", "corner")
    plays_useless_moves = True
    max_search = 400_000  # about a tenth of a second with tuple tables

    def __init__(self, size: int = 4) -> None:
        self.shape = (size, size)
        grid = np.arange(size * size, dtype=np.uint32).reshape(self.shape)
        self._side = tuple(range(size))
        turned = [Symmetry(np.rot90(grid, k).ravel(), (np.arange(4) + k) % 4) for k in range(4)]
        flipped = [Symmetry(s.cells.reshape(self.shape)[:, ::-1].ravel(), s.actions[[0, 3, 2, 1]]) for s in turned]
        self.symmetries = turned[1:] + flipped

    def start(self, count: int, rng: Rng) -> State:
        boards = np.zeros((count, *self.shape), np.int8)
        for _ in range(2):
            slides.spawn(self._flat(boards), np.ones(count, bool), rng.random((count, 2)), self._side)
        return self.state_of(boards)

    def step(self, state: State, actions: Array, rng: Rng) -> State:
        if ((actions < 0) | (actions > 3)).any():
            raise ValueError("actions are 0 up, 1 right, 2 down and 3 left")
        boards, gains, moved = (array[:, 0] for array in self._slide(state.board, actions))
        slides.spawn(self._flat(boards), moved, rng.random((len(boards), 2)), self._side)
        return self._state(boards, gains[:, None])

    def state_of(self, boards: Array) -> State:
        return self._state(boards, np.zeros((len(boards), 1), np.float32))

    def parse(self, boards: Any) -> State:
        tiles = whole_boards(boards, self.shape)
        if not np.isin(tiles, TILES).all():
            raise ValueError(f"a cell must be 0 or a power of two from 2 to {TILES[-1]}")
        return self.state_of(np.searchsorted(TILES, tiles).astype(np.int8))

    def unparse(self, state: State) -> Array:
        return np.asarray(TILES[state.board])

    def afterstates(self, boards: Array) -> tuple[Array, Array, Array]:
        return self._slide(boards, None)

    def spawns(self, afterstates: Array) -> tuple[Array, Array, Array]:
        counts = self.spawn_counts(afterstates)
        parents = np.repeat(np.arange(len(counts)), counts)
        boards = afterstates.take(parents, axis=0)
        return parents, boards, slides.spawns(self._flat(afterstates), counts, self._flat(boards))

    def spawn_counts(self, afterstates: Array) -> Array:
        return slides.spawn_counts(self._flat(afterstates), self._side)

    def downgraded(self, state: State) -> State:
        return self.state_of(slides.downgraded(state.board))

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        return {
            "pixels": partial(encoders.pixels, self.shape),
            "pixels_drawn": partial(encoders.pixels, self.shape, in_full=True),
            "log_tiles": lambda: encoders.log_tiles,
            "neighbours": lambda: encoders.neighbours,
        }

    def shapings(self) -> Mapping[str, Callable[[State, State], Array]]:
        return {**super().shapings(), "recipe": recipe_reward, "log": log_reward}

    def baselines(self) -> Mapping[str, Callable[..., Player]]:
        return {"greedy": partial(Greedy, self), "corner": Corner}

    def card_watcher(self) -> Watcher:
        return TilesReached()

    @cached_property
    def _rows(self) -> Array:
        """This waits for the first move. Starting numba takes 0.3 seconds, and any command may make this game."""
        return slides.row_table(len(self._side))

    def _slide(self, boards: Array, actions: Array | None) -> tuple[Array, Array, Array]:
        slid, gains, moved = slides.slide(self._flat(boards), actions, self._rows, self._side)
        return slid.reshape(*gains.shape, *self.shape), gains, moved

    def _state(self, boards: Array, rewards: Array) -> State:
        legal, dead = slides.legal_moves(self._flat(boards), self._side)
        return State(boards, np.zeros(len(boards), int), legal, rewards, dead)

    def _flat(self, boards: Array) -> Array:
        return np.ascontiguousarray(boards).reshape(len(boards), len(self._side) ** 2)


def recipe_reward(before: State, after: State) -> Array:
    """Pay the merged tiles plus 1 for surviving. A useless move gets -5 instead, and a dead board -20."""
    useless = (before.board == after.board).all(axis=(1, 2))
    return np.select([after.done[:, None], useless[:, None]], [-20.0, -5.0], after.rewards + 1)


def log_reward(before: State, after: State) -> Array:
    """Pay log₂(1 + the merged tiles). Like DQN's clipping, it keeps a rare large reward from drowning the rest."""
    return np.asarray(np.log2(1 + after.rewards))


class Greedy:
    """The baseline `greedy` makes the move that merges the most points now, and breaks ties at random."""

    def __init__(self, game: Game) -> None:
        self._game = game

    def choose(self, state: State, rng: Rng) -> Array:
        _, gains, legal = self._game.afterstates(state.board)
        return random_choice(legal & (gains == gains.max(axis=1, keepdims=True)), rng)


class Corner:
    """The baseline `corner` makes the first legal move of left, down, right, up."""

    def choose(self, state: State, rng: Rng) -> Array:
        return masked_argmax(np.arange(4), state.legal)


class TilesReached:
    """This gives the card the share of games that reach each tile."""

    def moves(self, state: State, actions: Array) -> None:
        """Only the final boards count."""

    def figures(self, final_boards: Array) -> NestedDict:
        largest = TILES[final_boards.max(axis=(1, 2))]
        return {"tiles": {str(tile): float((largest >= tile).mean()) for tile in TILES[2:]}}
