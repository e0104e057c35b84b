"""Runs a user's Keras model on variables of our own graph, so that it trains and resumes as any network does."""

import math
import random
import re
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from dqn_games.games.contract import Game
from dqn_games.networks.backends.tensorflow import Tensor, tf
from dqn_games.networks.graph import Network
from dqn_games.networks.neural import NeuralKind
from dqn_games.networks.spec import NetworkSpec
from dqn_games.support import user_code
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError

_seeding = threading.Lock()


class Built(NamedTuple):
    model: Any
    shape: tuple[int, ...]
    first: dict[str, Array]  # by name, the first values of the trainable variables and then of the others


class KerasModel:
    def __init__(self, built: Built, prefix: str) -> None:
        self.keras = built.model
        self.variables = {name: tf.Variable(value, name=prefix + name) for name, value in built.first.items()}

    def __call__(self, inputs: Tensor) -> Tensor:
        return _called(self.keras, [tf.identity(variable) for variable in self.variables.values()], inputs)


class KerasNetwork(Network):
    """One that only plays."""

    def __init__(self, settings: NeuralKind, game: Game, outputs: int) -> None:
        super().__init__(settings, game, outputs, np.random.default_rng(0))
        with self.building():
            pass

    @property
    def spec(self) -> NetworkSpec:
        """For exports: one step, in which the weights are constants."""
        assert isinstance(self.model, KerasModel)
        model, values = self.model.keras, list(self.session.run(list(self.model.variables.values())))
        net = NetworkSpec(self.settings.input_shape(self.encoder.game))
        net.tensorflow(
            net.input, lambda x: self.finished(_called(model, list(map(tf.constant, values)), x)), self.width
        )
        return net


def build(make: Callable[..., Any], name: str, shape: tuple[int, ...], outputs: int, seed: int) -> Built:
    """Call the user's function, and refuse a model that could not be trained exactly."""

    def built() -> Built:
        try:
            model = _seeded(make, shape, outputs, seed)
            _check(model, shape, outputs)
        except InputError as error:
            raise InputError(f"the network {name} {error}") from None
        except (Exception, SystemExit) as error:
            raise InputError(f"the network {name} fails for inputs of shape {shape}: {_cause(error)}") from error
        return Built(model, shape, _first_values(model))

    # A new thread runs eagerly, whichever graph this one is building.
    with _seeding, ThreadPoolExecutor(1) as pool:
        return pool.submit(built).result()


def sizes(built: Built) -> tuple[int, int]:
    """The number of weights, and roughly that of one board's activations."""
    results = [getattr(layer, "output", None) for layer in _layers(built.model)]
    shapes = [built.shape, *(result.shape[1:] for result in results if hasattr(result, "shape"))]  # type: ignore[union-attr]
    return sum(value.size for value in built.first.values()), sum(math.prod(n or 1 for n in s) for s in shapes)


def _called(model: Any, values: list[Tensor], inputs: Tensor) -> Tensor:
    count = len(model.trainable_variables)
    frozen = [tf.stop_gradient(value) for value in values[count:]]
    return model.stateless_call(values[:count], frozen, tf.cast(inputs, tf.float32))[0]


def _seeded(make: Callable[..., Any], shape: tuple[int, ...], outputs: int, seed: int) -> Any:
    """Keras seeds its initializers from the global generators, which are left as they were found."""
    import keras

    if keras.backend.backend() != "tensorflow":
        raise InputError(f"needs Keras on TensorFlow, not {keras.backend.backend()}; set KERAS_BACKEND=tensorflow")
    states = random.getstate(), np.random.get_state()
    try:
        keras.utils.set_random_seed(seed)
        model = make(shape, outputs)
        if not isinstance(model, keras.Layer):
            raise InputError(f"must return a Keras model, not {type(model).__name__}")
        model(np.zeros((2, *shape), np.float32))  # a model with no Input makes its weights now
        return model
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _check(model: Any, shape: tuple[int, ...], outputs: int) -> None:
    probe = tf.constant(np.random.default_rng(0).random((3, *shape), np.float32))
    result = model(probe)
    if not tf.is_tensor(result) or tuple(result.shape) != (3, outputs):
        given = f"shape {tuple(result.shape[1:])}" if tf.is_tensor(result) else f"a {type(result).__name__}"
        raise InputError(f"must give an output of shape ({outputs},) for each board, and gives {given}")
    if not model.trainable_variables:
        raise InputError("has no weights to train")
    others = [variable.value for variable in model.non_trainable_variables]
    trainable = [variable.value for variable in model.trainable_variables]
    training, after = model.stateless_call(trainable, others, probe, training=True)
    changed = zip(model.non_trainable_variables, others, after, strict=True)
    moving = {id(variable) for variable, old, new in changed if not np.array_equal(old, tf.convert_to_tensor(new))}
    for layer in _layers(model):
        if obstacle := _obstacle(layer, moving):
            raise InputError(f"has a layer that cannot be supported: {type(layer).__name__} '{layer.name}' {obstacle}")
    if not np.allclose(result, training, equal_nan=True) or not np.allclose(result, model(probe), equal_nan=True):
        raise InputError("must give the same output for a board each time, in training and in play")
    with tf.Graph().as_default():  # as training will call it
        inputs = tf.compat.v1.placeholder(tf.float32, [None, *shape])
        values = [tf.compat.v1.placeholder(v.dtype, v.shape) for v in _variables(model)]
        if all(gradient is None for gradient in tf.gradients(_called(model, values, inputs), values)):
            raise InputError("has no gradient from its output to any weight")


def _obstacle(layer: Any, moving: set[int]) -> str | None:
    if any(id(variable) in moving for variable in layer.weights):
        return "changes its own weights as it runs; LayerNormalization does not"
    if any(id(variable) in moving for variable in layer.variables):
        return "draws random numbers, which a run could not repeat"
    if layer.losses or any(variable.constraint for variable in layer.weights):
        return "has a regularizer or a constraint, which training would ignore"
    if layer.compute_dtype != "float32":
        return f"computes in {layer.compute_dtype}, not float32"
    return None


def _layers(model: Any) -> Iterator[Any]:
    """Inner layers come before those that hold them. Keras has no public way to reach a custom layer's."""
    for layer in model._flatten_layers(include_self=False, recursive=False):
        yield from _layers(layer)
    if type(model).__name__ != "InputLayer":
        yield model


def _variables(model: Any) -> list[Any]:
    return [*model.trainable_variables, *model.non_trainable_variables]


def _first_values(model: Any) -> dict[str, Array]:
    """Keras's own names depend on what else was built. These hold each layer's place, class and activation, so that
    a checkpoint is refused by a function that has since been changed."""
    owners: dict[int, str] = {}
    for place, layer in enumerate(_layers(model), 1):
        activation = getattr(getattr(layer, "activation", None), "__name__", "")
        for variable in layer.variables:
            owners.setdefault(
                id(variable), re.sub(r"\W", "", f"layer{place}_{type(layer).__name__}_{activation}", flags=re.A)
            )
    # The state of an unused random generator is a variable too, of integers.
    return {f"{owners[id(v)].rstrip('_')}/{n}": np.array(v) for n, v in enumerate(_variables(model))}


def _cause(error: BaseException) -> str:
    """Keras's messages run to many lines, with colours."""
    line = traceback.format_exception_only(error)[0]
    return " ".join(re.sub(r"\x1b\[\d+m", "", user_code.blame(error) or line).split())[:400]
