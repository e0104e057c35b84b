"""A network of the user's own: `function(input_shape, actions)`, which returns a Keras model.

The model runs on variables of our own graph, so that it trains and resumes as any network does. Training takes it for
a pure function of its weights and one board. It saves and copies the weights, and nothing else, and it minimises the
learner's loss, and nothing else. A model that needs more would not train as it is written, so it is refused.
"""

import contextlib
import math
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from dqn_games.games.game import Game
from dqn_games.networks.backends import Tensor, load_tensorflow, tf
from dqn_games.networks.graph import Model, Network, last_operations
from dqn_games.networks.neural import whole_spec
from dqn_games.networks.settings import KerasSettings
from dqn_games.networks.spec import NetworkSpec
from dqn_games.own.calls import cause_of, seeded
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError, notice

Result = TypeVar("Result")

_RANDOM = "draws random numbers, which a run could not repeat"

_seeding = threading.Lock()


class Built(NamedTuple):
    model: Any
    shape: tuple[int, ...]
    first: dict[str, Array]  # by name, the first values of the trainable variables and then of the others


class OwnNetwork:
    """This holds the user's function, and the name by which a run and the messages know it."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function
        self._checked: set[tuple[tuple[int, ...], int]] = set()

    def build(self, shape: tuple[int, ...], outputs: int, seed: int) -> Built:
        """Call the function, and refuse a model that does not give `outputs` numbers for a board."""
        load_tensorflow()

        def built() -> Built:
            model = _seeded(self.function, shape, outputs, seed)
            result = model(np.zeros((3, *shape), np.float32))
            if not tf.is_tensor(result) or tuple(result.shape) != (3, outputs):
                given = f"shape {tuple(result.shape[1:])}" if tf.is_tensor(result) else f"a {type(result).__name__}"
                raise InputError(f"must give an output of shape ({outputs},) for each board, and gives {given}")
            return Built(model, shape, _first_values(model))

        with _seeding, blaming_network(self.name, shape):
            return eagerly(built)

    def check(self, shape: tuple[int, ...], outputs: int) -> None:
        """Refuse a model that would not train as it is written. Each warning is given only once."""
        if (shape, outputs) in self._checked:
            return
        one, twin = self.build(shape, outputs, seed=0), self.build(shape, outputs, seed=1)
        with blaming_network(self.name, shape):
            warnings = eagerly(lambda: check_trainable(one, twin))
        for warning in warnings:
            notice(f"Warning: the network {self.name} {warning}.")
        self._checked.add((shape, outputs))


class KerasModel:
    """This is a Keras model that runs on variables of the current graph."""

    def __init__(self, built: Built, prefix: str) -> None:
        self.keras = built.model
        self.variables = {name: tf.Variable(value, name=prefix + name) for name, value in built.first.items()}

    def __call__(self, inputs: Tensor) -> Tensor:
        return call_in_graph(self.keras, [tf.identity(variable) for variable in self.variables.values()], inputs)


class KerasNetwork(Network):
    """This network trains as any other does, and its layers are the user's."""

    def __init__(
        self, settings: KerasSettings, own: OwnNetwork, game: Game, outputs: int, rng: Rng, threads: int = 1
    ) -> None:
        self._own = own
        super().__init__(settings, game, outputs, rng, threads)

    def _new_model(self, prefix: str) -> Model:
        seed = int(self._rng.integers(2**31))
        return KerasModel(self._own.build(self._example.shape[1:], self.width, seed), prefix)

    def _output_weights(self) -> list[Tensor]:
        """In our graph the whole model is one call. So this reads a trace of it, which takes the weights first."""
        model = cast(KerasModel, self.model)
        variables = list(model.variables.values())
        graph = _traced(model.keras, variables, self.inputs).graph
        reached = last_operations(graph.outputs[0])
        return [variable for variable, given in zip(variables, graph.inputs, strict=False) if given.op in reached]


class PlayingKerasNetwork(KerasNetwork):
    """This network only plays."""

    def __init__(self, settings: KerasSettings, own: OwnNetwork, game: Game, outputs: int) -> None:
        super().__init__(settings, own, game, outputs, np.random.default_rng(0))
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

        body = NetworkSpec(self._example.shape[1:])
        body.tensorflow(body.input, logits, self.width)
        return whole_spec(self.settings, body, self.normalizer)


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
        raise InputError(f"the network {name} fails for inputs of shape {shape}: {cause_of(error)}") from error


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
    traced = _traced(model, values, inputs)
    traced.set_external_captures([tf.constant(held.numpy()) for held in traced.captured_inputs])
    return traced(values, inputs)


def _traced(model: Any, values: list[Tensor], inputs: Tensor) -> Any:
    value_specs = [tf.TensorSpec(value.shape, value.dtype) for value in values]
    function = tf.function(lambda values, inputs: call_with(model, values, inputs), autograph=False)
    return function.get_concrete_function(value_specs, tf.TensorSpec.from_tensor(inputs))


def layers_of(model: Any) -> Iterator[Any]:
    """Inner layers come before those that hold them.

    This makes a private call, since Keras has no public way to reach the layers inside a custom layer. They must be
    checked too, and their places are in the names under which a run stores its weights.
    """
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
    with seeded(None):
        keras.utils.set_random_seed(seed)
        model = make(shape, outputs)
        if not isinstance(model, keras.Layer):
            raise InputError(f"must return a Keras model, not {type(model).__name__}")
        model(np.zeros((2, *shape), np.float32))  # a model with no Input makes its weights now
        return model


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


# The checks before a new run starts.


def check_trainable(built: Built, twin: Built) -> list[str]:
    """Raise InputError, or return warnings. `twin` is the same function's model from another seed. Call it eagerly."""
    model = built.model
    if not model.trainable_variables:
        raise InputError("has no weights to train")
    rng = np.random.default_rng(0)
    # Boards of unlike sizes show best whether one affects another.
    sizes = np.reshape([1.0, 0.5, 0.1], (3, *[1] * len(built.shape)))
    boards = tf.constant(rng.random((3, *built.shape)) * sizes, tf.float32)
    # A layer that starts at zero would hide what comes before it, so all the weights are moved a little.
    values = [tf.constant(value) for value in built.first.values()]
    for n, variable in enumerate(model.trainable_variables):
        values[n] += tf.constant(rng.normal(0, 0.02, tuple(variable.shape)), values[n].dtype)

    _check_layers(model, boards)
    _check_weights_are_its_own(model, boards)
    _check_is_pure(built, twin, values, boards)
    warnings = _check_gradients(built)
    if getattr(model, "compiled", False):
        warnings.append("was compiled, but the preset's optimizer and loss train it, not those given to `compile`")
    return warnings


def _check_layers(model: Any, boards: Tensor) -> None:
    """Run the model as Keras's `fit` would, and name the layer that does more than give an output."""
    before = [variable.value for variable in model.non_trainable_variables]
    trainable = [variable.value for variable in model.trainable_variables]
    _, after = model.stateless_call(trainable, before, boards, training=True)
    changes = zip(model.non_trainable_variables, before, after, strict=True)
    moving = {id(variable) for variable, old, new in changes if not np.array_equal(old, tf.convert_to_tensor(new))}
    if not moving:
        model(boards, training=True)  # this leaves each layer's losses in `layer.losses`
    for layer in layers_of(model):
        if obstacle := _obstacle(layer, moving):
            raise InputError(f"has a layer that cannot be supported: {type(layer).__name__} '{layer.name}' {obstacle}")


def _obstacle(layer: Any, moving: set[int]) -> str | None:
    if any(id(variable) in moving for variable in layer.weights):
        return "changes its own weights as it runs; LayerNormalization does not"
    if any(id(variable) in moving for variable in layer.variables):
        return "remembers earlier boards" if getattr(layer, "stateful", False) else _RANDOM
    if layer.losses or any(variable.constraint for variable in layer.weights):
        return "has a regularizer, a loss of its own or a constraint, which training would ignore"
    if layer.compute_dtype != "float32":
        return f"computes in {layer.compute_dtype}, not float32"
    return None


def _check_weights_are_its_own(model: Any, boards: Tensor) -> None:
    with tf.GradientTape() as tape:
        model(boards)
    own = {id(variable.value) for variable in variables_of(model)}
    if any(id(variable) not in own for variable in tape.watched_variables()):
        raise InputError(
            "uses weights that are not among its `weights`, so they would never be trained or saved; "
            "do not hide a layer or a tf.Variable inside a Lambda or a global"
        )


def _check_is_pure(built: Built, twin: Built, values: list[Tensor], boards: Tensor) -> None:
    """The output must depend on the weights and the board, and on nothing else."""
    model, count = built.model, len(built.model.trainable_variables)
    outputs = call_with(model, values, boards)
    others = [variable.value for variable in model.non_trainable_variables]
    in_training, _ = model.stateless_call(values[:count], others, boards, training=True)
    if not _close(outputs, in_training) or not _close(outputs, call_with(model, values, boards)):
        raise InputError("must give the same output for a board each time, in training and in play")
    alone = [call_with(model, values, boards[n : n + 1]) for n in range(len(boards))]
    if not _close(outputs, tf.concat(alone, axis=0)):
        raise InputError(
            "gives a board an output that depends on the other boards in its batch; do not combine values along axis 0"
        )
    shapes = [[(name, value.shape) for name, value in one.first.items()] for one in (built, twin)]
    if shapes[0] != shapes[1] or not _close(outputs, call_with(twin.model, values, boards)):
        raise InputError(
            "comes out differently each time it is made, apart from its weights, so it could not be saved; "
            "give its random constants a fixed seed, or make them weights with trainable=False"
        )


def _check_gradients(built: Built) -> list[str]:
    """Build the gradients in a graph, as training will."""
    model = built.model
    with tf.Graph().as_default():
        inputs = tf.compat.v1.placeholder(tf.float32, [None, *built.shape])
        values = [tf.compat.v1.placeholder(value.dtype, value.shape) for value in built.first.values()]
        gradients = tf.gradients(call_in_graph(model, values, inputs), values[: len(model.trainable_variables)])
    pairs = zip(model.trainable_variables, gradients, strict=True)
    stuck = [variable.path for variable, gradient in pairs if gradient is None]
    if len(stuck) == len(gradients):
        raise InputError("has no gradient from its output to any weight")
    return [f"has no gradient from its output to {', '.join(stuck[:4])}, so these will not learn"] if stuck else []


def _close(one: Tensor, other: Tensor) -> bool:
    """Equal but for rounding, which is measured against the largest output."""
    if one.shape != other.shape:
        return False
    largest = np.abs(np.nan_to_num(one, posinf=0, neginf=0)).max()
    return bool(np.allclose(one, other, rtol=0, atol=1e-4 * largest + 1e-7, equal_nan=True))
