"""Draws any board game for a pixel agent: with the game's own picture, or else as a grid of discs."""

import numpy as np
import pygame

from dqn_games.games.board import Place, board_of, grid_of
from dqn_games.games.game import Game, State
from dqn_games.games.moves import position_keys
from dqn_games.games.reduction import FRAME, SIDE, reduce_frame
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError

_REMEMBERED = 1000  # positions; a move's position is asked for several times


class Drawer:
    def __init__(self, game: Game) -> None:
        self._game = game
        self._surface = pygame.Surface((FRAME, FRAME), depth=32)
        self._known: dict[bytes, tuple[Array, State]] = {}
        self._paints = game.paint_position(self._surface, game.start(1, np.random.default_rng(0)))
        self._places: list[Place] = []
        if game.has_cells:
            self._places = board_of(game).places
        elif grid := grid_of(game):
            self._places = [divmod(cell, grid.columns) for cell in range(grid.area)]
        elif not self._paints:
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
        cell = FRAME / (1 + max(map(max, self._places)))
        for (row, column), share in zip(self._places, self._brightness(state), strict=True):
            centre = ((column + 0.5) * cell, (row + 0.5) * cell)
            pygame.draw.circle(self._surface, [round(255 * share)] * 3, centre, 0.45 * cell)

    def _brightness(self, state: State) -> Array:
        """Return a share from 0 to 1 for each cell. A board that is made of planes shows which plane marks the cell."""
        if self._game.has_cells:
            return np.asarray(state.board.ravel() / max(1, self._game.cell_values - 1))
        grid = grid_of(self._game)
        assert grid is not None
        planes = state.board.ravel()[: grid.layers * grid.area].reshape(grid.layers, grid.area)
        marked = planes.max(axis=0) > 0
        return np.asarray(marked * (1 + planes.argmax(axis=0)) / grid.layers)
