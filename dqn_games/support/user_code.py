"""The only place where a user's code is imported, and only from a name that they typed."""

import contextlib
import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from dqn_games.support.errors import InputError, unknown
from dqn_games.support.files import expand_home

_names: dict[str, str] = {}  # each file of users' code that has run, and what to call it
_neighbours: dict[str, Path] = {}  # the modules that the latest file imported from beside it


def split_name(text: str) -> tuple[Path, str] | None:
    """The two halves of FILE.py:Name, if `text` has that form."""
    file, _, name = text.strip().rpartition(":")
    return (Path(expand_home(file)), name) if file.lower().endswith(".py") else None


def run_file(path: Path) -> ModuleType:
    """Like a script, the file can import the modules beside it. No __pycache__ appears there."""
    if not os.path.isfile(path):  # noqa: PTH113 (false for any impossible path)
        raise InputError(f"there is no file {path}")
    for name in _neighbours:  # another folder's may have the same names
        sys.modules.pop(name, None)
    _neighbours.clear()
    _names[str(path)] = str(path)
    module = ModuleType(f"dqn_games_user_file_{list(_names).index(str(path))}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    with explained(path), _importing_from(path.absolute().parent):
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def member(path: Path, name: str, what: str) -> Any:
    """Run the file, and give its function, class or object of that name."""
    module = run_file(path)
    if name not in vars(module):
        theirs = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise InputError(f"{path}: {unknown(what, name, theirs) if theirs else f'it defines no {what}'}")
    return vars(module)[name]


def sources(path: Path) -> dict[str, bytes]:
    """The file that ran last and those that it imported from beside it, by relative path."""
    beside = {file.relative_to(path.absolute().parent).as_posix(): file for file in _neighbours.values()}
    return {name: file.read_bytes() for name, file in {path.name: path, **beside}.items()}


def blame(error: BaseException) -> str | None:
    """One line for an error that arose in a user's file, with its place there. None for any other."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in _names]
    if not frames:
        return None
    return f"{_names[frames[-1].filename]}, line {frames[-1].lineno}: {type(error).__name__}: {error}"


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Whatever goes wrong inside is a fault of this file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (Exception, SystemExit) as error:
        raise InputError(blame(error) or f"{path}: {type(error).__name__}: {error}") from None


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Afterwards the folder comes last, where it still serves late imports and cannot hide a library."""
    known, wrote = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        _names.update({str(file): str(file) for file in folder.glob("*.py") if str(file) not in _names})
        for name in sys.modules.keys() - known:
            file, top = Path(getattr(sys.modules[name], "__file__", None) or ""), name.partition(".")[0]
            if top != "dqn_games" and (file == folder / f"{top}.py" or file.is_relative_to(folder / top)):
                _neighbours[name] = file
                _names.setdefault(str(file), str(file))
