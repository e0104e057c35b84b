"""Imports a user's file, only ever from a name that they typed, and says where in it an error arose."""

import contextlib
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from dqn_games.support.errors import InputError, describe, notice, unknown
from dqn_games.support.files import expand_home
from dqn_games.support.own_imports import Script, shown_names, start_script

_scripts: dict[Path, Script] = {}  # the latest run of each file


def split_name(text: str) -> tuple[Path, str] | None:
    """The two halves of FILE.py:Name, if `text` has that form."""
    file, _, name = text.strip().rpartition(":")
    return (Path(expand_home(file)), name) if file.lower().endswith(".py") else None


def run_file(path: Path) -> ModuleType:
    """Like a script, the file can import the modules beside it. No other user's file gets those."""
    if not os.path.isfile(path):  # noqa: PTH113 (false for any impossible path)
        raise InputError(f"there is no file {path}")
    file = path.absolute()
    script = _scripts[file] = start_script(path)
    module = ModuleType(f"dqn_games_user_file_{list(_scripts).index(file)}")
    sys.modules[module.__name__] = module
    before = _working_directory()
    with explained(path):
        script.run(module, file)
    if (after := _working_directory()) != before:
        notice(f"{path} has changed the working directory. Relative paths, such as a run's, now start in {after}.")
    return module


def _working_directory() -> Path | None:
    try:
        return Path.cwd()
    except OSError:  # it has been deleted
        return None


def member(path: Path, name: str, what: str) -> Any:
    """Run the file, and give its function, class or object of that name."""
    module = run_file(path)
    if name not in vars(module):
        theirs = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise InputError(f"{path}: {unknown(what, name, theirs) if theirs else f'it defines no {what}'}")
    return vars(module)[name]


def sources(path: Path) -> dict[str, bytes]:
    """A file that has run and those that it has imported from beside it, by relative path."""
    script = _scripts[path.absolute()]
    files = [Path(file) for module in script.modules.values() if (file := getattr(module, "__file__", None))]
    beside = {file.relative_to(script.folder).as_posix(): file for file in files if file.is_relative_to(script.folder)}
    return {name: file.read_bytes() for name, file in {path.name: path, **beside}.items()}


def blame(error: BaseException) -> str | None:
    """One line for an error that arose in a user's file, with its place there. None for any other."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in shown_names]
    if not frames:
        return None
    return f"{shown_names[frames[-1].filename]}, line {frames[-1].lineno}: {type(error).__name__}: {error}"


def cause_of(error: BaseException) -> str:
    """One line for any error, with its place if it arose in a user's file."""
    return blame(error) or describe(error)


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Whatever goes wrong inside is a fault of this file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (Exception, SystemExit) as error:
        raise InputError(blame(error) or f"{path}: {type(error).__name__}: {error}") from None
