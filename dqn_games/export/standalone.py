"""The Kaggle submission and the web page: one text file each, holding a back end, the rules and the agent."""

import base64
import inspect
import json
import zlib
from pathlib import Path

import numpy as np

from dqn_games.arrays import Array, Tree
from dqn_games.errors import InputError
from dqn_games.export import kaggle_agent
from dqn_games.export.whole import WholeAgent
from dqn_games.files import check_output, replace_file
from dqn_games.networks import numpy_backend


def write_kaggle(whole: WholeAgent, path: Path) -> None:
    agent = _as_data(whole, "kaggle")
    check_output(path, ["py"])
    backend = inspect.getsource(numpy_backend).removeprefix(f'"""{numpy_backend.__doc__}"""').strip()
    source = inspect.getsource(kaggle_agent).replace(f"from {numpy_backend.__name__} import OPS, run", backend)
    tree, numbers = _packed(agent)
    replace_file(path, source.replace('PACKED = ("", "")', f"PACKED = {(tree, numbers)!r}").encode())


def _as_data(whole: WholeAgent, format_: str) -> Tree:
    steps = whole.description.steps
    if whole.game.connect_x is None:
        raise InputError(f"--format {format_} is for connect4, not {whole.agent.game.name}; use onnx or savedmodel")
    if any(step["op"] not in numpy_backend.OPS for step in steps):
        raise InputError(f"--format {format_} cannot hold a network that needs TensorFlow; use onnx or savedmodel")
    return {"configuration": whole.game.connect_x, "steps": steps, "weights": whole.weights}


def _packed(data: Tree) -> tuple[str, str]:
    """JSON in which each array is `{start, shape, dtype}`, and the numbers of them all, each array's once.

    The numbers are little-endian float32, deflated, in base 64. All their first bytes come first, then all the
    second ones, and so on: signs and exponents then lie together, and shrink.
    """
    starts: dict[bytes, int] = {}

    def place(array: Array) -> Tree:
        start = starts.setdefault(array.astype("<f4").tobytes(), sum(map(len, starts)) // 4)
        return {"start": start, "shape": array.shape, "dtype": array.dtype.name}

    tree = json.dumps(data, default=place, separators=(",", ":"))
    by_byte = np.frombuffer(b"".join(starts), np.uint8).reshape(-1, 4).T
    return tree, base64.b64encode(zlib.compress(by_byte.tobytes())).decode()
