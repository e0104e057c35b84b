"""The column network, for games whose moves are the board's columns."""

from typing import Literal

from dqn_games.games.contract import Game
from dqn_games.networks.neural import DescribedKind
from dqn_games.networks.spec import NetworkSpec
from dqn_games.support.errors import InputError
from dqn_games.support.settings import Span, Width


class ColumnsSettings(DescribedKind):
    kind: Literal["columns"]
    width: Width
    blocks: Span
    dueling: bool = True

    def check(self, game: Game) -> None:
        super().check(game)
        if self.input_shape(game)[1:-1] != (game.actions,):
            raise InputError("the column network needs an encoder with one column per action, such as 'planes'")

    def describe(self, shape: tuple[int, ...], outputs: int) -> NetworkSpec:
        """One vector per column, from the seven columns around it; blocks mix neighbours and the board's mean."""
        (rows, columns, planes), width, net = shape, self.width, NetworkSpec(shape)
        if outputs != columns * self.atoms:
            raise InputError("the column network gives one value per column, which these settings cannot use")
        x = net.reshape(net.transpose(net.input, 2, 1, 3), 1, columns, rows * planes)
        x = net.relu(net.convolve("stem", x, width, (1, 7), gain=2))
        for n in range(1, self.blocks + 1):
            board = net.dense(f"block{n}/board", net.mean(x, 1, 2), width, gain=0.7)
            near = net.convolve(f"block{n}/near", x, width, (1, 3), gain=0.7)
            mixed = net.relu(net.add(near, net.reshape(board, 1, 1, width)))
            x = net.add(x, net.convolve(f"block{n}/mix", mixed, width, (1, 1), gain=0.3))
        x = net.relu(x)
        if not self.dueling:
            net.reshape(net.dense("output", x, self.atoms, gain=0.1), outputs)
            return net
        hidden = net.relu(net.dense("hidden", net.mean(x, 1, 2), width))
        advantages = net.reshape(net.dense("output", x, self.atoms, gain=0.1), columns, self.atoms)
        value = net.reshape(net.dense("value", hidden, self.atoms, gain=0.1), 1, self.atoms)
        net.reshape(net.add(value, advantages), outputs)
        return net
