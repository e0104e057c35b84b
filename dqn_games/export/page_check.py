"""Checks the agent inside a web page: unpacked from the page's text, it must give the agent's Q-values.

NumPy runs them here, since a browser may be missing. The tests hold the page's JavaScript equal to NumPy.
"""

import base64
import json
import math
import zlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from dqn_games.export.check import check_export
from dqn_games.learners.afterstate_values import AfterstateQ, NeuralValue
from dqn_games.networks.backends import numpy_ops
from dqn_games.networks.contract import QFunction
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import Array, NestedDict


def check_page(agent: Agent, tree: str, numbers: str) -> None:
    """`tree` and `numbers` are what `packed` gave."""
    check_export(agent, "html", lambda: _q_values(agent, _unpacked(tree, numbers)))


def _unpacked(tree: str, numbers: str) -> Any:
    by_byte = np.frombuffer(zlib.decompress(base64.b64decode(numbers)), np.uint8).reshape(4, -1)
    floats = np.frombuffer(by_byte.T.tobytes(), "<f4")

    def with_arrays(entry: NestedDict) -> Any:
        if "dtype" not in entry:
            return entry
        values = floats[entry["start"] :][: math.prod(entry["shape"])]
        return values.reshape(entry["shape"]).astype(entry["dtype"])

    return json.loads(tree, object_hook=with_arrays)


def _q_values(agent: Agent, data: NestedDict) -> Callable[[Array], Any]:
    """Return the function from raw boards to Q that the page's `data` describes."""
    game, kind = agent.game, data.get("kind", "network")

    def run_steps(boards: Array) -> Any:
        return numpy_ops.run(data["steps"], numpy_ops.OPS, data["weights"], boards.astype(np.float32))

    if kind == "network":
        return run_steps
    function: QFunction
    if kind == "afterstate_network":
        network = SimpleNamespace(values=lambda state: run_steps(game.unparse(state)))
        function = AfterstateQ(game, NeuralValue(game, cast(QFunction, network)))
    else:
        stored = agent.q_functions[0].get_state()["weights"]
        if kind == "table":
            weights = _table(data["tables"][0], stored["shape"])
        else:
            tables = zip(stored, data["tables"], strict=True)
            weights = {name: _table(table, stored[name]["shape"]) for name, table in tables}
        function = agent.config.learner.for_play(game, agent.config.network)
        function.set_state({"weights": weights})
    return lambda boards: function.values(game.parse(boards))


def _table(in_page: NestedDict, shape: list[int]) -> NestedDict:
    """Turn one of the page's tables back into the form that a checkpoint holds."""
    bits = np.unpackbits(in_page["present"].view(np.uint8), count=math.prod(shape), bitorder="little")
    return {"present": np.packbits(bits), "values": in_page["values"], "unit": 1.0, "shape": shape}
