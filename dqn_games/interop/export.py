"""Writes an agent as a SavedModel, an ONNX file or a Kaggle submission."""

import base64
import io
import tempfile
from pathlib import Path

import numpy as np

from dqn_games.errors import InputError, RunError, import_extra
from dqn_games.files import check_output, replace_file
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.networks.columns import ColumnsSettings
from dqn_games.players.agent import Agent

_ONNX_OPSET = 17


def export(agent: Agent, format_: str, path: Path) -> None:
    network, preset = agent.config.network, agent.config.preset
    if agent.config.game.name == "custom":
        raise InputError(f"an agent for {agent.game.name} cannot be exported: the game's rules are Python code")
    if network.kind in ("table", "tuples"):
        raise InputError(
            f"preset {preset} cannot be exported: its Q-function is a lookup ({network.kind}), not a network"
        )
    {"savedmodel": _saved_model, "onnx": _onnx, "kaggle": _kaggle}[format_](agent, path)


def _saved_model(agent: Agent, path: Path) -> None:
    from dqn_games.interop.graph import as_function
    from dqn_games.networks.tensorflow import tf

    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} already exists; a SavedModel needs a new or empty folder")
    module = tf.Module()
    module.q_values = as_function(agent)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as aside:
        written = Path(aside).absolute() / "model"
        try:
            tf.saved_model.save(module, str(written), signatures=module.q_values)
        except tf.errors.OpError as error:
            raise RunError(f"cannot write {path}: {error.message}") from None
        written.replace(path)


def _onnx(agent: Agent, path: Path) -> None:
    from dqn_games.interop.graph import as_function

    check_output(path, ["onnx"])
    function = as_function(agent)
    model, _ = import_extra("tf2onnx", "export").convert.from_function(function, function.input_signature, _ONNX_OPSET)
    replace_file(path, model.SerializeToString())


def _kaggle(agent: Agent, path: Path) -> None:
    from dqn_games.networks.neural import NumpyNetwork

    check_output(path, ["py"])
    game, settings, (network, *others) = agent.game, agent.config.network, agent.q_functions
    fits = isinstance(settings, ColumnsSettings) and settings.encoder in ("planes", "threats") and not others
    if not (
        fits
        and isinstance(settings, ColumnsSettings)
        and isinstance(game, ConnectFour)
        and isinstance(network, NumpyNetwork)
    ):
        raise InputError(
            f"{game.name} preset {agent.config.preset} cannot be exported for Kaggle; "
            "that takes Connect Four's strong or long"
        )
    stored = {
        **network.weights,
        "shape": np.array(game.shape),
        "on_line": np.eye(game.shape[0] * game.shape[1], dtype=np.float32)[game.lines].sum(axis=1),
        "blocks": np.array(settings.blocks),
        "tanh": np.array(settings.output == "tanh"),
        "mirror": np.array(settings.mirror),
    }
    packed = io.BytesIO()
    np.savez_compressed(packed, allow_pickle=False, **stored)
    template = Path(__file__).with_name("kaggle_agent.py").read_bytes()
    replace_file(path, template.replace(b'PACKED = ""', b'PACKED = "' + base64.b64encode(packed.getvalue()) + b'"'))
