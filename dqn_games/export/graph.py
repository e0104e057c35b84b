"""ONNX and SavedModel, through the TensorFlow back end."""

import contextlib
import logging
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.export.check import check_export
from dqn_games.export.whole import WholeAgent
from dqn_games.networks.backends.numpy_ops import run
from dqn_games.networks.backends.tensorflow import Tensor, tf
from dqn_games.networks.backends.tensorflow_ops import OPS
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError, import_extra
from dqn_games.support.files import check_output, rename, replace_file, write_synced

_ONNX_OPSET = 17


def write_onnx(whole: WholeAgent, path: Path) -> None:
    check_output(path, ["onnx"])
    tf2onnx, runtime = import_extra("tf2onnx", "export"), import_extra("onnxruntime", "export")
    function = _function(whole)
    with _inner_functions_inlined(), _quiet(logging.getLogger("tf2onnx")):
        model, _ = tf2onnx.convert.from_function(
            function, function.input_signature, _ONNX_OPSET, custom_op_handlers={"Erfc": (_erfc, [])}
        )
    data = model.SerializeToString()

    def load() -> Callable[[Array], Any]:
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # it would print each error as well as raise it
        session = runtime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
        return lambda boards: session.run(["q_values"], {"boards": boards})[0]

    check_export(whole.agent, "onnx", load)  # tf2onnx only logs an operation that it cannot convert
    replace_file(path, data)


def _erfc(graph: Any, node: Any, name: str, arguments: Any) -> None:
    """The activation gelu needs erfc(x), which ONNX lacks. It is 1 - erf(x)."""
    one = graph.make_const(f"{name}/one", np.ones((), np.float32))
    erf = graph.make_node("Erf", [node.input[0]])
    node.type, node.domain = "Sub", ""
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


@contextlib.contextmanager
def _inner_functions_inlined() -> Iterator[None]:
    """Keras hides a grouped or channels-first convolution in a compiled function, where tf2onnx cannot see it."""
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)


@contextlib.contextmanager
def _quiet(logger: logging.Logger) -> Iterator[None]:
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def write_saved_model(whole: WholeAgent, path: Path) -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} already exists; a SavedModel needs a new or empty folder")
    files = _saved_model_files(whole)
    path.mkdir(parents=True, exist_ok=True)
    # Windows cannot rename onto a folder, so the parts move in one by one. Without the last, it is no SavedModel.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path) as aside:
        for name, data in files.items():
            Path(aside, name).parent.mkdir(exist_ok=True)
            write_synced(Path(aside, name), data)
        for part in sorted(Path(aside).iterdir(), key=lambda part: part.name == "saved_model.pb"):
            rename(part, path / part.name)


def _saved_model_files(whole: WholeAgent) -> dict[str, bytes]:
    """Saved in TensorFlow's in-memory file system, since on Windows it mishandles non-ASCII and network paths."""
    module, folder = tf.Module(), f"ram://{uuid.uuid4().hex}"
    module.q_values = _function(whole)
    tf.saved_model.save(module, folder, signatures=module.q_values)
    files = {}
    for parent, _, names in tf.io.gfile.walk(folder):
        for name in names:
            with tf.io.gfile.GFile(source := f"{parent}/{name}", "rb") as file:
                files[source.removeprefix(f"{folder}/")] = file.read()

    def load() -> Callable[[Array], Any]:
        loaded = tf.saved_model.load(folder)
        return lambda boards: loaded.signatures["serving_default"](boards=boards)["q_values"]

    try:
        check_export(whole.agent, "savedmodel", load)
    finally:
        tf.io.gfile.rmtree(folder)
    return files


def _function(whole: WholeAgent) -> Any:
    """int32 `boards` [N, ...] -> {"q_values": float32 [N, actions]}. The weights are constants in it."""
    net = whole.spec

    def function(boards: Tensor) -> dict[str, Tensor]:
        weights = {name: tf.constant(array) for name, array in whole.weights.items()}
        return {"q_values": run(net.steps, OPS, weights, tf.cast(boards, tf.float32))}

    return tf.function(function, [tf.TensorSpec([None, *net.input.shape], tf.int32, "boards")], autograph=False)
