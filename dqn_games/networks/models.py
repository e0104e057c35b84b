"""The neural networks that a preset can name. Each is described once, as a spec, and then trains, plays and exports."""

import math
from collections.abc import Callable
from typing import Any

from dqn_games.networks.settings import ColumnsSettings, DescribedSettings, GridSettings, LayersSettings
from dqn_games.networks.spec import NetworkSpec, Node
from dqn_games.support.errors import InputError


def describe(settings: DescribedSettings, shape: tuple[int, ...], outputs: int) -> NetworkSpec:
    """Return the steps from inputs of `shape` to the last layer, which has a logit for each output and atom.

    A network that cannot take such inputs, or give so many outputs, raises InputError.
    """
    models: dict[str, Callable[[Any, tuple[int, ...], int], NetworkSpec]] = {
        "layers": _layers,
        "columns": _columns,
        "grid": _grid,
    }
    return models[settings.kind](settings, shape, outputs * settings.atoms)


def _layers(settings: LayersSettings, shape: tuple[int, ...], outputs: int) -> NetworkSpec:
    """Convolutions come first, and then dense layers."""
    if settings.convolutions and len(shape) != 3:
        raise InputError(f"network.convolutions need rows and columns, which the encoder {settings.encoder} lacks here")
    net = NetworkSpec(shape) if settings.init == "he" else NetworkSpec(shape, settings.init_stddev, settings.init_bias)
    x = net.scale(net.input, settings.input_scale)
    for n, layer in enumerate(settings.convolutions, 1):
        x = net.relu(net.convolve(f"conv{n}", x, layer.filters, (layer.size, layer.size), layer.stride))
        if layer.pool > 1:
            x = net.pool(x, layer.pool)
    x = net.reshape(x, math.prod(x.shape))
    for n, width in enumerate(settings.dense, 1):
        add_layer = net.normalized_dense if settings.layer_norm else net.dense
        x = net.relu(add_layer(f"dense{n}", x, width))
    q = net.dense("output", x, outputs, gain=0.1)
    if settings.dueling:
        value = net.reshape(net.dense("value", x, settings.atoms, gain=0.1), 1, settings.atoms)
        advantages = net.reshape(q, outputs // settings.atoms, settings.atoms)
        net.reshape(dueling(net, value, advantages), outputs)
    return net


def dueling(net: NetworkSpec, value: Node, advantages: Node) -> Node:
    """Q(s, a) = V(s) + A(s, a) - mean A(s, ·), for each atom (Wang et al., 2016): [1, K], [A, K] -> [A, K]."""
    return net.subtract(net.add(value, advantages), net.reshape(net.mean(advantages, 1), *value.shape))


def _columns(settings: ColumnsSettings, shape: tuple[int, ...], outputs: int) -> NetworkSpec:
    """Each column gets a vector from the seven columns around it. Blocks mix neighbours and the board's mean."""
    if len(shape) != 3 or outputs != shape[1] * settings.atoms:
        raise InputError(
            "the column network gives one value per column, so it needs a learner that values moves, "
            "and an encoder with one column per action, such as 'planes'"
        )
    rows, columns, planes = shape
    width, net = settings.width, NetworkSpec(shape)
    x = net.reshape(net.transpose(net.input, 2, 1, 3), 1, columns, rows * planes)
    x = net.relu(net.convolve("stem", x, width, (1, 7), gain=2))
    for n in range(1, settings.blocks + 1):
        board = net.dense(f"block{n}/board", net.mean(x, 1, 2), width, gain=0.7)
        near = net.convolve(f"block{n}/near", x, width, (1, 3), gain=0.7)
        mixed = net.relu(net.add(near, net.reshape(board, 1, 1, width)))
        x = net.add(x, net.convolve(f"block{n}/mix", mixed, width, (1, 1), gain=0.3))
    x = net.relu(x)
    if not settings.dueling:
        net.reshape(net.dense("output", x, settings.atoms, gain=0.1), outputs)
        return net
    hidden = net.relu(net.dense("hidden", net.mean(x, 1, 2), width))
    advantages = net.reshape(net.dense("output", x, settings.atoms, gain=0.1), columns, settings.atoms)
    value = net.reshape(net.dense("value", hidden, settings.atoms, gain=0.1), 1, settings.atoms)
    net.reshape(net.add(value, advantages), outputs)
    return net


def _grid(settings: GridSettings, shape: tuple[int, ...], outputs: int) -> NetworkSpec:
    """Each block mixes a cell with its neighbours and with a summary of the whole board.

    The outputs go cell by cell. Any that are left over, such as a pass, come from the summary.
    """
    if len(shape) != 3:
        raise InputError("the grid network needs an encoder with rows and columns, such as 'grid'")
    if settings.atoms > 1:
        raise InputError("the grid network cannot have network.atoms")
    rows, columns, _ = shape
    width, net = settings.width, NetworkSpec(shape)
    per_cell, others = divmod(outputs, rows * columns)
    if not per_cell:
        raise InputError("the grid network gives a value for each cell, which these settings cannot use")
    x = net.relu(net.convolve("stem", net.input, width, (3, 3)))
    for n in range(1, settings.blocks + 1):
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
