"""How a network sees a state, in two stages: `observe` keeps what a replay stores, and `encode` makes the input."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from dqn_games.games.board import grid_of
from dqn_games.games.game import BoardEncoding, Game, State, Symmetry
from dqn_games.games.planes import planes_of
from dqn_games.games.statistics import first_position
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError, unknown

_MOST_KINDS = 20  # a cell with more values than this is taken for a count, not a kind of piece


class Encoder:
    """What is seen is the board itself or, where a state holds more, a row of its cells and then its `extra`."""

    def __init__(self, game: Game, encoder: BoardEncoding) -> None:
        self.game, self._encoder, self._cells = game, encoder, math.prod(game.shape)
        self.sees_frames = game.has_frames  # then `observe` gives uint8 [B, F, side, side]

    def observe(self, state: State) -> Array:
        return self._row(state) if self.game.extra_values else state.board

    def encode(self, seen: Array) -> Array:
        if not self.game.extra_values:
            return self._encoder(seen)
        return self._encoder(seen[:, : self._cells].reshape(-1, *self.game.shape), seen[:, self._cells :])

    def turned(self, seen: Array, symmetry: Symmetry) -> Array:
        """What would be seen of the position's image."""
        rows = seen.reshape(len(seen), math.prod(seen.shape[1:]))
        return np.hstack([rows[:, symmetry.cells], rows[:, self._cells :]]).reshape(seen.shape)

    def augment(self, seen: Array, targets: Array) -> None:
        """In place, share a batch's rows evenly among the symmetries. `targets` is [B, actions], or [B, 1]."""
        for n, symmetry in enumerate(self.game.symmetries):
            rows = slice(n, None, 1 + len(self.game.symmetries))
            seen[rows] = self.turned(seen[rows], symmetry)
            if targets.shape[1] > 1:
                targets[rows] = targets[rows, symmetry.actions]

    def example(self) -> Array:
        """What is seen of one new game: [1, ...]."""
        return self.observe(first_position(self.game)).copy()

    def _row(self, state: State, *more: Array) -> Array:
        extra = [state.extra] if self.game.extra_values else []
        parts = [state.board.reshape(len(state), self._cells), *extra, *more]
        fits_a_byte = not extra and self.game.cell_values <= 128
        return np.hstack(parts, dtype=np.int8 if fits_a_byte else np.int16, casting="unsafe")


class MoverEncoder(Encoder):
    """The encoder `mover`, for any game: the cells, the `extra`, the legal moves and the seat, as one vector.

    Cells of three values are taken for two seats' pieces, and given as the mover's and the other's. Nothing is lost
    where they are something else, since the seat is given too.
    """

    def __init__(self, game: Game) -> None:
        super().__init__(game, np.asarray)

    def observe(self, state: State) -> Array:
        return self._row(state, state.to_move[:, None], state.legal)

    def encode(self, seen: Array) -> Array:
        game = self.game
        cells, extra, rest = np.split(seen, np.cumsum([self._cells, len(game.extra_values)]), axis=1)
        if game.cell_values == 3:
            planes = [cells == 1 + rest[:, :1], cells == 2 - rest[:, :1]]
        elif game.cell_values > _MOST_KINDS:
            planes = [_count(cell, game.cell_values) for cell in cells.T]
        else:
            planes = [*(cells == value for value in range(1, game.cell_values)), cells / (game.cell_values - 1)]
        counts = map(_count, extra.T, game.extra_values)
        return np.hstack([*planes, *counts, rest], dtype=np.float32)

    def turned(self, seen: Array, symmetry: Symmetry) -> Array:
        image = super().turned(seen, symmetry)
        image[:, -self.game.actions :] = seen[:, -self.game.actions :][:, symmetry.actions]
        return image


class GridEncoder(MoverEncoder):
    """The encoder `grid`: planes [rows, columns, planes] from the mover's side, for a convolutional network."""

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._planes = planes_of(game)

    def observe(self, state: State) -> Array:
        if self._planes.is_whole:
            return super().observe(state)
        return np.hstack([state.board, state.to_move[:, None], state.legal], dtype=np.float16, casting="unsafe")

    def encode(self, seen: Array) -> Array:
        cells, extra, seats, legal = np.split(seen, np.cumsum([self._cells, len(self.game.extra_values), 1]), axis=1)
        return self._planes.encode(cells, extra, seats[:, 0], legal)


class DrawnEncoder(Encoder):
    """The encoder `pixels`, unless the game has its own: each position is drawn, and reduced as in the recipe."""

    def __init__(self, game: Game) -> None:
        from dqn_games.games.drawing import Drawer
        from dqn_games.games.vision import as_planes

        super().__init__(game, as_planes)
        self._drawer, self.sees_frames = Drawer(game), True

    def observe(self, state: State) -> Array:
        return self._drawer.frames(state)

    def encode(self, seen: Array) -> Array:
        return self._encoder(seen)

    def turned(self, seen: Array, symmetry: Symmetry) -> Array:
        raise InputError("a drawn board cannot be mirrored or rotated; set learner.augment = false")


def encoders_of(game: Game) -> Mapping[str, Callable[[], Encoder]]:
    """By encoder name. An opaque game has observations that only its own encoders understand."""

    def own(make: Callable[[], BoardEncoding]) -> Callable[[], Encoder]:
        return lambda: Encoder(game, make())

    general = {"cells": lambda: Encoder(game, partial(_one_hot, game)), "mover": lambda: MoverEncoder(game)}
    return {
        **(general if game.has_cells else {}),
        **({"pixels": lambda: DrawnEncoder(game)} if game.rewinds else {}),
        **({"grid": lambda: GridEncoder(game)} if grid_of(game) else {}),
        **{name: own(make) for name, make in game.encoders().items()},
    }


def encoder_of(game: Game, encoder: str) -> Encoder:
    if encoder not in (known := encoders_of(game)):
        raise unknown("network.encoder", encoder, known)
    return known[encoder]()


def _one_hot(game: Game, boards: Array, extra: Array | None = None) -> Array:
    """The encoder `cells`: float32 [B, *shape, cell_values], or with `extra`, all of it as one vector."""
    cells = np.eye(game.cell_values, dtype=np.float32)[boards]
    if extra is None:
        return np.asarray(cells)
    return np.hstack([cells.reshape(len(cells), math.prod(cells.shape[1:])), *_counters(extra, game)], dtype=np.float32)


def _counters(extra: Array, game: Game) -> list[Array]:
    """Each number as a row of "at least 1", "at least 2" and so on, so that near values look alike."""
    return [extra[:, n, None] >= np.arange(1, values) for n, values in enumerate(game.extra_values)]


def _count(numbers: Array, values: int) -> Array:
    """[B] -> [B, features]: a flag as it is; a count as its size, which generalises, and more faintly as a counter."""
    at_least = numbers[:, None] >= np.arange(1, values)
    return at_least if values <= 2 else np.column_stack([0.3 * at_least, 4 * numbers / (values - 1) - 2])
