"""A plain stack of ReLU layers: convolutions, then dense ones."""

import math
from typing import Annotated, Literal

from pydantic import Field

from dqn_games.games.contract import Game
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
