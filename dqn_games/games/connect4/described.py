"""Connect Four's `encoders` for export. Loops over lines become products with the matrix of their cells."""

from collections.abc import Mapping

import numpy as np

from dqn_games.arrays import Array
from dqn_games.description import Description, Value
from dqn_games.games.contract import Game
from dqn_games.games.described import DescribedEncoder, DescribedGame, holds


class DescribedConnectFour(DescribedGame):
    def __init__(self, game: Game, lines: Array) -> None:
        super().__init__(game)
        self._columns, self._connect = game.actions, lines.shape[1]
        self._on_line = np.eye(self.size)[lines].sum(axis=1)  # [lines, cells]
        self.connect_x = {"rows": game.shape[0], "columns": game.shape[1], "inarow": self._connect}

    def seat(self, net: Description, cells: Value) -> Value:
        discs = net.product(net.lookup(cells, [0, 1, 1]), np.ones((self.size, 1)))
        return net.lookup(discs, np.arange(self.size + 1) % 2)

    def legal(self, net: Description, cells: Value) -> Value:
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

    def _as_first_player(self, net: Description, cells: Value) -> Value:
        return net.lookup(net.add(cells, net.scale(self.seat(net, cells), 3)), [0, 1, 2, 0, 2, 1])

    def _threat_planes(self, net: Description, cells: Value) -> Value:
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
