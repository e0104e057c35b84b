"""Runs a network spec as TensorFlow operations, on variables of the current graph."""

import math
from collections.abc import Callable

import numpy as np

from dqn_games.networks.backends import Tensor, tf, v1
from dqn_games.networks.backends.numpy_ops import run
from dqn_games.networks.spec import NetworkSpec, Weight, dense_layers, spread_of
from dqn_games.support.arrays import Array, Rng

NOISE = "noise"
"""The graph's collection of placeholders for standard normal numbers. Unfed, they are zero.

The state of `tf.random` is not saved, so the noise comes from NumPy.
"""


class DescribedModel:
    """One set of a spec's weights. Calling it twice shares them."""

    def __init__(self, spec: NetworkSpec, rng: Rng, prefix: str) -> None:
        self._steps = spec.steps
        self.variables = {
            name: tf.Variable(_initial(weight, rng), name=prefix + name) for name, weight in spec.weights.items()
        }

    def __call__(self, inputs: Tensor) -> Tensor:
        return run(self._steps, OPS, self.variables, tf.cast(inputs, tf.float32))


class NoisyModel:
    """Noisy dense layers (Fortunato et al., 2018): w = mean + spread · ε, both learned. Play uses the mean."""

    def __init__(self, spec: NetworkSpec, noise: float, rng: Rng, prefix: str) -> None:
        """Every spread starts at `noise` / √inputs."""
        self._steps = spec.steps
        self.variables = DescribedModel(spec, rng, prefix).variables
        layers = {names: spec.weights[names[0]].shape for names in dense_layers(spec)}
        sizes = [size for shape in layers.values() for size in shape]
        normal = v1.placeholder_with_default(np.zeros(sum(sizes), np.float32), [sum(sizes)])
        v1.add_to_collection(NOISE, normal)
        # Factorised noise: a number per input and one per output, rather than one per weight.
        factors = iter(tf.split(tf.sign(normal) * tf.sqrt(tf.abs(normal)), sizes))
        self._weights = dict(self.variables)
        for (weights, biases), (inputs, _) in layers.items():
            before, after = next(factors), next(factors)
            for name, epsilon in ((weights, before[:, None] * after), (biases, after)):
                first = np.full(epsilon.shape, noise / math.sqrt(inputs), np.float32)
                self.variables[spread_of(name)] = sigma = tf.Variable(first, name=prefix + spread_of(name))
                self._weights[name] = self.variables[name] + sigma * epsilon

    def __call__(self, inputs: Tensor) -> Tensor:
        return run(self._steps, OPS, self._weights, tf.cast(inputs, tf.float32))


def _initial(weight: Weight, rng: Rng) -> Array:
    """A truncated normal as TensorFlow defines it: a draw beyond two standard deviations is drawn again."""
    values = rng.standard_normal(weight.shape) if weight.stddev else np.zeros(weight.shape)
    while (beyond := np.abs(values) > 2).any():
        values[beyond] = rng.standard_normal(beyond.sum())
    return np.asarray(weight.mean + weight.stddev * values, np.float32)


def _dense(x: Tensor, weights: Tensor, biases: Tensor) -> Tensor:
    if len(x.shape) == 2:
        return tf.nn.bias_add(tf.matmul(x, weights), biases)
    return tf.reshape(_dense(tf.reshape(x, [-1, x.shape[-1]]), weights, biases), [-1, *x.shape[1:-1], biases.shape[0]])


def _layer_norm(x: Tensor, gains: Tensor, biases: Tensor, epsilon: float) -> Tensor:
    centred = x - tf.reduce_mean(x, axis=-1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), axis=-1, keepdims=True)
    return tf.nn.bias_add(centred * tf.math.rsqrt(variance + epsilon) * gains, biases)


def _embed(x: Tensor, table: Tensor) -> Tensor:
    planes, codes, width = table.shape
    is_learned = np.arange(codes)[:, None] > 0
    all_rows = tf.reshape(table * is_learned.astype(np.float32), [planes * codes, width])
    first_rows = codes * np.arange(planes, dtype=np.int64)
    rows = tf.cast(tf.floor(x + 0.5), tf.int64) % codes
    vectors = tf.gather(all_rows, first_rows + rows)
    return tf.add_n(tf.unstack(vectors, axis=-2))


OPS: dict[str, Callable[..., Tensor]] = {
    "dense": _dense,
    "convolve": lambda x, weights, biases, stride: tf.nn.bias_add(tf.nn.conv2d(x, weights, stride, "SAME"), biases),
    "pool": lambda x, size: tf.nn.max_pool2d(x, size, size, "SAME"),
    "layer_norm": _layer_norm,
    "embed": _embed,
    "signed_log": lambda x: tf.sign(x) * tf.math.log(1 + tf.abs(x)),
    "clip": lambda x, limit: tf.clip_by_value(x, -limit, limit),
    "relu": lambda x: tf.nn.relu(x),
    "tanh": lambda x: tf.tanh(x),
    "softmax": lambda x: tf.nn.softmax(x),
    "scale": lambda x, factor: x * factor,
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "equal": lambda a, b: tf.cast(tf.equal(a, b), tf.float32),
    "mean": lambda x, axes: tf.reduce_mean(x, axes),
    "transpose": lambda x, axes: tf.transpose(x, axes),
    "reshape": lambda x, shape: tf.reshape(x, [-1, *shape]),
    "concatenate": lambda *parts: tf.concat(parts, axis=-1),
    "constant": lambda values: tf.constant(values[None]),
    "product": lambda x, matrix: _dense(x, tf.constant(matrix), tf.zeros(matrix.shape[1])),
    "take": lambda x, indices: tf.gather(x, indices, axis=len(x.shape) - 1),
    "lookup": lambda x, table: tf.gather(table, tf.cast(x, tf.int32)),
    "tensorflow": lambda x, function: function(x),
}
