"""A game's encoders as steps of a description, so that an export can start from raw boards.

Training uses the quick encoders in `sight` and in each game's `encoders`; tests hold the two forms equal.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dqn_games.description import Description, Value
from dqn_games.games.contract import Game

DescribedEncoder = Callable[[Description, Value], Value]
"""Adds the steps from cells [rows * columns] to a network's input."""


class DescribedGame(ABC):
    connect_x: Mapping[str, int] | None = None  # Kaggle's `rows`, `columns` and `inarow`, if those give the rules

    def __init__(self, game: Game) -> None:
        self.game, self.size = game, math.prod(game.shape)

    def cells(self, net: Description, boards: Value) -> Value:
        """What `act` takes -> the state's board, flat."""
        return net.reshape(boards, self.size)

    @abstractmethod
    def seat(self, net: Description, cells: Value) -> Value:
        """[1]: who is to move."""

    @abstractmethod
    def legal(self, net: Description, cells: Value) -> Value:
        """[actions]: 1 or 0."""

    def encoders(self) -> Mapping[str, DescribedEncoder]:
        """By the names that `network.encoder` takes."""
        return {
            "cells": lambda net, cells: self.by_cell(net, cells, np.eye(self.game.cell_values)),
            "mover": self._mover,
        }

    def by_cell(self, net: Description, cells: Value, table: Any) -> Value:
        """[rows, columns, planes], from a table [cell_values, planes]."""
        return net.lookup(net.reshape(cells, *self.game.shape), table)

    def pixels(self, net: Description, cells: Value) -> Value:
        """[60, 60, 1]. Each pixel depends on one cell, so it is looked up in the image of a board full of that."""
        atlas: Any = self.game.encoders()["pixels"]()
        owners = atlas.owners()
        image_starts = net.scale(net.take(cells, owners.ravel()), owners.size)
        places = net.add(image_starts, net.constant(np.arange(owners.size)))
        return net.reshape(net.lookup(places, atlas.images.ravel()), *owners.shape, 1)

    def _mover(self, net: Description, cells: Value) -> Value:
        seat, values = self.seat(net, cells), self.game.cell_values
        if values == 3:
            planes = [net.equal(cells, net.lookup(seat, pieces)) for pieces in ([1, 2], [2, 1])]
        else:
            planes = [*(holds(net, cells, value) for value in range(1, values)), net.scale(cells, 1 / (values - 1))]
        return net.concatenate(*planes, seat, self.legal(net, cells))


def holds(net: Description, x: Value, value: int) -> Value:
    """x == value, for x [K]."""
    return net.equal(x, net.constant([value]))
