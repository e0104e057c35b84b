"""2048's `encoders` for export."""

import math
from collections.abc import Mapping

import numpy as np

from dqn_games.description import Description, Value
from dqn_games.games.described import DescribedEncoder, DescribedGame, holds
from dqn_games.games.twenty48.encoders import log_tiles, neighbours
from dqn_games.games.twenty48.tiles import EXPONENTS, TILES


class Described2048(DescribedGame):
    def cells(self, net: Description, boards: Value) -> Value:
        """Tiles to exponents."""
        one_hot = net.equal(net.reshape(boards, self.size, 1), net.constant(TILES[None]))
        return net.reshape(net.product(one_hot, np.arange(EXPONENTS)[:, None]), self.size)

    def seat(self, net: Description, cells: Value) -> Value:
        return net.product(cells, np.zeros((self.size, 1)))

    def legal(self, net: Description, cells: Value) -> Value:
        """A move is legal if some tile has, next to it on that side, an empty cell or one to merge with."""
        tile, ahead = np.indices((EXPONENTS, EXPONENTS)).reshape(2, -1)
        gives_way = (tile > 0) & ((ahead == 0) | ((ahead == tile) & (tile < EXPONENTS - 1)))
        grid, counts = np.arange(self.size).reshape(self.game.shape), []
        for action in range(4):
            turned = np.rot90(grid, action)  # the wall moved toward is on top
            tiles, aheads = net.take(cells, turned[1:].ravel()), net.take(cells, turned[:-1].ravel())
            moving = net.lookup(net.add(net.scale(tiles, EXPONENTS), aheads), gives_way)
            counts.append(net.product(moving, np.ones((*moving.shape, 1))))
        return holds(net, holds(net, net.concatenate(*counts), 0), 0)

    def encoders(self) -> Mapping[str, DescribedEncoder]:
        return {
            **super().encoders(),
            "pixels": self.pixels,
            "pixels_drawn": self.pixels,
            "log_tiles": lambda net, cells: self.by_cell(net, cells, log_tiles(np.arange(EXPONENTS))),
            "neighbours": self._neighbours,
        }

    def _neighbours(self, net: Description, cells: Value) -> Value:
        """Every pair's features are read off the encoder itself, from the top row of a 2x2 board."""
        boards = np.zeros((EXPONENTS**2, 2, 2), np.int8)
        boards[:, 0] = np.indices((EXPONENTS, EXPONENTS)).reshape(2, -1).T
        of_pair = np.split(neighbours(boards)[:, 4 * EXPONENTS :], 4, axis=1)[0]
        grid = np.arange(self.size).reshape(self.game.shape)
        lines = np.stack([grid, grid.T], axis=-1)
        ones, others = net.take(cells, lines[:, :-1].ravel()), net.take(cells, lines[:, 1:].ravel())
        parts = net.lookup(cells, np.eye(EXPONENTS)), net.lookup(net.add(net.scale(ones, EXPONENTS), others), of_pair)
        return net.concatenate(*(net.reshape(part, math.prod(part.shape)) for part in parts))
