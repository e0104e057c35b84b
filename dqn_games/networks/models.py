"""The neural networks that a preset can name. Each is described once, as a spec, and then trains, plays and exports."""

import math

import numpy as np

from dqn_games.games.game import Game
from dqn_games.networks.settings import ColumnsSettings, DescribedSettings, GridSettings, LayersSettings
from dqn_games.networks.spec import NetworkSpec, Node
from dqn_games.support.errors import InputError

_CONVOLVED_CELLS = 400  # a larger grid is convolved with a stride
_NUMBERS_OF_CELLS = 900  # about so many go from a grid's cells to the dense layers


def describe(settings: DescribedSettings, game: Game, shape: tuple[int, ...], outputs: int) -> NetworkSpec:
    """Return the steps from inputs of `shape` to the last layer, which has a logit for each output and atom.

    A network that cannot take such inputs, or give so many outputs, raises InputError.
    """
    logits = outputs * settings.atoms
    if isinstance(settings, LayersSettings):
        return _layers(settings, game, shape, logits)
    if isinstance(settings, ColumnsSettings):
        return _columns(settings, shape, logits)
    assert isinstance(settings, GridSettings)
    return _grid(settings, shape, logits)


def _layers(settings: LayersSettings, game: Game, shape: tuple[int, ...], outputs: int) -> NetworkSpec:
    """Convolutions come first, and then dense layers."""
    if settings.convolutions and len(shape) != 3:
        raise InputError(f"network.convolutions need rows and columns, which the encoder {settings.encoder} lacks here")
    net = NetworkSpec(shape) if settings.init == "he" else NetworkSpec(shape, settings.init_stddev, settings.init_bias)
    x = net.scale(net.input, settings.input_scale)
    if settings.grid_filters:
        x = _read_grid(settings, game, net, x)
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


def _read_grid(settings: LayersSettings, game: Game, net: NetworkSpec, x: Node) -> Node:
    """Turn an environment's flat observation into features: those of its grid, and then its other numbers."""
    if not game.is_environment or settings.encoder != "flat" or settings.normalize_inputs:
        raise InputError("network.grid_filters is for an environment, with the encoder flat and no normalize_inputs")
    from dqn_games.environments.grids import grid_layout  # which needs Gymnasium

    layout = grid_layout(game.observation_space)
    if layout is None:
        raise InputError(f"the observations of {game.gym_id} hold no grid for network.grid_filters; use the preset dqn")
    places, every_place = layout.places.ravel(), np.arange(x.shape[0])
    in_order = x if np.array_equal(places, every_place) else net.take(x, places)
    cells = net.reshape(in_order, *layout.places.shape)
    if layout.has_codes:  # A number may be a code or an amount, so the network gets both readings.
        width = 4 if cells.shape[2] == 1 else 8
        cells = net.concatenate(net.embed("cells", cells, width), net.signed_log(cells))
    features = _grid_features(net, cells, settings.grid_filters)
    others = np.setdiff1d(every_place, places)
    return net.concatenate(features, net.signed_log(net.take(x, others))) if len(others) else features


def _grid_features(net: NetworkSpec, cells: Node, filters: int) -> Node:
    """Return each filter's largest value anywhere, and a few numbers for each cell.

    The largest values tell the same thing wherever it happens, such as a wall ahead of the player, so it is learned
    only once. A filter also knows its row and column (Liu et al., 2018), so they can tell where a thing is.
    """
    stride = math.ceil(math.sqrt(cells.shape[0] * cells.shape[1] / _CONVOLVED_CELLS))
    x = net.convolve("near", cells, filters, (stride + 2, stride + 2), stride)
    rows, columns, _ = x.shape
    row, column = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    is_edge = np.maximum(abs(row), abs(column)) == 1
    where = net.constant(np.stack([row, column, is_edge], axis=2))
    x = net.relu(net.add(x, net.dense("where", where, filters, gain=0.2)))

    largest = net.reshape(net.pool(x, max(rows, columns)), filters)
    per_cell = min(16, _NUMBERS_OF_CELLS // (rows * columns) or 1)
    each_cell = net.relu(net.dense("cell", x, per_cell))
    return net.concatenate(largest, net.reshape(each_cell, rows * columns * per_cell))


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
