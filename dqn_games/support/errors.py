"""An error reaches a user as one line. Every line is made harmless here, where it is written out."""

import contextlib
import difflib
import importlib
import os
import reprlib
import sys
import tempfile
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from types import ModuleType, TracebackType
from typing import IO, TextIO

_STDERR_LOCK = threading.RLock()
_caller_is_python = ContextVar("caller_is_python", default=False)


class InputError(ValueError):
    """The user asked for something impossible. Commands exit with 2."""


class UnnamedGameError(InputError):
    """A stored run's game is code, which is imported only when the user names it again."""


class RunError(RuntimeError):
    """Work that was rightly asked for has failed. Commands exit with 1."""


def flag(name: str) -> str:
    """Return what a message calls an option: --run for a command, and `run` for a function of ours."""
    return f"`{name.replace('-', '_')}`" if _caller_is_python.get() else f"--{name}"


@contextlib.contextmanager
def called_from_python() -> Iterator[None]:
    """Inside the block, `flag` gives the names of arguments."""
    token = _caller_is_python.set(True)
    try:
        yield
    finally:
        _caller_is_python.reset(token)


def printable(text: object) -> str:
    """Return one line with its control characters spelled out, so that a user's text cannot drive the terminal.

    Only code that writes text out calls this. Odd spaces and joined emoji stay, so that a path can be copied.
    """
    return "".join(character if _is_harmless(character) else ascii(character)[1:-1] for character in str(text))


def _is_harmless(character: str) -> bool:
    joins_emoji = character in "\u200c\u200d" or "\U000e0020" <= character <= "\U000e007f"
    is_space_or_unknown = unicodedata.category(character) in ("Zs", "Cn", "Co")
    return character.isprintable() or joins_emoji or is_space_or_unknown


def shown(value: object) -> str:
    """Return a short line that shows a user's value in a message."""
    return " ".join(reprlib.repr(value).split())[:80]


def say(text: object) -> None:
    """Write one line of a result to stdout."""
    print(printable(text), flush=True)


def notice(text: object) -> None:
    """Write one line to stderr, if anyone is still reading."""
    with _STDERR_LOCK, unless_broken(sys.stderr):
        print(printable(text), file=sys.stderr, flush=True)


@contextlib.contextmanager
def unless_broken(stream: TextIO) -> Iterator[None]:
    """Put this around a write. A stream that fails is led to nowhere, so that it cannot fail again at exit."""
    try:
        yield
    except UnicodeError:  # only this line is at fault
        pass
    except (OSError, ValueError):
        with contextlib.suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.fileno())


def describe(error: BaseException) -> str:
    """Return an error's text. For one that may have arisen in users' code, `cause_of` adds the place."""
    if isinstance(error, InputError | RunError):
        return str(error)
    if isinstance(error, MemoryError):
        return "the machine ran out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"


class SideJob:
    """`with job:` surrounds work that must never cost the training. Its first failure is a notice."""

    def __init__(self, doing: str, then: str = "training goes on") -> None:
        self._doing, self._then = doing, then
        self.failed = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if not isinstance(error, Exception):
            return False
        if not self.failed:
            notice(f"{self._doing} failed ({describe(error)}); {self._then}.")
        self.failed = True
        return True


def unknown(what: str, name: str, valid: Iterable[str], likeness: float = 0.6) -> InputError:
    """Return the error for an unknown name. It suggests the nearest valid one, if that has that much `likeness`."""
    names = {text.lower(): text for text in valid}
    nearest = difflib.get_close_matches(name[:80].lower(), names, n=1, cutoff=likeness)
    hint = f"did you mean '{names[nearest[0]]}'?" if nearest else f"choose from {', '.join(names.values())}"
    return InputError(f"unknown {what} '{name[:80]}'; {hint}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or give the line that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if not (isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")):
            raise InputError(f"{module}, of the '{extra}' extra, is installed but does not load: {error}") from None
        raise InputError(
            f"this needs the '{extra}' extra; in the dqn-games checkout, run: pip install \".[{extra}]\""
        ) from None


@contextlib.contextmanager
def silenced_stderr() -> Iterator[None]:
    """Drop what is written to stderr inside the block, even by C code."""
    with open(os.devnull, "wb") as null, _stderr_led_to(null):  # noqa: PTH123
        yield


@contextlib.contextmanager
def stderr_unless_it_fails() -> Iterator[None]:
    """Hold back what is written to stderr inside the block, and pass it on only if the block raises nothing."""
    with tempfile.TemporaryFile() as held:
        with _stderr_led_to(held):
            yield
        held.seek(0)
        lines = held.read().decode(errors="replace").splitlines()
    for line in dict.fromkeys(filter(None, lines)):
        notice(line)


@contextlib.contextmanager
def _stderr_led_to(file: IO[bytes]) -> Iterator[None]:
    """Threads take turns. Otherwise one could save another's `file` as the real stderr, and put that back."""
    with _STDERR_LOCK, contextlib.ExitStack() as undo:
        with contextlib.suppress(OSError):  # stderr may be closed
            saved = os.dup(2)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, 2)
            os.dup2(file.fileno(), 2)
        yield
