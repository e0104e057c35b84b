"""What lies around a neural network's layers, and how a described network plays without TensorFlow.

Before the layers, the input may be normalised. After them, the logits become Q: through tanh and a scale, or as the
mean of a distribution.
"""

from collections.abc import Callable
from typing import Self

import numpy as np

from dqn_games.games.encoders import encoder_of
from dqn_games.games.game import Game, State
from dqn_games.networks.backends import numpy_ops
from dqn_games.networks.models import describe
from dqn_games.networks.saver import read_variables
from dqn_games.networks.settings import DescribedSettings, NeuralSettings
from dqn_games.networks.spec import NetworkSpec, dense_layers, spread_of
from dqn_games.support.arrays import Array, NestedDict

INPUT_LIMIT = 5.0  # a normalised input is clipped to this many standard deviations
_HEADROOM = 1.2  # the support reaches this far beyond the returns that were seen


class Normalizer:
    """The mean and spread of every input seen in training, and the size of the returns.

    It learns from what the game gives and never from Q, so it cannot run away together with Q. It is saved with the
    weights, which mean nothing without it.
    """

    def __init__(self, input_shape: tuple[int, ...]) -> None:
        self._input_count = 0
        self._input_mean = np.zeros(input_shape)
        self._input_squares = np.zeros(input_shape)  # the sum of squared distances from the mean
        self._return_count = 0
        self._return_squares = 0.0
        self._lowest = 0.0
        self._highest = 0.0
        self._update_inputs()

    def add_inputs(self, inputs: Array) -> None:
        """Merge a batch [B, ...] into the running mean and variance (Chan et al., 1979)."""
        if not len(inputs):
            return
        inputs = inputs.astype(np.float64)
        self._input_count += len(inputs)
        from_old_mean = inputs - self._input_mean
        self._input_mean = self._input_mean + from_old_mean.sum(axis=0) / self._input_count
        from_new_mean = inputs - self._input_mean
        self._input_squares = self._input_squares + (from_old_mean * from_new_mean).sum(axis=0)
        self._update_inputs()

    def add_returns(self, returns: Array, rewards: Array) -> None:
        """Take in each game's discounted sum of rewards so far, and its newest reward: both [N, players]."""
        self._return_count += returns.size
        self._return_squares += float(np.square(returns).sum())
        self._lowest = float(min(self._lowest, returns.min(), rewards.min()))
        self._highest = float(max(self._highest, returns.max(), rewards.max()))

    def _update_inputs(self) -> None:
        """The gain is one over an input's standard deviation. An input that has never changed keeps its own size."""
        spread = np.sqrt(np.maximum(self._input_squares, 0) / max(self._input_count, 1))
        changed = spread > 1e-7 * np.abs(self._input_mean) + 1e-30
        self.input_gain = np.asarray(1 / np.where(changed, spread, 1), np.float32)
        self.input_mean = self._input_mean.astype(np.float32)

    @property
    def has_seen_reward(self) -> bool:
        return self._return_squares > 0

    @property
    def return_scale(self) -> float:
        """The root mean square of the returns, or 1 until there has been a reward."""
        return float(np.sqrt(self._return_squares / self._return_count)) if self.has_seen_reward else 1.0

    def widened(self, support: Array) -> Array:
        """As many evenly spaced returns as in `support`, over a range that also holds every return seen."""
        low = min(float(support[0]), _HEADROOM * self._lowest)
        high = max(float(support[-1]), _HEADROOM * self._highest)
        return np.linspace(low, high, len(support), dtype=np.float32)

    def get_state(self) -> NestedDict:
        return {name.removeprefix("_"): value for name, value in vars(self).items() if name.startswith("_")}

    def set_state(self, state: NestedDict) -> None:
        for name in self.get_state():
            setattr(self, f"_{name}", state[name])
        self._update_inputs()


def input_shape(settings: NeuralSettings, game: Game) -> tuple[int, ...]:
    """Return the shape of one position, as the network sees it."""
    encoder = encoder_of(game, settings.encoder)
    return tuple(encoder.encode(encoder.example()).shape[1:])


def new_normalizer(settings: NeuralSettings, shape: tuple[int, ...]) -> Normalizer | None:
    return Normalizer(shape) if settings.normalize_inputs or settings.normalize_returns else None


def scale_of(settings: NeuralSettings, normalizer: Normalizer | None) -> float:
    """Return the factor between the logits and Q."""
    if normalizer and settings.normalize_returns:
        return settings.output_scale * normalizer.return_scale
    return settings.output_scale


def support_of(settings: NeuralSettings, normalizer: Normalizer | None) -> Array | None:
    """Return the K returns that a network tells apart, if it predicts a distribution. It has K logits an output."""
    if not isinstance(settings, DescribedSettings) or settings.atoms == 1:
        return None
    lowest, highest = settings.support
    support = np.linspace(lowest, highest, settings.atoms, dtype=np.float32)
    return normalizer.widened(support) if normalizer and settings.normalize_returns else support


def whole_spec(settings: NeuralSettings, layers: NetworkSpec, normalizer: Normalizer | None) -> NetworkSpec:
    """Return the network from the encoder's input to Q. Its `layers` go from normalised inputs to logits."""
    net = NetworkSpec(layers.input.shape)
    x = net.input
    if normalizer and settings.normalize_inputs:
        centred = net.subtract(x, net.constant(normalizer.input_mean))
        x = net.clip(net.multiply(centred, net.constant(normalizer.input_gain)), INPUT_LIMIT)
    logits = net.include(layers, x, "")
    support = support_of(settings, normalizer)
    if support is None:
        unscaled = net.tanh(logits) if settings.output == "tanh" else logits
        net.scale(unscaled, scale_of(settings, normalizer))
    else:
        outputs = logits.shape[0] // len(support)
        chances = net.softmax(net.reshape(logits, outputs, len(support)))
        net.reshape(net.product(chances, support[:, None]), outputs)
    return net


class NumpyNetwork:
    """This network only plays. It has no weights until `set_state` gives them."""

    def __init__(self, settings: DescribedSettings, game: Game, outputs: int) -> None:
        self._settings = settings
        self._layers = describe(settings, game, input_shape(settings, game), outputs)
        self.spec = spec = whole_spec(settings, self._layers, None)
        self.encoder = encoder_of(game, settings.encoder)
        self._shapes = {name: weight.shape for name, weight in spec.weights.items()}
        if settings.noise:  # the spreads of noisy layers are stored too, but they only serve training
            self._shapes |= {spread_of(name): self._shapes[name] for layer in dense_layers(spec) for name in layer}
        self.weights: dict[str, Array] = {}
        self._chunk = max(1, 2**21 // spec.activation_count)
        self._stored: NestedDict = {}

    @property
    def neural_network(self) -> Self:
        return self

    def values(self, state: State) -> Array:
        return self.outputs(self.encoder.observe(state))

    def outputs(self, seen: Array) -> Array:
        steps = self.spec.steps

        def run(chunk: Array) -> Array:
            inputs = np.asarray(self.encoder.encode(chunk), np.float32)
            return np.asarray(numpy_ops.run(steps, numpy_ops.OPS, self.weights, inputs))

        return in_chunks(run, seen, self._chunk, steps[-1]["shape"][0])

    def get_state(self) -> NestedDict:
        return {"weights": self._stored}

    def set_state(self, state: NestedDict) -> None:
        self._stored = state["weights"]
        variables = read_variables(self._stored, self._shapes)
        self.weights = {name: values for name, values in variables.items() if name in self.spec.weights}
        if normalizer := new_normalizer(self._settings, self.spec.input.shape):
            normalizer.set_state(self._stored["normalizer"])
            self.spec = whole_spec(self._settings, self._layers, normalizer)


def in_chunks(function: Callable[[Array], Array], seen: Array, size: int, outputs: int) -> Array:
    """Call `function` on `size` boards at a time, so that a large request needs little memory."""
    results = np.empty((len(seen), outputs), np.float32)
    for start in range(0, len(seen), size):
        results[start : start + size] = function(seen[start : start + size])
    return results
