"""What the neural kinds of network share, and how a described one plays without TensorFlow."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, Self

import numpy as np
from pydantic import Field, model_validator

from dqn_games.games.encoders import encoder_of
from dqn_games.games.game import Game, State
from dqn_games.networks.backends import numpy_ops
from dqn_games.networks.backends.tensorflow_ops import DescribedModel, NoisyModel
from dqn_games.networks.contract import NetworkKind, QFunction
from dqn_games.networks.normalizer import INPUT_LIMIT, Normalizer
from dqn_games.networks.saver import read_variables
from dqn_games.networks.spec import NetworkSpec, dense_layers, spread_of
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError
from dqn_games.support.settings import Scale, Share, Whole

if TYPE_CHECKING:
    from dqn_games.networks.graph import Network

Return = Annotated[float, Field(ge=-1e9, le=1e9)]


class Model(Protocol):
    """A set of weights in the current TensorFlow graph."""

    variables: dict[str, Any]

    def __call__(self, inputs: Any) -> Any:
        """Encoded boards [B, ...] -> the last layer's output, or logits [B, outputs]."""


class NeuralKind(NetworkKind):
    """Its output is `output_scale` times the last layer's logits, or times their tanh."""

    encoder: str
    output: Literal["linear", "tanh"]
    output_scale: Scale = 1.0
    mirror: bool
    normalize_inputs: bool = False
    normalize_returns: bool = False

    @abstractmethod
    def model(self, shape: tuple[int, ...], outputs: int, rng: Rng, prefix: str) -> Model:
        """New weights for inputs of `shape`, whose variables' names start with `prefix`."""

    def check(self, game: Game) -> None:
        encoder_of(game, self.encoder)
        if self.mirror and not game.symmetries:
            raise InputError(f"network.mirror needs symmetries, which {game.name} does not offer")

    def for_training(self, game: Game, outputs: int, rng: Rng, threads: int) -> "Network":
        from dqn_games.networks.graph import Network

        return Network(self, game, outputs, rng, threads)

    def input_shape(self, game: Game) -> tuple[int, ...]:
        encoder = encoder_of(game, self.encoder)
        return tuple(encoder.encode(encoder.example()).shape[1:])

    def new_normalizer(self, input_shape: tuple[int, ...]) -> Normalizer | None:
        return Normalizer(input_shape) if self.normalize_inputs or self.normalize_returns else None

    def scale_with(self, normalizer: Normalizer | None) -> float:
        """The factor between the logits and Q."""
        return self.output_scale * (normalizer.return_scale if normalizer and self.normalize_returns else 1)

    def support_with(self, normalizer: Normalizer | None) -> Array | None:
        """`atom_values`, widened to hold the returns that were seen."""
        support = self.atom_values
        if support is not None and normalizer and self.normalize_returns:
            return normalizer.widened(support)
        return support

    def spec_around(self, body: NetworkSpec, normalizer: Normalizer | None) -> NetworkSpec:
        """The whole network, from the encoder's input to Q. Its `body` goes from normalised inputs to logits."""
        net = NetworkSpec(body.input.shape)
        x = net.input
        if normalizer and self.normalize_inputs:
            centred = net.subtract(x, net.constant(normalizer.input_mean))
            x = net.clip(net.multiply(centred, net.constant(normalizer.input_gain)), INPUT_LIMIT)
        logits = net.include(body, x, "")
        support = self.support_with(normalizer)
        if support is None:
            net.scale(net.tanh(logits) if self.output == "tanh" else logits, self.scale_with(normalizer))
        else:
            outputs = logits.shape[0] // len(support)
            chances = net.softmax(net.reshape(logits, outputs, len(support)))
            net.reshape(net.product(chances, support[:, None]), outputs)
        return net

    @property
    def averages_symmetries(self) -> bool:
        return self.mirror

    @property
    def sees_pixels(self) -> bool:
        return self.encoder.startswith("pixels")

    @property
    def atom_values(self) -> Array | None:
        """If it predicts a distribution of returns, the K that it tells apart. Its logits are then [B, outputs · K]."""
        return None

    @property
    def needs_replay_learner(self) -> bool:
        """It is distributional or noisy."""
        return False

    def device(self) -> str:
        from dqn_games.networks.backends.tensorflow import device

        return device()


class DescribedKind(NeuralKind):
    """Write `describe`, and the network trains, plays and exports."""

    atoms: Annotated[Whole, Field(ge=1, le=1001)] = 1
    support: Annotated[list[Return], Field(min_length=2, max_length=2)] = [-1.0, 1.0]  # noqa: RUF012
    noise: Share = 0.0

    @model_validator(mode="after")
    def _head_is_sound(self) -> Self:
        if np.float32(self.support[0]) >= np.float32(self.support[1]):
            raise ValueError("support is the lowest return and then a higher one, such as [-1, 1]")
        if self.atoms > 1 and self.output != "linear":
            raise ValueError('with atoms, Q lies within the support already; set network.output = "linear"')
        return self

    @property
    def atom_values(self) -> Array | None:
        return np.linspace(self.support[0], self.support[1], self.atoms, dtype=np.float32) if self.atoms > 1 else None

    @property
    def needs_replay_learner(self) -> bool:
        return self.atoms > 1 or self.noise > 0

    @abstractmethod
    def describe(self, shape: tuple[int, ...], outputs: int) -> NetworkSpec:
        """From inputs of `shape` to the last layer's logits [outputs]."""

    def spec(self, game: Game, outputs: int, normalizer: Normalizer | None = None) -> NetworkSpec:
        """From the encoder's input to the network's output."""
        return self.spec_around(self.describe(self.input_shape(game), outputs * self.atoms), normalizer)

    def model(self, shape: tuple[int, ...], outputs: int, rng: Rng, prefix: str) -> Model:
        net = self.describe(shape, outputs * self.atoms)
        return NoisyModel(net, self.noise, rng, prefix) if self.noise else DescribedModel(net, rng, prefix)

    def memory(self, game: Game, outputs: int, batch_size: int) -> dict[str, int]:
        net = self.spec(game, outputs)
        weights = sum(math.prod(weight.shape) for weight in net.weights.values())
        return {
            "the network's weights": 4
            * (20 if self.noise else 8)
            * weights,  # with gradients, Adam and a target network
            "learner.batch_size": 4 * 2 * _activations(net) * max(batch_size, 256),
        }

    def for_play(self, game: Game, outputs: int) -> QFunction:
        return NumpyNetwork(self, game, outputs)


class NumpyNetwork:
    def __init__(self, settings: DescribedKind, game: Game, outputs: int) -> None:
        self._settings, self._game, self._outputs = settings, game, outputs
        self.spec = spec = settings.spec(game, outputs)
        self.encoder = encoder_of(game, settings.encoder)
        self._shapes = {name: weight.shape for name, weight in spec.weights.items()}
        if settings.noise:  # the spreads of noisy layers are stored too, but they only serve training
            self._shapes |= {spread_of(name): self._shapes[name] for layer in dense_layers(spec) for name in layer}
        self.weights: dict[str, Array] = {}
        self._chunk = max(1, 2**21 // _activations(spec))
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
        if normalizer := self._settings.new_normalizer(self.spec.input.shape):
            normalizer.set_state(self._stored["normalizer"])
            self.spec = self._settings.spec(self._game, self._outputs, normalizer)


def in_chunks(function: Callable[[Array], Array], seen: Array, size: int, outputs: int) -> Array:
    """Bounds the memory of a large request, and never runs an empty one."""
    results = np.empty((len(seen), outputs), np.float32)
    for start in range(0, len(seen), size):
        results[start : start + size] = function(seen[start : start + size])
    return results


def _activations(net: NetworkSpec) -> int:
    return math.prod(net.input.shape) + sum(math.prod(step["shape"]) for step in net.steps)
