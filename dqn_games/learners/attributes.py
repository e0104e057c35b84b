"""How a run saves the data that a user's learner keeps in its attributes. Nothing that is saved is ever run as code."""

import ast
import contextlib
import hashlib
import pickle
from collections import deque
from typing import Any

import numpy as np

from dqn_games.support.arrays import NestedDict

SAVABLE = "It can save numbers, NumPy arrays, and lists, deques, sets and dicts of numbers, strings and tuples"


def is_container(value: Any) -> bool:
    return isinstance(value, dict | list | set | deque | np.ndarray)


def stored(value: Any) -> NestedDict | None:
    """Return an array as it is, and any other value as its Python text. None means that it would not come back."""
    if isinstance(value, np.ndarray | np.generic):
        return {"array": np.array(value), "shape": list(value.shape)} if value.dtype.kind in "biuf" else None
    if isinstance(value, dict):
        value = dict(value)
    elif isinstance(value, deque):
        value = list(value)
    with np.printoptions(legacy="1.25"), contextlib.suppress(ValueError, SyntaxError, RecursionError):
        text = repr(value)  # these print options write NumPy's numbers as Python's
        _literal(text)
        return {"text": text}
    return None


def restored(form: NestedDict, present: Any) -> Any:
    """Return the value that `stored` was given. A container that is `present` is refilled, so it keeps its class."""
    if "array" in form:
        array = form["array"].copy()
        return array.reshape(form["shape"])[()]
    value = _literal(form["text"])
    if isinstance(present, dict | set) and isinstance(value, dict | set):
        present.clear()
        present.update(value)
        return present
    if isinstance(present, list | deque) and isinstance(value, list):
        present.clear()
        present.extend(value)
        return present
    return value


def digest(value: Any) -> bytes | None:
    """Return bytes that change when the value does. Something that holds no data, such as an open file, gives None."""
    try:
        return hashlib.sha256(pickle.dumps(value)).digest()
    except Exception:  # each class raises an error of its own choice
        return None


class _Infinities(ast.NodeTransformer):
    """Python writes `inf` and `nan`, but reads them as the names of variables."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(float(node.id)) if node.id in ("inf", "nan") else node


def _literal(text: str) -> Any:
    tree = ast.parse(text, mode="eval")
    return ast.literal_eval(_Infinities().visit(tree) if "inf" in text or "nan" in text else tree)
