"""A run tells a user's code from other code of the same name by its checksums.

They are taken from the objects that really run, so a class has the same ones in a file, a script and a notebook. The
file's place, its line endings and its comments play no part. Each version of Python compiles in its own way, so
checksums can be compared only within one version.
"""

import bisect
import contextlib
import dis
import functools
import hashlib
import inspect
import itertools
import os
import sys
from collections import deque
from collections.abc import Container, Iterator
from importlib.machinery import PathFinder
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from dqn_games.own.calls import is_library_file

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_DEEPEST = 20  # containers and objects inside one another


def checksum(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:10]


def checksums_of(thing: object, without: Container[str] = ()) -> dict[str, str]:
    """Return a checksum, by name, of each function, class and variable of the user's that `thing` can reach.

    The names in `without` are not read.
    """
    reader = _Reader(without)
    reader.add("its name or arguments", thing)
    return {name: checksum(sorted(values)) for name, values in sorted(reader.found.items())}


class _Reader:
    """Follows a user's code through each name that it uses. It stops at Python's own code and at installed packages."""

    def __init__(self, without: Container[str]) -> None:
        self.found: dict[str, set[str]] = {}  # a set, since two files may use the same name
        self._without = without
        self._read_before: set[int | Path] = set()

    def add(self, name: str, value: object) -> None:
        if name not in self._without:
            description = self._describe(value, 0, {})
            self.found.setdefault(name, set()).add(checksum(description))

    def _describe(self, value: Any, depth: int, met: dict[int, object]) -> object:
        """Return plain data that stands for `value`. `met` has the objects so far, since they may form a circle."""
        if isinstance(value, np.ndarray | np.generic):
            value = (value.shape, value.tobytes()) if value.ndim and not value.dtype.hasobject else value.tolist()
        if isinstance(value, PurePath):
            value = value.as_posix()
        if isinstance(value, str) and os.path.isabs(value):  # noqa: PTH117 (any text may come here)
            return _without_its_place(value)
        if value is None or isinstance(value, int | float | complex | str | bytes | range):
            return ascii(value)
        if isinstance(value, type | ModuleType) or (isinstance(value, FunctionType) and _is_users(value)):
            self._read(value)
            return "a module" if isinstance(value, ModuleType) else value.__name__
        if depth > _DEEPEST or id(value) in met:
            return "..."
        if not isinstance(value, tuple | frozenset):  # Python may or may not share two of these that are equal
            met[id(value)] = value

        parts = [self._describe(part, depth + 1, met) for part in _parts_of(value)]
        return sorted(map(ascii, parts)) if isinstance(value, set | frozenset | dict) else parts

    def _read(self, definition: Any) -> None:
        """Add all that a function, class or module holds, if it is the user's."""
        if id(definition) in self._read_before or not _is_users(definition):
            return
        self._read_before.add(id(definition))
        if isinstance(definition, FunctionType):
            self._read_function(definition)
            return
        prefix = ""
        if isinstance(definition, type):
            prefix = f"{definition.__name__}."
            self.add(definition.__name__, definition.__bases__)
        for name, value in list(vars(definition).items()):
            is_pythons_own = name.startswith(("__", "_abc_")) and not inspect.isfunction(value)
            if not is_pythons_own:
                self.add(prefix + name, value)

    def _read_function(self, function: FunctionType) -> None:
        name, code = function.__qualname__.rpartition("<locals>.")[2], function.__code__
        self._read_code(name, code)
        self.add(name, [function.__defaults__, function.__kwdefaults__])

        variables = dict(function.__globals__)
        for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # it has no value yet
                variables[variable] = cell.cell_contents
        steps = list(_steps(code))
        for step, following, third in zip(steps, steps[1:], [*steps[2:], steps[-1]], strict=False):
            is_free = step.opname == "LOAD_DEREF" and step.argval in code.co_freevars
            is_global = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
            if not (is_free or is_global) or step.argval not in variables or step.argval.startswith("__"):
                continue
            # Of `options.bonus` or `options["bonus"]` only that entry counts, since `options` may hold the seed too.
            value = variables[step.argval]
            entries: dict[object, object] = {}
            if following.opname == "LOAD_ATTR" and not isinstance(value, type | ModuleType) and not callable(value):
                entries = getattr(value, "__dict__", {})
            if (following.opname, third.opname) == ("LOAD_CONST", "BINARY_SUBSCR") and isinstance(value, dict):
                entries = value
            if isinstance(following.argval, str) and following.argval in entries:
                self.add(f"{step.argval}.{following.argval}", entries[following.argval])
            else:
                self.add(step.argval, value)

    def _read_code(self, name: str, code: CodeType) -> None:
        """Add what this code does. A file that it imports when it is called may not have run yet, so that is read."""
        unread = [(name, code)]
        while unread:
            name, code = unread.pop()
            steps = list(_steps(code))
            self.add(name, [(step.opname, step.argval) for step in steps])
            for file in _imported_files(steps, Path(code.co_filename).parent):
                if file not in self._read_before:
                    self._read_before.add(file)
                    with contextlib.suppress(SyntaxError, ValueError, OSError):  # such a file cannot run either
                        unread.append((file.name, compile(file.read_bytes(), file, "exec", dont_inherit=True)))


def _without_its_place(path: str) -> str:
    """A whole path is often made from `__file__`, and moves with the project. So only a data file's name counts."""
    is_data = PurePath(path).suffix not in ("", ".py") and not os.path.isdir(path)  # noqa: PTH112
    return PurePath(path).name if is_data else "a path"


def _parts_of(value: Any) -> list[Any]:
    """Return what a container or an object is made of. A library's object is known only by its name."""
    attributes = getattr(value, "__dict__", {})
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, list | tuple | set | frozenset | deque):
        return list(value)
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, functools.cached_property):
        return [value.func]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod) or "__wrapped__" in attributes:  # a library's decorator
        return [value.__wrapped__]
    if isinstance(value, SimpleNamespace) or _is_users(type(value)):
        return [type(value), attributes]
    return [attributes.get("__name__") or (value if inspect.isroutine(value) else type(value)).__name__]


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of this code, and of the functions inside it.

    Python compiles `np.sum(x)` in one way in a file and in another in a notebook, so that difference is taken out.
    """
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "PUSH_NULL", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]
    for step in steps:
        is_jump = step.opcode in dis.hasjrel
        argument = bisect.bisect_left(offsets, step.argval) if is_jump else step.argval
        yield step._replace(opname=step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), argval=argument)
        if isinstance(step.argval, CodeType):
            yield from _steps(step.argval)


def _imported_files(steps: list[dis.Instruction], folder: Path) -> Iterator[Path]:
    """Yield the user's files that these instructions import. A package counts with all of its files."""
    for before, step in itertools.pairwise(steps):
        is_statement = step.opname in ("IMPORT_NAME", "IMPORT_FROM")  # the second is for `from . import helper`
        is_call = before.argval in ("import_module", "__import__") and isinstance(step.argval, str)
        if not (is_statement or is_call):
            continue
        name = step.argval.partition(".")[0]
        if name in ("", "dqn_games") or name in sys.stdlib_module_names:
            continue
        spec = PathFinder.find_spec(name, [str(folder), *(sys.path if step.opname != "IMPORT_FROM" else ())])
        if spec and spec.submodule_search_locations:
            packages = [Path(place) for place in spec.submodule_search_locations if not is_library_file(place)]
            for package in packages:
                if not _was_installed(package):
                    yield from sorted(package.rglob("*.py"))
        elif spec and spec.origin and spec.origin.endswith(".py") and not is_library_file(spec.origin):
            yield Path(spec.origin)


@functools.cache
def _was_installed(package: Path) -> bool:
    """Say whether pip put a package in its folder, as `pip install --target` does outside the usual places."""
    records = package.parent.glob("*.dist-info/RECORD")
    return any(f"\n{package.name}/" in "\n" + record.read_text("utf-8", "replace") for record in records)


def _is_users(definition: Any) -> bool:
    """Say whether a function, class or module is the user's own, and not Python's, ours or an installed package's."""
    if isinstance(definition, type):
        # A notebook's class has no file of its own, so its methods say whose it is.
        methods = [member for member in vars(definition).values() if isinstance(member, FunctionType)]
        module = sys.modules.get(definition.__module__)
        return module is None or _is_users(module) or any(map(_is_users, methods))
    names = definition.__globals__ if isinstance(definition, FunctionType) else vars(definition)
    if place := names.get("__file__") or next(iter(names.get("__path__", ())), None):
        return not is_library_file(str(place))
    package = str(names.get("__name__")).partition(".")[0]
    return package not in sys.stdlib_module_names
