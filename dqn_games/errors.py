"""The two kinds of error that reach a user as one line, and how a line reaches the terminal."""

import difflib
import importlib
import sys
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """The user asked for something impossible. Commands exit with 2."""


class RunError(RuntimeError):
    """Work that was rightly asked for has failed. Commands exit with 1."""


def printable(text: object) -> str:
    """One line with control characters spelled out, so that a user's text cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def notice(text: object) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def unknown(what: str, name: str, valid: Iterable[str], likeness: float = 0.6) -> InputError:
    """The error for a name that does not exist, with the nearest one that does, if it has that much `likeness`."""
    names = {text.lower(): text for text in valid}
    nearest = difflib.get_close_matches(name[:80].lower(), names, n=1, cutoff=likeness)
    hint = f"did you mean '{names[nearest[0]]}'?" if nearest else f"choose from {', '.join(names.values())}"
    return InputError(f"unknown {what} '{name[:80]}'; {hint}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or give the line that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise InputError(
            f"this needs the '{extra}' extra; in the dqn-games checkout, run: pip install \".[{extra}]\""
        ) from None
