"""Writes the package's objects, such as an agent with its game and its weights, as Python source that makes them again.

An object is made empty, and is then given the attributes that the copied code reads. So no constructor runs in the
exported file, and the result is plain text, which a pickle is not.
"""

import base64
import inspect
import math
import re
import textwrap
import zlib
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from dqn_games.export.copied_code import CopiedCode, is_ours
from dqn_games.export.stand_ins import array_from
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError

_MOST_SHOWN = 16  # numbers of an array; a larger one is compressed
_LINE = 100  # characters; a longer list has a line for each item
_TEXT_LINE = 4000  # characters of a compressed array; some editors hang on a longer line


class Made:
    """This stands for the result of a call, which the exported file makes when it is imported."""

    def __init__(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> None:
        self.function, self.arguments, self.keywords = function, arguments, keywords


class CopiedObjects:
    """This collects objects. `exchanged` gives what to write in place of an object, which may be the object itself."""

    def __init__(self, code: CopiedCode, exchanged: Callable[[Any], Any]) -> None:
        self._code, self._exchanged = code, exchanged
        self._variables: dict[int, tuple[Any, str]] = {}  # by `id`; it holds the object, so that no other gets its id
        self._statements: list[str] = []  # those that make the variables
        self._unfilled: dict[str, Any] = {}  # by variable, the objects that are made empty
        self._attributes: dict[str, dict[str, str]] = {}  # for each of those, the source of its attributes

    def source_of(self, value: Any) -> str:
        """Return an expression that gives the value in the exported file."""
        if value is None or type(value) in (bool, int, str, bytes):
            return ascii(value)
        if type(value) is float:
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        if type(value) is dict:
            items = [f"{self.source_of(key)}: {self.source_of(item)}" for key, item in value.items()]
            return _listed("{", items, "}")
        if type(value) is list:
            return _listed("[", list(map(self.source_of, value)), "]")
        if type(value) is tuple:
            return _listed("(", list(map(self.source_of, value)), ",)" if len(value) == 1 else ")")
        if type(value) in (set, frozenset):
            return f"{type(value).__name__}({self.source_of(sorted(value, key=repr))})"
        if isinstance(value, np.dtype):
            return f"np.dtype('{value}')"
        if isinstance(value, np.generic):
            return f"np.dtype('{value.dtype}').type({self.source_of(value.item())})"
        if isinstance(value, np.ndarray) and 0 < value.size <= _MOST_SHOWN:
            return f"np.array({self.source_of(value.tolist())}, '{value.dtype}')"
        name = getattr(value, "__name__", "")
        if getattr(np, name, None) is value:
            return f"np.{name}"
        if isinstance(value, type | FunctionType) and is_ours(value) and "<locals>" not in value.__qualname__:
            return self._code.add(value)
        if isinstance(value, MethodType):
            owner = self.source_of(value.__self__)
            self._code.add_class_of(value.__self__, value.__name__)
            return f"{owner}.{value.__name__}"
        if id(value) not in self._variables:
            self._variables[id(value)] = value, self._new_variable(self._exchanged(value))
        return self._variables[id(value)][1]

    def text(self) -> str:
        """Return the statements that make all the objects. Their attributes may need more code, and that code more."""
        while self._fill():
            pass
        statements = list(self._statements)
        for variable, attributes in self._attributes.items():
            arguments = [f"{name}={source}" for name, source in sorted(attributes.items())]
            statements.append(_listed(f"vars({variable}).update(", arguments, ")"))
        return "\n".join(statements)

    def _fill(self) -> bool:
        """Write the attributes that the code reads by now. Return whether any was new."""
        self._code.complete()
        found = False
        for variable, thing in list(self._unfilled.items()):
            written = self._attributes.setdefault(variable, {})
            for name in self._code.attributes_of(thing):
                if name not in written:
                    written[name] = self.source_of(getattr(thing, name))
                    found = True
        return found

    def _new_variable(self, value: Any) -> str:
        """Add the statement that makes a value. Return the name that it gives the value."""
        is_made_empty = False
        if isinstance(value, np.ndarray):
            source = self._compressed(value)
        elif isinstance(value, Made):
            source = self._call(self.source_of(value.function), value.arguments, value.keywords)
        elif isinstance(value, SimpleNamespace):
            source = self._call("SimpleNamespace", (), vars(value))
        elif isinstance(value, partial):
            self._code.imports.add("from functools import partial")
            source = self._call("partial", (value.func, *value.args), value.keywords)
        elif isinstance(value, FunctionType) and is_ours(value):
            source = self._inner_function(value)
        elif not is_ours(type(value)):
            raise InputError(f"it needs a {type(value).__name__} from {type(value).__module__}")
        elif isinstance(value, tuple):  # a NamedTuple
            source = self._call(self._code.add(type(value)), value, {})
        else:
            source, is_made_empty = f"object.__new__({self._code.add_class_of(value)})", True
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(value).__name__).lower()
        variable = f"_{words}_{len(self._statements)}"
        self._statements.append(f"{variable} = {source}")
        if is_made_empty:
            self._unfilled[variable] = value
        return variable

    def _call(self, function: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> str:
        named = [f"{name}={self.source_of(value)}" for name, value in keywords.items()]
        return _listed(f"{function}(", [*map(self.source_of, arguments), *named], ")")

    def _inner_function(self, function: FunctionType) -> str:
        """Such a function uses variables of the one around it. So it gets a new one, which is given their values."""
        variables = dict(inspect.getclosurevars(function).nonlocals)
        maker = f"_make_function_{len(self._statements)}"
        body = textwrap.indent(self._code.add_inner(function), "    ")
        self._statements.append(f"def {maker}({', '.join(variables)}):\n{body}")
        return self._call(maker, (), variables)

    def _compressed(self, array: Array) -> str:
        text = base64.b64encode(zlib.compress(array.tobytes())).decode()
        lines = [f'"{text[start : start + _TEXT_LINE]}"' for start in range(0, len(text), _TEXT_LINE)]
        arguments = [f"'{array.dtype.str}'", str(array.shape), "\n".join(lines)]
        return _listed(f"{self._code.add(array_from)}(", arguments, ")")


def _listed(opening: str, items: list[str], closing: str) -> str:
    """Return the items between two brackets: on one line if they fit, and else one below the other."""
    one_line = ", ".join(items)
    if len(one_line) <= _LINE and "\n" not in one_line:
        return opening + one_line + closing
    lines = textwrap.indent(",\n".join(items), "    ")
    return f"{opening}\n{lines}\n{closing}"
