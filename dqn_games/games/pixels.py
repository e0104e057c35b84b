"""Draws a board game for a pixel agent, as the recipe does: a 700x700 colour frame, made gray and resized to 60x60.

Connect Four and 2048 have an `Atlas`, which is fast. Any other game has a `Drawer`. This file loads pygame, so it is
imported only when an agent sees pixels.
"""

from collections.abc import Callable

import numpy as np
import pygame

from dqn_games.games.board import board_of
from dqn_games.games.game import Game, State
from dqn_games.games.moves import position_keys
from dqn_games.games.vision import reduce
from dqn_games.support.arrays import Array, compiled
from dqn_games.support.errors import InputError

FRAME = 700
SIDE = 60
_REMEMBERED = 1000  # positions; a move's position is asked for several times


def reduce_frame(frame: pygame.Surface) -> Array:
    """Return a frame as uint8 [60, 60], top row first."""
    rgba = np.frombuffer(pygame.image.tobytes(frame, "RGBA"), np.uint8).reshape(FRAME, FRAME, 4)
    return reduce(rgba, SIDE, "cubic")


class Atlas:
    """An atlas gives the same bytes as `drawn_in_full`, but builds each frame from cells that were reduced once.

    This works because whatever a cell shows keeps clear of the cell's edge. The 4x4 frame pixels that INTER_CUBIC
    reads for one output pixel then depend on a single cell.
    """

    def __init__(
        self, draw: Callable[[Array], pygame.Surface], area: pygame.Rect, shape: tuple[int, ...], values: int
    ) -> None:
        """`area` is the part of the frame that the board's cells, each below `values`, divide evenly."""
        self._draw = draw
        uniform_boards = np.stack([np.full(shape, value) for value in range(values)])
        self.images = self.drawn_in_full(uniform_boards)[..., 0]
        self._rows = _spans(area.top, area.height, shape[0])
        self._columns = _spans(area.left, area.width, shape[1])

    def __call__(self, boards: Array) -> Array:
        """Turn boards [B, rows, columns] into uint8 [B, 60, 60, 1]."""
        return _assemble(boards, self.images, self._rows, self._columns)[..., None]

    def drawn_in_full(self, boards: Array) -> Array:
        """Draw and reduce each whole frame. This is slow, and it defines the pixel observation."""
        return np.stack([reduce_frame(self._draw(board)) for board in boards])[..., None]

    def owners(self) -> Array:
        """Return the flat index of the cell that each pixel depends on: [60, 60]."""
        rows, columns = (np.repeat(np.arange(len(s) - 1), np.diff(s)) for s in (self._rows, self._columns))
        return np.asarray(rows[:, None] * (len(self._columns) - 1) + columns)


def _spans(start: int, length: int, cells: int) -> Array:
    """Along one axis, cell i owns the output pixels from spans[i] up to spans[i + 1]."""
    centres = (np.arange(SIDE) + 0.5) * FRAME / SIDE
    inner = np.searchsorted(centres, start + np.arange(1, cells) * length / cells)
    return np.array([0, *inner, SIDE], np.uint32)


@compiled
def _assemble(boards: Array, images: Array, rows: Array, columns: Array) -> Array:
    frames = np.empty((len(boards), SIDE, SIDE), np.uint8)
    for b in range(len(boards)):
        for row in range(boards.shape[1]):
            for column in range(boards.shape[2]):
                image = images[boards[b, row, column]]
                for y in range(rows[row], rows[row + 1]):
                    for x in range(columns[column], columns[column + 1]):
                        frames[b, y, x] = image[y, x]
    return frames


class Drawer:
    """A drawer draws any game: with the game's own picture, or else as a grid of gray discs."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._surface = pygame.Surface((FRAME, FRAME), depth=32)
        self._known: dict[bytes, tuple[Array, State]] = {}
        self._paints = game.paint_position(self._surface, game.start(1, np.random.default_rng(0)))
        self._board = board_of(game)
        if not (self._paints or self._board.places):
            raise InputError(f"{game.name} has no board of rows and columns, so it cannot be drawn for a pixel agent")

    def frames(self, state: State) -> Array:
        """Return each position as a stack of one reduced frame: uint8 [B, 1, 60, 60]."""
        frames = np.empty((len(state), 1, SIDE, SIDE), np.uint8)
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        for n, key in enumerate(position_keys(state) if len(state) else ()):
            one = state[n : n + 1]
            key += one.extra.tobytes()  # an opaque position is known by its address, so `one` is kept alive
            if key not in self._known:
                self._draw(one)
                self._known[key] = reduce_frame(self._surface), one
            frames[n] = self._known[key][0]
        return frames

    def _draw(self, state: State) -> None:
        self._surface.fill("black")
        if self._paints:
            self._game.paint_position(self._surface, state)
            return
        cell = FRAME / (1 + max(map(max, self._board.places)))
        for (row, column), share in zip(self._board.places, self._brightness(state), strict=True):
            centre = ((column + 0.5) * cell, (row + 0.5) * cell)
            pygame.draw.circle(self._surface, [round(255 * share)] * 3, centre, 0.45 * cell)

    def _brightness(self, state: State) -> Array:
        """Return a share from 0 to 1 for each cell. A board that is made of planes shows which plane marks the cell."""
        if self._game.has_cells:
            return np.asarray(state.board.ravel() / max(1, self._game.cell_values - 1))
        grid = self._board
        planes = state.board.ravel()[: grid.layers * grid.area].reshape(grid.layers, grid.area)
        marked = planes.max(axis=0) > 0
        return np.asarray(marked * (1 + planes.argmax(axis=0)) / grid.layers)
