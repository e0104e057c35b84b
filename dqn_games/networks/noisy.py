"""Noisy dense layers (Fortunato et al., 2018): w = mean + spread · ε, both learned. Play uses the mean."""

import math

import numpy as np

from dqn_games.networks.backends.numpy_ops import run
from dqn_games.networks.backends.tensorflow import Tensor, tf, v1
from dqn_games.networks.backends.tensorflow_ops import OPS, DescribedModel
from dqn_games.networks.neural import dense_layers, spread_of
from dqn_games.networks.spec import NetworkSpec
from dqn_games.support.arrays import Rng

NOISE = "noise"
"""The graph's collection of placeholders for standard normal numbers. Unfed, they are zero.

The state of `tf.random` is not saved, so the noise comes from NumPy.
"""


class NoisyModel:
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
