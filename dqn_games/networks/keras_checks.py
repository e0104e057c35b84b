"""Tries the properties of a user's Keras model that training relies on, before a new run starts.

Training takes a model for a pure function of its weights and one board. It saves and copies the weights, and nothing
else, and it minimises the learner's loss, and nothing else. A model that needs more would not train as it is written.
"""

from typing import Any

import numpy as np

from dqn_games.networks.backends.tensorflow import Tensor, tf
from dqn_games.networks.keras_model import Built, call_in_graph, call_with, layers_of, variables_of
from dqn_games.support.errors import InputError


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


_RANDOM = "draws random numbers, which a run could not repeat"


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
