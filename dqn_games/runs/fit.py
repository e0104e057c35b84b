"""Refuses a config whose parts do not fit each other, its game or this machine, before any is built."""

import math

import numpy as np
import psutil

from dqn_games.errors import InputError, unknown
from dqn_games.games.contract import AfterstateGame, Game
from dqn_games.learning.settings import ColumnsSettings, LayersSettings
from dqn_games.runs.config import Config
from dqn_games.runs.parts import learner_count

MAX_TABLE_VALUES = 2**28
MAX_TUPLE_CELLS = 7  # an index is 32 bits wide

_NETWORKS_OF = {
    "replay": ("layers", "columns", "table"),
    "full_width": ("layers", "columns"),
    "afterstate": ("tuples",),
}


def check_fit(config: Config, game: Game) -> None:
    _check_learner(config, game)
    _check_network(config, game)
    needed, total = memory_needed(config, game), psutil.virtual_memory().total
    if sum(needed.values()) > total:
        raise InputError(
            f"these settings need {_size(sum(needed.values()))} of memory and this machine has {_size(total)}; "
            f"most of it is for {max(needed, key=needed.__getitem__)}"
        )
    if config.network.kind == "tuples" and max(map(len, config.network.cells)) > MAX_TUPLE_CELLS:
        raise InputError(f"network.cells: a tuple has at most {MAX_TUPLE_CELLS} cells")


def memory_needed(config: Config, game: Game) -> dict[str, int]:
    """An estimate in bytes, by the setting that governs it. Saving holds a second copy of most things."""
    network, learner, cells = config.network, config.learner, math.prod(game.shape)
    needed = {}
    if learner.kind != "afterstate":
        needed["learner.buffer_size"] = 2 * learner.buffer_size * (2 * cells + 4 * game.actions + 12)
        needed["parallel_games"] = config.parallel_games * cells * (cells + 8 * game.actions**2)
    if network.kind == "table":
        needed["the table"] = 4 * game.table_index()[0] * game.actions
    elif network.kind == "tuples":
        needed["network.cells"] = 2 * 4 * sum(16 ** len(tuple_) for tuple_ in network.cells)
    elif learner.kind != "afterstate":
        weights, activations = _network_sizes(network, game)
        needed["the network's weights"] = 4 * 8 * weights  # with gradients, Adam and a target network
        needed["learner.batch_size"] = 4 * 4 * activations * max(learner.batch_size, 256)
    return {name: learner_count(config, game) * size for name, size in needed.items()}


def _check_learner(config: Config, game: Game) -> None:
    learner, kind = config.learner, config.network.kind
    if kind not in _NETWORKS_OF[learner.kind]:
        raise InputError(f"the {learner.kind} learner needs network.kind {' or '.join(_NETWORKS_OF[learner.kind])}")
    if learner.kind == "full_width" and config.game.name != "connect4":
        raise InputError(f"the full_width learner is for connect4, not {game.name}")
    if learner.kind == "afterstate" and not isinstance(game, AfterstateGame):
        raise InputError(f"the afterstate learner needs afterstates, which {game.name} does not offer")
    if learner.kind != "replay":
        return
    if learner.reward not in game.shapings():
        raise unknown("learner.reward", learner.reward, game.shapings())
    if learner.useless_moves and config.game.name != "2048":
        raise InputError(f"learner.useless_moves is for 2048; {game.name} cannot play an illegal move")
    if kind == "table" and (learner.target_every or learner.epochs or learner.loss != "squared"):
        raise InputError("learner.target_every, learner.epochs and learner.loss are for networks, not a table")
    if kind == "table" and learner.learning_rate > 1:
        raise InputError("a table's learner.learning_rate is α, which is at most 1")


def _check_network(config: Config, game: Game) -> None:
    network = config.network
    if network.kind == "table":
        if (values := game.table_index()[0] * game.actions) > MAX_TABLE_VALUES:
            raise InputError(
                f"a {'x'.join(map(str, game.shape))} board is too large for a table: it needs {_size(4 * values)} "
                f"and the limit is {_size(4 * MAX_TABLE_VALUES)}; choose a smaller board or another preset"
            )
    elif network.kind == "tuples":
        if max(int(cell, 16) for cells in network.cells for cell in cells) >= math.prod(game.shape):
            raise InputError(f"network.cells names a cell outside the {game.shape[0]}x{game.shape[1]} board")
    else:
        if network.encoder not in game.encoders():
            raise unknown("network.encoder", network.encoder, game.encoders())
        if network.mirror and not game.symmetries:
            raise InputError(f"network.mirror needs symmetries, which {game.name} does not offer")
        shape = _input_shape(network, game)
        if network.kind == "columns" and shape[1:-1] != (game.actions,):
            raise InputError("the column network needs an encoder with one column per action, such as 'planes'")
        if network.kind == "layers" and network.convolutions and len(shape) != 3:
            raise InputError("network.convolutions need a board with rows and columns")


def _input_shape(network: LayersSettings | ColumnsSettings, game: Game) -> tuple[int, ...]:
    return tuple(game.encoders()[network.encoder]()(np.zeros((1, *game.shape), np.int8)).shape[1:])


def _network_sizes(network: LayersSettings | ColumnsSettings, game: Game) -> tuple[int, int]:
    """Roughly the number of weights, and of activations per board."""
    if network.kind == "columns":
        return (5 * network.blocks + 8) * network.width**2, 4 * network.blocks * network.width * game.actions
    shape = _input_shape(network, game)
    weights, activations = 0, math.prod(shape)
    for layer in network.convolutions:
        weights += layer.size**2 * shape[-1] * layer.filters
        activations += math.prod(math.ceil(n / layer.stride) for n in shape[:2]) * layer.filters
        shape = (*(math.ceil(n / layer.stride / layer.pool) for n in shape[:2]), layer.filters)
    widths = [math.prod(shape), *network.dense, game.actions]
    return weights + int(np.dot(widths[:-1], widths[1:])), activations + sum(widths)


def _size(count: int) -> str:
    return f"{count / 2**30:,.1f} GB" if count < 2**60 else f"about 10^{math.log10(count):.0f} bytes"
