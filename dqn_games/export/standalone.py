"""The Kaggle submission: one text file that holds a back end and the agent. The web page packs its agent alike."""

import base64
import inspect
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.export import kaggle_agent
from dqn_games.export.check import check_export
from dqn_games.export.whole import WholeAgent
from dqn_games.networks.backends import numpy_ops
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError
from dqn_games.support.files import check_output, replace_file


def write_kaggle(whole: WholeAgent, path: Path) -> None:
    agent = _as_data(whole, "kaggle")
    check_output(path, ["py"])
    backend = inspect.getsource(numpy_ops).removeprefix(f'"""{numpy_ops.__doc__}"""').strip()
    source = inspect.getsource(kaggle_agent).replace(f"from {numpy_ops.__name__} import OPS, run", backend)
    source = source.replace('PACKED = ("", "")', f"PACKED = {packed(agent)!r}")

    def load() -> Any:
        module: NestedDict = {"__name__": "submission"}
        exec(source, module)
        return module["q_values"]

    check_export(whole.agent, "kaggle", load)
    replace_file(path, source.encode())


def _as_data(whole: WholeAgent, format_: str) -> NestedDict:
    steps = whole.spec.steps
    if whole.game.connect_x is None:
        raise InputError(f"--format {format_} is for connect4, not {whole.agent.game.name}; use onnx or savedmodel")
    if any(step["op"] not in numpy_ops.OPS for step in steps):
        raise InputError(f"--format {format_} cannot hold a network that needs TensorFlow; use onnx or savedmodel")
    return {"configuration": whole.game.connect_x, "steps": steps, "weights": whole.weights}


def packed(data: NestedDict) -> tuple[str, str]:
    """JSON in which each array is `{start, shape, dtype}`, and the numbers of them all, each array's once.

    The numbers are little-endian float32, deflated, in base 64. All their first bytes come first, then all the
    second ones, and so on: signs and exponents then lie together, and shrink.
    """
    starts: dict[bytes, int] = {}

    def place(array: Array) -> NestedDict:
        start = starts.setdefault(array.astype("<f4").tobytes(), sum(map(len, starts)) // 4)
        return {"start": start, "shape": array.shape, "dtype": array.dtype.name}

    tree = json.dumps(data, default=place, separators=(",", ":"))
    by_byte = np.frombuffer(b"".join(starts), np.uint8).reshape(-1, 4).T
    return tree, base64.b64encode(zlib.compress(by_byte.tobytes())).decode()
