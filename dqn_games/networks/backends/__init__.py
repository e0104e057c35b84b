"""The libraries that run a network spec: NumPy to play, and TensorFlow to train.

TensorFlow takes seconds to load. The `tf` and `v1` here load it at their first use, so a module that imports them
costs nothing to those who never build a graph.
"""

import contextlib
import importlib
from types import ModuleType
from typing import Any, TypeAlias

from dqn_games.support.errors import silenced_stderr

Tensor: TypeAlias = Any


def load_tensorflow() -> ModuleType:
    """Import TensorFlow with our settings. Call this before Keras or a user's file can import it."""
    return importlib.import_module("dqn_games.networks.backends.tensorflow")


def load_keras() -> None:
    """Import Keras quietly, before a user's folder can hide one of the many modules that it needs."""
    load_tensorflow()
    with silenced_stderr(), contextlib.suppress(ImportError):  # the user's own import then fails, and is blamed
        importlib.import_module("keras")


class _LoadedWhenUsed:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # tools that inspect a module ask for such names
            raise AttributeError(attribute)
        return getattr(getattr(load_tensorflow(), self._name), attribute)


tf: Any = _LoadedWhenUsed("tf")
v1: Any = _LoadedWhenUsed("v1")
