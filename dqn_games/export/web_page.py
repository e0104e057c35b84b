"""The web page: one HTML file that holds a game's rules, a back end in JavaScript, and the agent.

`page/` has what the two games share, and a folder for each.
"""

import json
from collections.abc import Callable
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np

from dqn_games.export.description import DescribedNetwork, Export, describe, describe_input
from dqn_games.export.encoders import described_game
from dqn_games.export.standalone import packed, unpacked
from dqn_games.games.game import State
from dqn_games.games.twenty48 import slides
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.learners.settings import AfterstateSettings
from dqn_games.networks.backends import numpy_ops
from dqn_games.networks.settings import TableSettings, TuplesSettings
from dqn_games.networks.spec import NetworkSpec
from dqn_games.networks.table import stored_entries
from dqn_games.players.agent import LEVELS, Agent, search_at
from dqn_games.players.search.expectimax import MAX_DEPTH
from dqn_games.players.search.tree import PUCT
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError

# The kinds of step that page/backend.js can run.
OPS = {"add", "clip", "concatenate", "constant", "convolve", "dense", "equal", "layer_norm", "lookup", "mean"}
OPS |= {"multiply", "pool", "product", "relu", "reshape", "scale", "softmax", "subtract", "take", "tanh", "transpose"}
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
    expected: Callable[[State], Array]  # what the agent's `steps` must give, if it has any


def web_page(agent: Agent) -> Export:
    page = _twenty48_page(agent) if type(agent.game) is Twenty48 else _connect_four_page(agent)
    about = {
        "name": Path(agent.name).name if Path(agent.name).is_absolute() else agent.name,  # the page will be passed on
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

    def run_steps(boards: Array) -> Any:
        """NumPy stands in for a browser, which may be missing. The tests hold the page's JavaScript equal to it."""
        data = unpacked(tree, numbers)
        return numpy_ops.run(data["steps"], numpy_ops.OPS, data["weights"], boards.astype(np.float32))

    return Export(html.encode(), run_steps if "steps" in page.agent else None, page.expected)  # tables are only copied


def _read(*names: str | Path) -> str:
    return "\n".join((_FILES / name).read_text(encoding="utf-8") for name in names)


def _connect_four_page(agent: Agent) -> Page:
    spec, weights = describe(agent)  # which refuses any game that is not built in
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
    return Page("Connect Four", "connect4", ("rules.js", "view.js", "words.js", "page.js"), about, data, agent.values)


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
    q_function, expected = _q_function(agent)
    data = {"side": side, "views": views, "search": search, "sight": _sight(agent), **q_function}
    return Page("2048", "twenty48", ("rules.js", "view.js", "page.js"), about, data, expected)


def _q_function(agent: Agent) -> tuple[NestedDict, Callable[[State], Array]]:
    """Describe a 2048 agent's Q-function as a kind in page/twenty48/agent.js. Also return what that computes."""
    settings = agent.config.network
    stored = agent.q_functions[0].get_state()
    if isinstance(settings, TuplesSettings):
        tuples = [[int(cell, 16) for cell in cells] for cells in settings.cells]
        tables = _sparse_tables(list(stored["weights"].values()))
        return {"kind": "tuples", "tuples": tuples, "tables": tables}, agent.values
    if isinstance(settings, TableSettings):
        return {"kind": "table", "tables": _sparse_tables([stored["weights"]])}, agent.values
    if isinstance(agent.config.learner, AfterstateSettings):
        network = agent.q_functions[0].neural_network
        if not isinstance(network, DescribedNetwork):
            raise InputError(_NEEDS_TENSORFLOW)
        net, inputs = describe_input(agent)
        net.include(network.spec, inputs, "")
        steps = _runnable(net)
        return {"kind": "afterstate_network", "steps": steps, "weights": network.weights}, network.values
    spec, weights = describe(agent)
    return {"kind": "network", "steps": _runnable(spec), "weights": weights}, agent.values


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
    unknown = {step["op"] for step in net.steps} - OPS
    if "tensorflow" in unknown:
        raise InputError(_NEEDS_TENSORFLOW)
    if unknown:
        raise InputError(f"--format html cannot run this network's {min(unknown)} step; use onnx or savedmodel")
    return net.steps
