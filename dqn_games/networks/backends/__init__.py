"""The libraries that run a network spec: NumPy to play, and TensorFlow to train.

TensorFlow takes seconds to load. The `tf` and `v1` here load it at their first use, so a module that imports them
costs nothing to those who never build a graph.
"""

import importlib
from typing import Any, TypeAlias

Tensor: TypeAlias = Any


class _LoadedWhenUsed:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # tools that inspect a module ask for such names
            raise AttributeError(attribute)
        backend = importlib.import_module("dqn_games.networks.backends.tensorflow")
        return getattr(getattr(backend, self._name), attribute)


tf: Any = _LoadedWhenUsed("tf")
v1: Any = _LoadedWhenUsed("v1")
