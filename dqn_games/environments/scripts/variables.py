"""Reads expressions such as `player.score` over the variables of a script that is running."""

import ast
import functools
import math
import numbers
import sys
from collections import ChainMap
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from dqn_games.own.calls import is_library_file
from dqn_games.support.errors import InputError

Scopes = list[dict[str, Any]]
"""The locals and globals of the script's functions that are running, from the innermost outwards."""

_ALLOWED = (
    *(ast.Expression, ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.Tuple, ast.List, ast.Load),
    *(ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.operator, ast.boolop, ast.unaryop, ast.cmpop),
)
_DEEPEST = 2  # attributes of attributes, in a list of variables


class UnreadableError(Exception):
    """An expression has no value in this frame."""


def parsed(text: str, what: str) -> ast.Expression:
    """Check an expression. A run stores it, and opening a run must not run code, so it may only read."""
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"{what} `{text[:80]}` is not a Python expression, such as `score` or `lives == 0`") from None
    for node in ast.walk(tree):
        reaches_into_python = isinstance(node, ast.Attribute) and node.attr.startswith("__")
        if reaches_into_python or not isinstance(node, _ALLOWED):
            raise InputError(
                f"{what} `{text[:80]}` may only read and compare variables, as in `player.lives == 0`, without calls"
            )
    return tree


def is_own_file(name: str) -> bool:
    """Say whether a file of code is part of the running script. The script may itself have been installed by pip."""
    script = str(sys.modules["__main__"].__file__)
    is_installed_with_it = is_library_file(script) and Path(name).is_relative_to(Path(script).parent)
    return is_installed_with_it or not (is_library_file(name) or name.startswith("<"))


def scopes_of(frames: Iterable[FrameType], script_globals: dict[str, Any]) -> Scopes:
    """Give the frames from the innermost outwards. Those of libraries are left out."""
    own = [frame for frame in frames if is_own_file(frame.f_code.co_filename)]
    return [scope for frame in own for scope in (frame.f_locals, frame.f_globals)] + [script_globals]


def number_in(text: str, scopes: Scopes) -> float:
    value = _value_in(text, scopes)
    if isinstance(value, str) or not hasattr(value, "__float__") or getattr(value, "size", 1) != 1:
        raise UnreadableError(f"it is a {type(value).__name__}, and not a number")
    if not math.isfinite(value):
        raise UnreadableError(f"it is {value}, and not a finite number")
    return float(value)


def truth_in(text: str, scopes: Scopes) -> bool:
    return bool(_value_in(f"not not ({text}\n)", scopes))


def _value_in(text: str, scopes: Scopes) -> Any:
    """An inner function's `self` may not be the one that is meant, so each outer function gets a try too."""
    problems = []
    for innermost in range(0, len(scopes), 2):
        try:
            return eval(_compiled(text), {"__builtins__": {}}, ChainMap(*scopes[innermost:]))
        except Exception as error:
            problems.append(str(error) if isinstance(error, NameError) else f"{type(error).__name__}: {error}")
    raise UnreadableError(problems[0])


@functools.cache
def _compiled(text: str) -> CodeType:
    return compile(text.strip(), "<expression>", "eval")


def listed(scopes: Scopes) -> dict[str, object]:
    """Return the script's numbers, flags and short texts, each by the expression that reads it."""
    return dict(_plain_values(dict(ChainMap(*scopes)), "", _DEEPEST, set()))


def _plain_values(members: dict[str, Any], prefix: str, depth: int, met: set[int]) -> Iterator[tuple[str, object]]:
    """An object that has several names is listed under the first. `met` has the ids of those so far."""
    for name, value in members.items():
        if not name.isidentifier() or name.startswith("_"):
            continue
        if isinstance(value, bool | str):
            yield prefix + name, value if isinstance(value, bool) else str.__str__(value)[:40]
        elif isinstance(value, numbers.Real):
            yield prefix + name, float(value)
        elif depth and isinstance(value, dict):
            entries = {key: item for key, item in value.items() if isinstance(key, str)}
            yield from ((f"{prefix}{name}[{key!r}]", item) for key, item in _plain_values(entries, "", 0, met))
        elif depth and id(value) not in met and _is_the_scripts(value):
            met.add(id(value))
            yield from _plain_values(dict(vars(value)), f"{prefix}{name}.", depth - 1, met)


def _is_the_scripts(thing: Any) -> bool:
    """Say whether this is one of the script's own modules or classes, or an object of such a class."""
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(getattr(thing, "__module__", None) or "")
    file = getattr(module, "__file__", None)
    return hasattr(thing, "__dict__") and file is not None and is_own_file(file)
