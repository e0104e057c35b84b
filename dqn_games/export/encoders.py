"""The built-in games' encoders as steps of a network spec, so that an export can start from raw boards.

Training uses the quick encoders of each game; tests hold the two forms equal.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.game import Game
from dqn_games.games.twenty48.encoders import log_tiles, neighbours
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.games.twenty48.slides import EXPONENTS, TILES
from dqn_games.networks.spec import NetworkSpec, Node
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError

DescribedEncoder = Callable[[NetworkSpec, Node], Node]
"""Adds the steps from cells [rows * columns] to a network's input."""


class DescribedGame(ABC):
    """Each method adds some steps to `net`, and returns their result."""

    connect_x: Mapping[str, int] | None = None  # Kaggle's `rows`, `columns` and `inarow`, if those give the rules

    def __init__(self, game: Game) -> None:
        self.game, self.size = game, math.prod(game.shape)

    def cells(self, net: NetworkSpec, boards: Node) -> Node:
        """Turn what `act` takes into the state's board, as one row of cells."""
        return net.reshape(boards, self.size)

    @abstractmethod
    def seat(self, net: NetworkSpec, cells: Node) -> Node:
        """Return the seat that is to move: [1]."""

    @abstractmethod
    def legal(self, net: NetworkSpec, cells: Node) -> Node:
        """Return 1 for each legal move and 0 for each other: [actions]."""

    def encoders(self) -> Mapping[str, DescribedEncoder]:
        """Return the encoders, by the names that `network.encoder` takes."""
        return {
            "cells": lambda net, cells: self.by_cell(net, cells, np.eye(self.game.cell_values)),
            "mover": self._mover,
        }

    def by_cell(self, net: NetworkSpec, cells: Node, table: Any) -> Node:
        """Look each cell up in a table [cell_values, planes], which gives [rows, columns, planes]."""
        return net.lookup(net.reshape(cells, *self.game.shape), table)

    def pixels(self, net: NetworkSpec, cells: Node) -> Node:
        """Each of the [60, 60, 1] pixels depends on one cell, so it is looked up in the image of a board of those."""
        atlas: Any = self.game.encoders()["pixels"]()
        owners = atlas.owners()
        image_starts = net.scale(net.take(cells, owners.ravel()), owners.size)
        places = net.add(image_starts, net.constant(np.arange(owners.size)))
        return net.reshape(net.lookup(places, atlas.images.ravel()), *owners.shape, 1)

    def _mover(self, net: NetworkSpec, cells: Node) -> Node:
        seat, values = self.seat(net, cells), self.game.cell_values
        if values == 3:
            planes = [net.equal(cells, net.lookup(seat, pieces)) for pieces in ([1, 2], [2, 1])]
        else:
            planes = [*(holds(net, cells, value) for value in range(1, values)), net.scale(cells, 1 / (values - 1))]
        return net.concatenate(*planes, seat, self.legal(net, cells))


def holds(net: NetworkSpec, x: Node, value: int) -> Node:
    """Return 1 where x [K] equals the value, and 0 elsewhere."""
    return net.equal(x, net.constant([value]))


class DescribedConnectFour(DescribedGame):
    def __init__(self, game: Game, lines: Array) -> None:
        super().__init__(game)
        self._columns, self._connect = game.actions, lines.shape[1]
        self._on_line = np.eye(self.size)[lines].sum(axis=1)  # [lines, cells]
        self.connect_x = {"rows": game.shape[0], "columns": game.shape[1], "inarow": self._connect}

    def seat(self, net: NetworkSpec, cells: Node) -> Node:
        discs = net.product(net.lookup(cells, [0, 1, 1]), np.ones((self.size, 1)))
        return net.lookup(discs, np.arange(self.size + 1) % 2)

    def legal(self, net: NetworkSpec, cells: Node) -> Node:
        balance = net.product(net.lookup(cells, [0, 1, -1]), self._on_line.T)
        whole = holds(net, net.multiply(balance, balance), self._connect**2)
        not_won = holds(net, net.product(whole, np.ones((len(self._on_line), 1))), 0)
        return net.multiply(holds(net, net.take(cells, np.arange(self._columns)), 0), not_won)

    def encoders(self) -> Mapping[str, DescribedEncoder]:
        return {
            **super().encoders(),
            "pixels": self.pixels,
            "pixels_drawn": self.pixels,
            "pixels_mover": lambda net, cells: self.pixels(net, self._as_first_player(net, cells)),
            "planes": lambda net, cells: self.by_cell(net, self._as_first_player(net, cells), np.eye(3)[:, 1:]),
            "threats": self._threat_planes,
        }

    def _as_first_player(self, net: NetworkSpec, cells: Node) -> Node:
        return net.lookup(net.add(cells, net.scale(self.seat(net, cells), 3)), [0, 1, 2, 0, 2, 1])

    def _threat_planes(self, net: NetworkSpec, cells: Node) -> Node:
        seat = self.seat(net, cells)
        signs = net.multiply(net.lookup(cells, [0, 1, -1]), net.lookup(seat, [1, -1]))
        empty = holds(net, signs, 0)
        on_something = holds(net, net.product(empty, np.eye(self.size, k=-self._columns)), 0)
        planes = [holds(net, signs, 1), holds(net, signs, -1), net.multiply(empty, on_something)]

        row_parity = net.constant(np.arange(self.size) // self._columns % 2)
        even = net.multiply(empty, net.equal(row_parity, seat))
        odd = net.subtract(empty, even)
        balance, counts = net.product(signs, self._on_line.T), np.arange(len(self._on_line) + 1)
        for missing, worth in ((1, counts > 0), (2, counts / 2)):
            for sign, parities in ((1, (even, odd)), (-1, (odd, even))):
                lines = net.product(holds(net, balance, sign * (self._connect - missing)), self._on_line)
                marks = net.lookup(lines, worth)
                planes += [net.multiply(marks, parity) for parity in parities]
        return net.transpose(net.reshape(net.concatenate(*planes), len(planes), *self.game.shape), 2, 3, 1)


class Described2048(DescribedGame):
    def cells(self, net: NetworkSpec, boards: Node) -> Node:
        """The state's board holds each tile's exponent."""
        one_hot = net.equal(net.reshape(boards, self.size, 1), net.constant(TILES[None]))
        return net.reshape(net.product(one_hot, np.arange(EXPONENTS)[:, None]), self.size)

    def seat(self, net: NetworkSpec, cells: Node) -> Node:
        return net.product(cells, np.zeros((self.size, 1)))

    def legal(self, net: NetworkSpec, cells: Node) -> Node:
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

    def _neighbours(self, net: NetworkSpec, cells: Node) -> Node:
        """Every pair's features are read off the encoder itself, from the top row of a 2x2 board."""
        boards = np.zeros((EXPONENTS**2, 2, 2), np.int8)
        boards[:, 0] = np.indices((EXPONENTS, EXPONENTS)).reshape(2, -1).T
        of_pair = np.split(neighbours(boards)[:, 4 * EXPONENTS :], 4, axis=1)[0]
        grid = np.arange(self.size).reshape(self.game.shape)
        lines = np.stack([grid, grid.T], axis=-1)
        ones, others = net.take(cells, lines[:, :-1].ravel()), net.take(cells, lines[:, 1:].ravel())
        parts = net.lookup(cells, np.eye(EXPONENTS)), net.lookup(net.add(net.scale(ones, EXPONENTS), others), of_pair)
        return net.concatenate(*(net.reshape(part, math.prod(part.shape)) for part in parts))


def described_game(game: Game) -> DescribedGame:
    """Return a built-in game's description. A subclass may have changed the encoders, so it is refused."""
    if type(game) is ConnectFour:
        return DescribedConnectFour(game, game.lines)
    if type(game) is Twenty48:
        return Described2048(game)
    raise InputError(f"an agent for {game.name} cannot be exported: the game is code outside dqn-games")
