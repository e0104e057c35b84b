"""Users' code is called inside two blocks: `blame` puts its errors in one line, and `seeded` fixes its chance."""

import contextlib
import functools
import inspect
import random
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.random import get_bit_generator, set_bit_generator  # type: ignore[attr-defined]

from dqn_games.support.errors import InputError, RunError, describe

shown_names: dict[str, str] = {}
"""For each of the users' files that has been loaded, this has what a message calls it."""

_OUR_FOLDER = Path(__file__).parent.parent
_LONGEST_CAUSE = 500  # characters

_shared_generators = threading.RLock()  # a thread holds this while it is inside `seeded`
_spare_generators: list[np.random.MT19937] = []  # making one takes as long as twenty steps of CartPole


@contextlib.contextmanager
def blame(who: object, kind: type[Exception] = InputError) -> Iterator[None]:
    """Turn whatever is raised inside the block, `sys.exit` included, into a `kind` with one line: "WHO: cause"."""
    try:
        yield
    except (Exception, SystemExit) as error:
        cause = cause_of(error)
        if isinstance(error, SystemExit):
            cause = f"it called sys.exit ({cause})"
        names_who = cause.startswith(f"{who}, line ")
        raise kind(cause if names_who else f"{who}: {cause}") from error


def cause_of(error: BaseException) -> str:
    """Return one line for any error. It begins with the place, if the error arose in users' code."""
    if isinstance(error, InputError | RunError | MemoryError):
        return describe(error)
    place = place_of(error)
    cause = f"{place}: {type(error).__name__}: {error}" if place else describe(error)
    words = click.unstyle(cause).split()  # Keras's messages have many lines, in colour
    return " ".join(words)[:_LONGEST_CAUSE]


def place_of(error: BaseException) -> str | None:
    """Return the last line of users' code that ran before an error, as "game.py, line 3", or None if none did.

    Code that was handed in from a notebook or a script is known by its function, as in "play, line 3".
    """
    frames = traceback.extract_tb(error.__traceback__)
    loaded = [frame for frame in frames if frame.filename in shown_names]
    handed_in = [frame for frame in frames if not is_library_file(frame.filename)]
    # Other files may be generated ones, such as a dataclass's methods, so only the first file counts.
    users = loaded or [frame for frame in handed_in if frame.filename == handed_in[0].filename]
    if not users:
        return None
    last = users[-1]
    return f"{shown_names.get(last.filename, last.name)}, line {last.lineno}"


def place_of_def(function: Callable[..., Any]) -> str | None:
    """Return the place of a function's `def`, for a fault that raised no error, such as a wrong result."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or code.co_filename == "<string>":  # a dataclass's __init__ is in no file
        return None
    return f"{shown_names.get(code.co_filename, code.co_name)}, line {code.co_firstlineno}"


@functools.cache
def is_library_file(name: str) -> bool:
    """Say whether a file of code is Python's own, ours or an installed package's."""
    file = Path(name)
    is_pythons = name.startswith("<frozen ") or file.is_relative_to(sysconfig.get_path("stdlib"))
    is_installed = "site-packages" in file.parts or "dist-packages" in file.parts
    is_compiled = file.suffix == ".pyx"  # Cython gives its frames the path at which the library was built
    return is_pythons or is_installed or is_compiled or file.is_relative_to(_OUR_FOLDER)


@contextlib.contextmanager
def seeded(seed: int | None) -> Iterator[Any]:
    """Inside the block, `random` and `numpy.random` start from `seed`. Afterwards they are as they were before.

    The whole process shares those two, so threads take turns here. Give None if the block seeds them itself.
    It yields the state that `random` had.
    """
    with _shared_generators:
        callers_numpy, callers_python = get_bit_generator(), random.getstate()
        ours = _spare_generators.pop() if _spare_generators else np.random.MT19937()
        set_bit_generator(ours)
        try:
            if seed is not None:
                reseed(seed)
            yield callers_python
        finally:
            set_bit_generator(callers_numpy)
            random.setstate(callers_python)
            _spare_generators.append(ours)


def reseed(seed: int) -> None:
    """Start `random` and `numpy.random` afresh. Call this inside `seeded`, or in a process of the user's own."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
