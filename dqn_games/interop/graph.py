"""An agent as one TensorFlow function from raw boards to Q, with the encoder and mirror averaging inside."""

from typing import Any

import numpy as np

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.contract import Game
from dqn_games.games.sight import sight_of
from dqn_games.games.twenty48.tiles import TILES
from dqn_games.networks.neural import NumpyNetwork
from dqn_games.networks.numpy_backend import run
from dqn_games.networks.tensorflow import Tensor, tf
from dqn_games.networks.tensorflow_backend import OPS
from dqn_games.players.agent import Agent
from dqn_games.vision.atlas import Atlas


def as_function(agent: Agent) -> Any:
    """int32 `boards` [N, ...] -> {"q_values": float32 [N, actions]}. The weights are constants in it."""
    game = agent.game
    networks = [q for q in agent.q_functions if isinstance(q, NumpyNetwork)]
    encoder = agent.config.flat()["network.encoder"]

    def function(boards: Tensor) -> dict[str, Tensor]:
        cells = tf.reshape(boards, [-1, game.shape[0] * game.shape[1]])
        if game.name == "2048":  # tiles to exponents
            cells = tf.reduce_sum(tf.cast(cells[..., None] >= TILES[1:].astype(np.int32), tf.int32), axis=-1)
        seats = []
        for network in networks:
            steps, weights = network.description.steps, {k: tf.constant(v) for k, v in network.weights.items()}
            q = run(steps, OPS, weights, _encoded(cells, game, encoder))
            symmetries = game.symmetries if agent.mirror else ()
            for symmetry in symmetries:
                image = _encoded(tf.gather(cells, symmetry.cells.astype(int), axis=1), game, encoder)
                mirrored = run(steps, OPS, weights, image)
                q += tf.gather(mirrored, np.argsort(symmetry.actions), axis=1)
            seats.append(q / (1 + len(symmetries)))
        if len(seats) == 2:
            seats[0] = (1 - _mover(cells)) * seats[0] + _mover(cells) * seats[1]
        return {"q_values": seats[0]}

    return tf.function(function, [tf.TensorSpec([None, *game.shape], tf.int32, "boards")], autograph=False)


def _encoded(cells: Tensor, game: Game, encoder: str) -> Tensor:
    if encoder in ("planes", "threats"):
        assert isinstance(game, ConnectFour)
        planes = _connect4_planes(cells, game)[: 2 if encoder == "planes" else None]
        return tf.reshape(tf.stack(planes, axis=-1), [-1, *game.shape, len(planes)])
    if encoder == "pixels_mover":
        cells += tf.cast(_mover(cells) * (_is(cells, 1) - _is(cells, 2)), tf.int32)
    encode = game.encoders()["pixels"]() if encoder.startswith("pixels") else sight_of(game, encoder).encode
    if isinstance(encode, Atlas):
        pixels = encode.owners().size
        index = tf.gather(cells, encode.owners().ravel(), axis=1) * pixels + np.arange(pixels, dtype=np.int32)
        return tf.reshape(tf.gather(encode.images.ravel().astype(np.float32), index), [-1, *encode.owners().shape, 1])
    # The other encoders look each cell up by its value.
    table = encode(np.arange(game.cell_values))
    return tf.reshape(tf.gather(table, cells), [-1, *game.shape, table.shape[1]])


def _mover(cells: Tensor) -> Tensor:
    """float [N, 1]: 0 or 1."""
    return tf.reduce_sum(_is(cells, 1) - _is(cells, 2), axis=1, keepdims=True)


def _connect4_planes(cells: Tensor, game: ConnectFour) -> list[Tensor]:
    """`encoders.threat_planes`, as products with the matrix of which cells lie on which line."""
    count, columns = cells.shape[1], game.shape[1]
    on_line = np.eye(count, dtype=np.float32)[game.lines].sum(axis=1)
    mover, empty = _mover(cells), _is(cells, 0)
    discs = [(1 - mover) * _is(cells, a) + mover * _is(cells, b) for a, b in ((1, 2), (2, 1))]
    planes = [*discs, empty * (1 - empty @ np.eye(count, k=-columns, dtype=np.float32))]
    odd = tf.abs((np.arange(count) // columns % 2).astype(np.float32) - mover)
    balance = (discs[0] - discs[1]) @ on_line.T
    for length in (3, 2):
        for sign, parities in ((1, (1 - odd, odd)), (-1, (odd, 1 - odd))):
            lines = empty * (_is(balance, sign * length) @ on_line)
            planes += [(tf.minimum(lines, 1.0) if length == 3 else lines / 2) * parity for parity in parities]
    return planes


def _is(values: Tensor, value: int) -> Tensor:
    return tf.cast(tf.equal(values, value), tf.float32)
