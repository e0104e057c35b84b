"""ONNX and SavedModel, through the TensorFlow back end."""

import tempfile
import uuid
from pathlib import Path
from typing import Any

from dqn_games.export.whole import WholeAgent
from dqn_games.networks.backends.numpy_ops import run
from dqn_games.networks.backends.tensorflow import Tensor, tf
from dqn_games.networks.backends.tensorflow_ops import OPS
from dqn_games.support.errors import InputError, import_extra
from dqn_games.support.files import check_output, rename, replace_file, write_synced

_ONNX_OPSET = 17


def write_onnx(whole: WholeAgent, path: Path) -> None:
    check_output(path, ["onnx"])
    function = _function(whole)
    model, _ = import_extra("tf2onnx", "export").convert.from_function(function, function.input_signature, _ONNX_OPSET)
    replace_file(path, model.SerializeToString())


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
    tf.io.gfile.rmtree(folder)
    return files


def _function(whole: WholeAgent) -> Any:
    """int32 `boards` [N, ...] -> {"q_values": float32 [N, actions]}. The weights are constants in it."""
    net = whole.spec

    def function(boards: Tensor) -> dict[str, Tensor]:
        weights = {name: tf.constant(array) for name, array in whole.weights.items()}
        return {"q_values": run(net.steps, OPS, weights, tf.cast(boards, tf.float32))}

    return tf.function(function, [tf.TensorSpec([None, *net.input.shape], tf.int32, "boards")], autograph=False)
