"""The Kaggle submission and the web page: one text file each, holding a back end, the rules and the agent."""

import base64
import inspect
import json
import zlib
from pathlib import Path
from string import Template

import numpy as np

from dqn_games.export import kaggle_agent
from dqn_games.export.whole import WholeAgent
from dqn_games.networks.backends import numpy_ops
from dqn_games.players.levels import LEVELS, search_at
from dqn_games.search.tree import PUCT
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError
from dqn_games.support.files import check_output, replace_file


def write_kaggle(whole: WholeAgent, path: Path) -> None:
    agent = _as_data(whole, "kaggle")
    check_output(path, ["py"])
    backend = inspect.getsource(numpy_ops).removeprefix(f'"""{numpy_ops.__doc__}"""').strip()
    source = inspect.getsource(kaggle_agent).replace(f"from {numpy_ops.__name__} import OPS, run", backend)
    replace_file(path, source.replace('PACKED = ("", "")', f"PACKED = {packed(agent)!r}").encode())


def write_html(whole: WholeAgent, path: Path) -> None:
    agent, data = whole.agent, _as_data(whole, "html")
    check_output(path, ["html", "htm"])
    sight = whole.sight().steps if agent.config.network.sees_pixels else None
    tree, numbers = packed({**data, "sight": sight, "constants": PUCT._asdict()})
    about = {
        "name": Path(agent.name).name if Path(agent.name).is_absolute() else agent.name,  # the page will be passed on
        "steps": agent.steps if agent.trained else 0,
        "configuration": data["configuration"],
        "levels": {level: (epsilon, search_at(agent, level)) for level, epsilon in LEVELS.items()},
        "level": "medium",
    }
    page = Template(_page_files("page.html")).substitute(
        style=_page_files("page.css"),
        worker=_page_files("backend.js", "rules.js", "search.js", "worker.js"),
        script=_page_files("rules.js", "view.js", "page.js"),
        about=json.dumps(about).replace("<", "\\u003c"),  # so that no name can end its <script>
        tree=tree,
        numbers=numbers,
    )
    replace_file(path, page.encode())


def _page_files(*names: str) -> str:
    return "\n".join((Path(__file__).with_name("page") / name).read_text(encoding="utf-8") for name in names)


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
