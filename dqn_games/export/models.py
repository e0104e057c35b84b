"""The formats ONNX and SavedModel. Both run an agent's description on the TensorFlow back end.

A model gives float32 `q_values` [N, actions], with the encoder and any mirroring inside it. Its inputs are:

a board game    int32 `boards`, as `q_values` takes them. A batched game may also need the int32 `extra`, `to_move` and
                `legal` of its `State`, since a model cannot hold the rules
an environment  `boards`: float32 observations of a Box, int32 [N] of a Discrete space, and for any other space float32
                [N, size] from `gymnasium.spaces.flatten`, without its text parts
frames          uint8 `boards`: the last frames, oldest first, made small by games/vision.py. With `game.colour`, they
                are the first planes of `reduce_in_colour`, and the newest frame's two colour planes follow them
"""

import contextlib
import logging
import math
import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np

from dqn_games.export.description import Description, Export, describe
from dqn_games.games.game import State
from dqn_games.networks.backends import Tensor
from dqn_games.networks.backends.numpy_ops import run
from dqn_games.networks.backends.tensorflow import tf
from dqn_games.networks.backends.tensorflow_ops import OPS
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import Array
from dqn_games.support.errors import import_extra

_ONNX_OPSET = 17


def onnx_model(agent: Agent) -> Export:
    description = describe(agent)
    function = _tensorflow_function(description)
    tf2onnx = import_extra("tf2onnx", "export")
    runtime = import_extra("onnxruntime", "export")
    with _converting():
        model, _ = tf2onnx.convert.from_function(
            function, function.input_signature, _ONNX_OPSET, custom_op_handlers={"Erfc": (_erfc, [])}
        )
    content = model.SerializeToString()

    def q_values(state: State) -> Any:
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # it would print each error as well as raise it
        session = runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        return session.run(["q_values"], _arrays(description, state))[0]

    return Export(content, q_values, agent.values)


def _erfc(graph: Any, node: Any, name: str, arguments: Any) -> None:
    """The activation gelu needs erfc(x), which ONNX lacks. It is 1 - erf(x)."""
    one = graph.make_const(f"{name}/one", np.ones((), np.float32))
    erf = graph.make_node("Erf", [node.input[0]])
    node.type, node.domain = "Sub", ""
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


@contextlib.contextmanager
def _converting() -> Iterator[None]:
    """Inline compiled functions, in which Keras hides some convolutions from tf2onnx.

    Also silence tf2onnx. It only logs an operation that it cannot convert, and the check of the export reports that.
    """
    logger = logging.getLogger("tf2onnx")
    with contextlib.ExitStack() as undo:
        undo.callback(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
        undo.callback(logger.setLevel, logger.level)
        tf.config.run_functions_eagerly(True)
        logger.setLevel(logging.CRITICAL)
        yield


def saved_model(agent: Agent) -> Export:
    """TensorFlow saves it to memory, since on Windows it mishandles non-ASCII and network paths."""
    module = tf.Module()
    description = describe(agent)
    module.q_values = _tensorflow_function(description)
    folder = f"ram://{uuid.uuid4().hex}"
    tf.saved_model.save(module, folder, signatures=module.q_values)
    files = {}
    try:
        for parent, _, names in tf.io.gfile.walk(folder):
            for name in names:
                source = f"{parent}/{name}"
                with tf.io.gfile.GFile(source, "rb") as file:
                    files[source.removeprefix(f"{folder}/")] = file.read()
        loaded = tf.saved_model.load(folder)
    finally:
        tf.io.gfile.rmtree(folder)

    def q_values(state: State) -> Any:
        return loaded.signatures["serving_default"](**_arrays(description, state))["q_values"]

    return Export(files, q_values, agent.values)


def _arrays(description: Description, state: State) -> dict[str, Array]:
    """Return, by name, the arrays that a model takes for these positions."""
    return {name: np.asarray(one.of_state(state), one.dtype) for name, one in description.inputs.items()}


def _tensorflow_function(description: Description) -> Any:
    """Return a function from the description's inputs to {"q_values": float32 [N, actions]}, with constant weights."""

    def function(*inputs: Tensor) -> dict[str, Tensor]:
        weights = {name: tf.constant(array) for name, array in description.weights.items()}
        rows = [tf.reshape(tf.cast(one, tf.float32), [-1, math.prod(one.shape[1:])]) for one in inputs]
        joined = tf.reshape(tf.concat(rows, axis=1), [-1, *description.spec.input.shape])
        return {"q_values": run(description.spec.steps, OPS, weights, joined)}

    signature = [tf.TensorSpec([None, *one.shape], one.dtype, name) for name, one in description.inputs.items()]
    return tf.function(function, signature, autograph=False)
