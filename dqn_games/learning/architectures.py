"""The two network shapes: a plain stack of layers, and the column network."""

import math

import numpy as np

from dqn_games.arrays import Array, Rng
from dqn_games.learning.settings import ColumnsSettings, LayersSettings
from dqn_games.learning.tensorflow import Tensor, tf


class Layers:
    """A set of named weights, each made on first use. Building twice with one set shares its weights."""

    def __init__(self, settings: LayersSettings | ColumnsSettings, rng: Rng, prefix: str = "") -> None:
        self.variables: dict[str, Tensor] = {}
        self._settings, self._rng, self._prefix = settings, rng, prefix

    def dense(self, name: str, x: Tensor, width: int, gain: float = 1) -> Tensor:
        weights, biases = self._pair(name, (x.shape[-1], width), gain)
        return tf.nn.bias_add(tf.matmul(x, weights), biases)

    def convolve(
        self, name: str, x: Tensor, filters: int, size: tuple[int, int], stride: int = 1, gain: float = 1
    ) -> Tensor:
        weights, biases = self._pair(name, (*size, x.shape[-1], filters), gain)
        return tf.nn.bias_add(tf.nn.conv2d(x, weights, stride, "SAME"), biases)

    def _pair(self, name: str, shape: tuple[int, ...], gain: float) -> tuple[Tensor, Tensor]:
        if f"{name}/weights" not in self.variables:
            settings = self._settings
            stddev, bias = gain * math.sqrt(2 / math.prod(shape[:-1])), 0.0  # He's initial values
            if isinstance(settings, LayersSettings) and settings.init == "truncated_normal":
                stddev, bias = settings.init_stddev, settings.init_bias
            initial = {
                "weights": stddev * _truncated_normal(shape, self._rng),
                "biases": np.full(shape[-1], bias),
            }
            for part, value in initial.items():
                key = f"{name}/{part}"
                self.variables[key] = tf.Variable(value.astype(np.float32), name=self._prefix + key)
        return self.variables[f"{name}/weights"], self.variables[f"{name}/biases"]


def q_values(inputs: Tensor, layers: Layers, settings: LayersSettings | ColumnsSettings, actions: int) -> Tensor:
    """Encoded boards [B, ...] -> Q [B, actions]."""
    return squashed(last_sums(inputs, layers, settings, actions), settings)


def last_sums(inputs: Tensor, layers: Layers, settings: LayersSettings | ColumnsSettings, actions: int) -> Tensor:
    x = tf.cast(inputs, tf.float32)
    return _stack(x, layers, settings, actions) if settings.kind == "layers" else _columns(x, layers, settings)


def squashed(sums: Tensor, settings: LayersSettings | ColumnsSettings) -> Tensor:
    return tf.tanh(sums) if settings.output == "tanh" else sums


def dueling(value: Tensor, advantages: Tensor) -> Tensor:
    """Q(s, a) = V(s) + A(s, a) - mean A(s, ·)"""
    return value + advantages - tf.reduce_mean(advantages, axis=1, keepdims=True)


def _stack(x: Tensor, layers: Layers, settings: LayersSettings, actions: int) -> Tensor:
    if settings.input_scale != 1:
        x *= settings.input_scale
    for n, layer in enumerate(settings.convolutions, 1):
        x = tf.nn.relu(layers.convolve(f"conv{n}", x, layer.filters, (layer.size, layer.size), layer.stride))
        if layer.pool > 1:
            x = tf.nn.max_pool2d(x, layer.pool, layer.pool, "SAME")
    x = tf.reshape(x, [-1, math.prod(x.shape[1:])])
    for n, width in enumerate(settings.dense, 1):
        x = tf.nn.relu(layers.dense(f"dense{n}", x, width))
    q = layers.dense("output", x, actions, gain=0.1)
    return dueling(layers.dense("value", x, 1, gain=0.1), q) if settings.dueling else q


def _columns(x: Tensor, layers: Layers, settings: ColumnsSettings) -> Tensor:
    """One vector per column, from the seven columns around it; blocks mix neighbours and the board's mean."""
    _, rows, columns, planes = x.shape
    width = settings.width
    x = tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [-1, 1, columns, rows * planes])
    x = tf.nn.relu(layers.convolve("stem", x, width, (1, 7), gain=2))
    for n in range(1, settings.blocks + 1):
        board = layers.dense(f"block{n}/board", tf.reduce_mean(x, [1, 2]), width, gain=0.7)
        near = layers.convolve(f"block{n}/near", x, width, (1, 3), gain=0.7)
        x += layers.convolve(f"block{n}/mix", tf.nn.relu(near + board[:, None, None]), width, (1, 1), gain=0.3)
    x = tf.nn.relu(x)
    hidden = tf.nn.relu(layers.dense("hidden", tf.reduce_mean(x, [1, 2]), width))
    advantages = tf.reshape(layers.dense("output", tf.reshape(x, [-1, width]), 1, gain=0.1), [-1, columns])
    return layers.dense("value", hidden, 1, gain=0.1) + advantages


def _truncated_normal(shape: tuple[int, ...], rng: Rng) -> Array:
    """As TensorFlow defines it: a draw beyond two standard deviations is drawn again."""
    values = rng.standard_normal(shape)
    while (beyond := np.abs(values) > 2).any():
        values[beyond] = rng.standard_normal(beyond.sum())
    return values
