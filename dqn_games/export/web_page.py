"""The web page: one HTML file that holds a game's rules, a back end in JavaScript, and the agent.

`page/` has what the two games share, and a folder for each.
"""

import json
import math
from collections.abc import Callable
from pathlib import Path
from string import Template
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from dqn_games.export.description import DescribedNetwork, Export, describe, describe_input, shown_name
from dqn_games.export.encoders import described_game, is_built_in
from dqn_games.export.standalone import packed, unpacked
from dqn_games.games.game import State
from dqn_games.games.twenty48 import slides
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.learners.afterstate import AfterstateQ, NeuralValue
from dqn_games.learners.settings import AfterstateSettings
from dqn_games.networks.backends import numpy_ops
from dqn_games.networks.settings import TableSettings, TuplesSettings
from dqn_games.networks.spec import NetworkSpec
from dqn_games.networks.table import stored_entries
from dqn_games.players.agent import LEVELS, Agent, search_at
from dqn_games.players.search.expectimax import MAX_DEPTH
from dqn_games.players.search.tree import PUCT
from dqn_games.runs.build import make_q_function
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError

MAX_NUMBERS = 60_000_000  # more would make a text longer than some browsers can hold
_SEARCH_AT_2048 = 15_000  # a device that cannot evaluate so many boards in a tenth of a second takes fewer
_FILES = Path(__file__).with_name("page")
_NEEDS_TENSORFLOW = "--format html cannot hold a network that needs TensorFlow; use onnx or savedmodel"


class Page(NamedTuple):
    title: str
    folder: str  # under `page/`
    scripts: tuple[str, ...]  # those of that folder that run outside the worker, in order
    about: NestedDict  # for those scripts
    agent: NestedDict  # for the worker; it may hold arrays


def web_page(agent: Agent) -> Export:
    if not is_built_in(agent.game):
        raise InputError(f"--format html is for connect4 and 2048, not {agent.game.name}; use --format python")
    page = _twenty48_page(agent) if type(agent.game) is Twenty48 else _connect_four_page(agent)
    about = {
        "name": shown_name(agent),
        "steps": agent.steps if agent.trained else 0,
        "sees_pixels": agent.config.network.sees_pixels,
        **page.about,
    }
    tree, numbers = packed(page.agent)
    own = Path(page.folder)
    html = Template(_read("shell.html")).substitute(
        title=page.title,
        style=_read("shell.css", own / "style.css"),
        game=_read(own / "game.html"),
        notes=_read(own / "notes.html"),
        worker=_read("backend.js", own / "rules.js", own / "search.js", own / "agent.js", "worker.js"),
        script=_read("shell.js", *(own / name for name in page.scripts)),
        about=json.dumps(about).replace("<", "\\u003c"),  # so that no name can end its <script>
        tree=tree,
        numbers=numbers,
    )
    return Export(html.encode(), _q_in_page(agent, unpacked(tree, numbers)), agent.values)


def _q_in_page(agent: Agent, data: NestedDict) -> Callable[[State], Array]:
    """Return the Q-function that a page's data describes.

    NumPy stands in for a browser, which may be missing. The tests hold the page's JavaScript equal to it.
    """
    game = agent.game

    def run_steps(state: State) -> Any:
        return numpy_ops.run(data["steps"], numpy_ops.OPS, data["weights"], game.unparse(state).astype(np.float32))

    if data.get("kind") == "afterstate_network":
        network: Any = SimpleNamespace(values=run_steps, neural_network=None)
        return AfterstateQ(game, NeuralValue(game, network)).values
    if "steps" in data:
        return run_steps
    stored = agent.q_functions[0].get_state()["weights"]
    if data["kind"] == "table":
        weights = _stored_table(data["tables"][0], stored["shape"])
    else:
        tables = zip(stored, data["tables"], strict=True)
        weights = {name: _stored_table(table, stored[name]["shape"]) for name, table in tables}
    function = make_q_function(agent.config, game)
    function.set_state({"weights": weights})
    return function.values


def _stored_table(in_page: NestedDict, shape: list[int]) -> NestedDict:
    """Turn one of the page's tables back into the form that a checkpoint holds."""
    bits = np.unpackbits(in_page["present"].view(np.uint8), count=math.prod(shape), bitorder="little")
    return {"present": np.packbits(bits), "values": in_page["values"], "unit": 1.0, "shape": shape}


def _read(*names: str | Path) -> str:
    return "\n".join((_FILES / name).read_text(encoding="utf-8") for name in names)


def _connect_four_page(agent: Agent) -> Page:
    spec, weights, _ = describe(agent)
    configuration = described_game(agent.game).connect_x
    about = {
        "configuration": configuration,
        "levels": {level: (epsilon, search_at(agent, level)) for level, epsilon in LEVELS.items()},
        "level": "medium",
    }
    data = {
        "configuration": configuration,
        "steps": _runnable(spec),
        "quick_steps": describe(agent, averaged=False).spec.steps,
        "weights": weights,
        "sight": _sight(agent),
        "constants": PUCT._asdict(),
    }
    return Page("Connect Four", "connect4", ("rules.js", "view.js", "words.js", "page.js"), about, data)


def _twenty48_page(agent: Agent) -> Page:
    game, learner = agent.game, agent.config.learner
    side = game.shape[0]
    about = {
        "side": side,
        "budget": _SEARCH_AT_2048,
        "counts_points": learner.reward == "score" and learner.gamma == 1,
    }
    search = {
        "discount": learner.gamma,
        "shaping": learner.reward,
        "max_depth": MAX_DEPTH,
        "late": slides.LATE,
        "smallest_gap": slides.SMALLEST_GAP,
    }
    views = [list(range(side * side)), *(symmetry.cells.tolist() for symmetry in game.symmetries)]
    data = {"side": side, "views": views, "search": search, "sight": _sight(agent), **_q_function(agent)}
    return Page("2048", "twenty48", ("rules.js", "view.js", "page.js"), about, data)


def _q_function(agent: Agent) -> NestedDict:
    """Describe a 2048 agent's Q-function as a kind in page/twenty48/agent.js."""
    settings = agent.config.network
    stored = agent.q_functions[0].get_state()
    if isinstance(settings, TuplesSettings):
        tuples = [[int(cell, 16) for cell in cells] for cells in settings.cells]
        tables = _sparse_tables(list(stored["weights"].values()))
        return {"kind": "tuples", "tuples": tuples, "tables": tables}
    if isinstance(settings, TableSettings):
        return {"kind": "table", "tables": _sparse_tables([stored["weights"]])}
    if isinstance(agent.config.learner, AfterstateSettings):
        network = agent.q_functions[0].neural_network
        if not isinstance(network, DescribedNetwork):
            raise InputError(_NEEDS_TENSORFLOW)
        net, inputs = describe_input(agent)
        net.include(network.spec, inputs, "")
        steps = _runnable(net)
        return {"kind": "afterstate_network", "steps": steps, "weights": network.weights}
    spec, weights, _ = describe(agent)
    return {"kind": "network", "steps": _runnable(spec), "weights": weights}


def _sparse_tables(stored: list[NestedDict]) -> list[NestedDict]:
    """Give each table as a bit for every entry, the lowest bit first, and the values of the entries whose bit is set.

    `packed` holds only float32, so each 32 bits are passed as one. The page reads them as bits again.
    """
    count = sum(len(table["values"]) + len(table["present"]) // 4 for table in stored)
    if count > MAX_NUMBERS:
        raise InputError(f"these tables hold {count:,} numbers, and a page holds at most {MAX_NUMBERS:,}")
    tables = []
    for table in stored:
        _, values = stored_entries(table, tuple(table["shape"]))
        bits = np.packbits(np.unpackbits(table["present"]), bitorder="little")
        whole_words = np.pad(bits, (0, -len(bits) % 4))
        tables.append({"present": whole_words.view("<f4"), "values": values})
    return tables


def _sight(agent: Agent) -> list[NestedDict] | None:
    """The page shows a network's input if that is a picture."""
    return describe_input(agent)[0].steps if agent.config.network.sees_pixels else None


def _runnable(net: NetworkSpec) -> list[NestedDict]:
    if any(step["op"] == "tensorflow" for step in net.steps):
        raise InputError(_NEEDS_TENSORFLOW)
    return net.steps
