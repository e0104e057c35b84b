"""The format `kaggle`, and how an agent's arrays become text for that or for a web page."""

import base64
import inspect
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.export.description import Export, describe
from dqn_games.export.encoders import described_game, is_built_in
from dqn_games.games.game import State
from dqn_games.networks.backends import numpy_ops
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError


def kaggle_submission(agent: Agent) -> Export:
    configuration = described_game(agent.game).connect_x if is_built_in(agent.game) else None
    if configuration is None:
        raise InputError(f"--format kaggle is for connect4, not {agent.game.name}; use --format python")
    spec, weights, _ = describe(agent)
    if any(step["op"] not in numpy_ops.OPS for step in spec.steps):
        raise InputError("--format kaggle cannot hold a network that needs TensorFlow; use onnx or savedmodel")
    source = python_file("kaggle_agent.py", {"configuration": configuration, "steps": spec.steps, "weights": weights})

    def q_values(state: State) -> Any:
        module: NestedDict = {"__name__": "submission"}
        exec(source, module)
        return module["q_values"](state.board)

    return Export(source.encode(), q_values, agent.values)


def python_file(template: str, data: NestedDict) -> str:
    """Return the source of a file in this folder, with `data` in its `PACKED` and our code in place of its imports."""
    back_end = inspect.getsource(numpy_ops).removeprefix(f'"""{numpy_ops.__doc__}"""').strip()
    unpacking = f"import base64\nimport json\nimport zlib\n\n\n{inspect.getsource(unpacked)}\n"
    source = Path(__file__).with_name(template).read_text(encoding="utf-8")
    source = source.replace(f"from {__name__} import unpacked", unpacking)
    source = source.replace(f"from {numpy_ops.__name__} import OPS, run", back_end)
    return source.replace('PACKED = ("", "")', f"PACKED = {packed(data)!r}")


def packed(data: NestedDict) -> tuple[str, str]:
    """Return JSON in which each array is `{start, shape, dtype}`, and the numbers of all arrays, each array's once.

    The numbers are little-endian float32, deflated, in base 64. All their first bytes come first, then all the
    second ones, and so on: signs and exponents then lie together, and shrink.
    """
    starts: dict[bytes, int] = {}

    def place(array: Array) -> NestedDict:
        numbers_so_far = sum(map(len, starts)) // 4
        start = starts.setdefault(array.astype("<f4").tobytes(), numbers_so_far)
        return {"start": start, "shape": array.shape, "dtype": array.dtype.name}

    tree = json.dumps(data, default=place, separators=(",", ":"))
    by_byte = np.frombuffer(b"".join(starts), np.uint8).reshape(-1, 4).T
    return tree, base64.b64encode(zlib.compress(by_byte.tobytes())).decode()


def unpacked(tree: str, numbers: str) -> Any:
    """Return the agent's data, from JSON that describes its arrays and the numbers in those arrays."""
    by_byte = np.frombuffer(zlib.decompress(base64.b64decode(numbers)), np.uint8).reshape(4, -1)
    floats = np.frombuffer(by_byte.T.tobytes(), "<f4")

    def with_arrays(entry: Any) -> Any:
        if "dtype" not in entry:
            return entry
        end = entry["start"] + int(np.prod(entry["shape"]))
        return floats[entry["start"] : end].reshape(entry["shape"]).astype(entry["dtype"])

    return json.loads(tree, object_hook=with_arrays)
