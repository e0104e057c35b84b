"""The grid network: a small convolutional one, which gives the Q of each cell's moves at that cell."""

from typing import Literal

from dqn_games.games.contract import Game
from dqn_games.games.encoders import encoder_of
from dqn_games.networks.neural import DescribedKind
from dqn_games.networks.spec import NetworkSpec, Node
from dqn_games.support.errors import InputError
from dqn_games.support.settings import Span, Width


class GridSettings(DescribedKind):
    kind: Literal["grid"]
    width: Width
    blocks: Span

    def check(self, game: Game) -> None:
        encoder_of(game, self.encoder)
        if len(self.input_shape(game)) != 3:
            raise InputError("the grid network needs an encoder with rows and columns, such as 'grid'")
        if self.atoms > 1:
            raise InputError("the grid network cannot have network.atoms")
        if self.mirror and not game.symmetries:
            raise InputError(f"network.mirror needs symmetries, and {game.name} declares none")

    def describe(self, shape: tuple[int, ...], outputs: int) -> NetworkSpec:
        """Each block mixes a cell with its neighbours and with a summary of the whole board.

        The outputs go cell by cell. Any that are left over, such as a pass, come from the summary.
        """
        (rows, columns, _), width, net = shape, self.width, NetworkSpec(shape)
        per_cell, others = divmod(outputs, rows * columns)
        if not per_cell:
            raise InputError("the grid network gives a value for each cell, which these settings cannot use")
        x = net.relu(net.convolve("stem", net.input, width, (3, 3)))
        for n in range(1, self.blocks + 1):
            board = net.dense(f"block{n}/board", _summary(net, x), width, gain=0.3)
            near = net.convolve(f"block{n}/near", x, width, (3, 3), gain=0.7)
            mixed = net.relu(net.add(near, net.reshape(board, 1, 1, width)))
            x = net.add(x, net.dense(f"block{n}/mix", mixed, width, gain=0.5))
        x = net.relu(x)
        hidden = net.relu(net.dense("hidden", _summary(net, x), 2 * width))
        advantages = net.reshape(net.dense("output", x, per_cell, gain=0.1), outputs - others)
        if others:
            advantages = net.concatenate(advantages, net.dense("others", hidden, others, gain=0.1))
        net.add(net.dense("value", hidden, 1, gain=0.1), advantages)
        return net


def _summary(net: NetworkSpec, x: Node) -> Node:
    """The mean and the largest value of each plane: [rows, columns, planes] -> [2 · planes]."""
    largest = net.reshape(net.pool(x, max(x.shape[:2])), x.shape[-1])
    return net.concatenate(net.mean(x, 1, 2), largest)
