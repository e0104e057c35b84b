"""Runs a user's Keras model on variables of our own graph, so that it trains and resumes as any network does."""

import contextlib
import math
import random
import re
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from rich.text import Text

from dqn_games.games.contract import Game
from dqn_games.networks.backends.tensorflow import Tensor, tf
from dqn_games.networks.graph import Network
from dqn_games.networks.neural import Model, NeuralKind
from dqn_games.networks.spec import NetworkSpec
from dqn_games.support import user_code
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError

Result = TypeVar("Result")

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
        return call_in_graph(self.keras, [tf.identity(variable) for variable in self.variables.values()], inputs)


class KerasNetwork(Network):
    """One that only plays."""

    def __init__(self, settings: NeuralKind, game: Game, outputs: int) -> None:
        super().__init__(settings, game, outputs, np.random.default_rng(0))
        with self.building():
            pass

    def logits_of(self, inputs: Tensor, model: Model) -> Tensor:
        """Each board goes through alone. In a batch, its values would be rounded differently by its place there."""
        signature = tf.TensorSpec([self.width], tf.float32)

        def one_by_one(boards: Tensor) -> Tensor:
            return tf.map_fn(lambda board: model(board[None])[0], boards, fn_output_signature=signature)

        return super().logits_of(inputs, cast(Model, one_by_one))

    @property
    def spec(self) -> NetworkSpec:
        """For exports: one step, in which the weights are constants."""
        assert isinstance(self.model, KerasModel)
        model, values = self.model.keras, list(self.session.run(list(self.model.variables.values())))

        def logits(inputs: Tensor) -> Tensor:
            return call_with(model, list(map(tf.constant, values)), inputs)

        body = NetworkSpec(self.settings.input_shape(self.encoder.game))
        body.tensorflow(body.input, logits, self.width)
        return self.settings.spec_around(body, self.normalizer)


def build(make: Callable[..., Any], name: str, shape: tuple[int, ...], outputs: int, seed: int) -> Built:
    """Call the user's function, and refuse a model that does not give `outputs` numbers for a board."""

    def built() -> Built:
        model = _seeded(make, shape, outputs, seed)
        result = model(np.zeros((3, *shape), np.float32))
        if not tf.is_tensor(result) or tuple(result.shape) != (3, outputs):
            given = f"shape {tuple(result.shape[1:])}" if tf.is_tensor(result) else f"a {type(result).__name__}"
            raise InputError(f"must give an output of shape ({outputs},) for each board, and gives {given}")
        return Built(model, shape, _first_values(model))

    with _seeding, blaming_network(name, shape):
        return eagerly(built)


def eagerly(work: Callable[[], Result]) -> Result:
    """A new thread runs eagerly, whichever graph this one is building."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


@contextlib.contextmanager
def blaming_network(name: str, shape: tuple[int, ...]) -> Iterator[None]:
    """Whatever goes wrong inside becomes one line about the user's function `name`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"the network {name} {error}") from None
    except (Exception, SystemExit) as error:
        line = user_code.blame(error) or traceback.format_exception_only(error)[0]
        cause = " ".join(Text.from_ansi(line).plain.split())[:400]  # Keras's messages have many lines, in colour
        raise InputError(f"the network {name} fails for inputs of shape {shape}: {cause}") from error


def sizes(built: Built) -> tuple[int, int]:
    """The number of weights, and roughly that of one board's activations."""
    results = [getattr(layer, "output", None) for layer in layers_of(built.model)]
    shapes = [built.shape, *(result.shape[1:] for result in results if hasattr(result, "shape"))]  # type: ignore[union-attr]
    return sum(value.size for value in built.first.values()), sum(math.prod(n or 1 for n in s) for s in shapes)


def call_with(model: Any, values: list[Tensor], inputs: Tensor) -> Tensor:
    """Return the model's output, with `values` in the place of its own variables."""
    count = len(model.trainable_variables)
    return model.stateless_call(values[:count], values[count:], tf.cast(inputs, tf.float32))[0]


def call_in_graph(model: Any, values: list[Tensor], inputs: Tensor) -> Tensor:
    """Do what `call_with` does, inside a graph that a Session runs.

    A layer may hold a constant that was made eagerly, as Normalization does. Only a traced function can take such a
    constant in, and the graph is then given a copy of it.
    """
    count = len(model.trainable_variables)
    values = [*values[:count], *map(tf.stop_gradient, values[count:])]
    value_specs, input_spec = [tf.TensorSpec.from_tensor(value) for value in values], tf.TensorSpec.from_tensor(inputs)
    function = tf.function(lambda values, inputs: call_with(model, values, inputs), autograph=False)
    traced = function.get_concrete_function(value_specs, input_spec)
    traced.set_external_captures([tf.constant(held.numpy()) for held in traced.captured_inputs])
    return traced(values, inputs)


def layers_of(model: Any) -> Iterator[Any]:
    """Inner layers come before those that hold them. Keras has no public way to reach a custom layer's."""
    for layer in model._flatten_layers(include_self=False, recursive=False):
        yield from layers_of(layer)
    if type(model).__name__ != "InputLayer":
        yield model


def variables_of(model: Any) -> list[Any]:
    return [*model.trainable_variables, *model.non_trainable_variables]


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


def _first_values(model: Any) -> dict[str, Array]:
    """Keras's own names depend on what else was built. These hold each layer's place, class and activation, so that
    a checkpoint is refused by a function that has since been changed."""
    owners: dict[int, str] = {}
    for place, layer in enumerate(layers_of(model), 1):
        activation = getattr(getattr(layer, "activation", None), "__name__", "")
        for variable in layer.variables:
            owners.setdefault(
                id(variable), re.sub(r"\W", "", f"layer{place}_{type(layer).__name__}_{activation}", flags=re.A)
            )
    # Some variables hold integers, such as the unused seed of an LSTM.
    return {f"{owners[id(v)].rstrip('_')}/{n}": np.array(v) for n, v in enumerate(variables_of(model))}
