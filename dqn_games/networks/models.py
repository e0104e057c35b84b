"""The neural networks that a preset can name. Each is described once, as a spec, and then trains, plays and exports."""

import math
from typing import Annotated, Literal

from pydantic import Field

from dqn_games.games.encoders import encoder_of
from dqn_games.games.game import Game
from dqn_games.networks.neural import DescribedKind
from dqn_games.networks.spec import NetworkSpec, Node
from dqn_games.support.errors import InputError
from dqn_games.support.settings import Scale, Settings, Share, Span, Width


class Convolution(Settings):
    filters: Width
    size: Span
    stride: Span
    pool: Span


class LayersSettings(DescribedKind):
    """A plain stack of ReLU layers: convolutions, then dense ones."""

    kind: Literal["layers"]
    input_scale: Scale
    convolutions: Annotated[list[Convolution], Field(max_length=32)]
    dense: Annotated[list[Width], Field(max_length=32)]
    init: Literal["truncated_normal", "he"]
    init_stddev: Scale
    init_bias: Share
    dueling: bool
    layer_norm: bool = False

    def check(self, game: Game) -> None:
        super().check(game)
        if self.convolutions and len(self.input_shape(game)) != 3:
            raise InputError(f"network.convolutions need rows and columns, which the encoder {self.encoder} lacks here")

    def describe(self, shape: tuple[int, ...], outputs: int) -> NetworkSpec:
        net = NetworkSpec(shape) if self.init == "he" else NetworkSpec(shape, self.init_stddev, self.init_bias)
        x = net.scale(net.input, self.input_scale)
        for n, layer in enumerate(self.convolutions, 1):
            x = net.relu(net.convolve(f"conv{n}", x, layer.filters, (layer.size, layer.size), layer.stride))
            if layer.pool > 1:
                x = net.pool(x, layer.pool)
        x = net.reshape(x, math.prod(x.shape))
        for n, width in enumerate(self.dense, 1):
            add_layer = net.normalized_dense if self.layer_norm else net.dense
            x = net.relu(add_layer(f"dense{n}", x, width))
        q = net.dense("output", x, outputs, gain=0.1)
        if self.dueling:
            value = net.reshape(net.dense("value", x, self.atoms, gain=0.1), 1, self.atoms)
            net.reshape(dueling(net, value, net.reshape(q, outputs // self.atoms, self.atoms)), outputs)
        return net


def dueling(net: NetworkSpec, value: Node, advantages: Node) -> Node:
    """Q(s, a) = V(s) + A(s, a) - mean A(s, ·), for each atom (Wang et al., 2016): [1, K], [A, K] -> [A, K]."""
    return net.subtract(net.add(value, advantages), net.reshape(net.mean(advantages, 1), *value.shape))


class ColumnsSettings(DescribedKind):
    """The column network, for games whose moves are the board's columns."""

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


class GridSettings(DescribedKind):
    """The grid network: a small convolutional one, which gives the Q of each cell's moves at that cell."""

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
