"""The commands share the types of their flags, and turn an error into one line with the right exit code."""

import atexit
import gc
import glob
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import click

from dqn_games.environments.names import SCRIPT_FLAGS, SCRIPT_PREFIX, arguments_in, brackets_of, split_script
from dqn_games.own.calls import cause_of, place_of, shown_names
from dqn_games.support.errors import InputError, RunError, notice
from dqn_games.support.files import user_path
from dqn_games.support.quantities import count_of, seconds_of


class Command(click.Command):
    """`examples` are whole command lines. They end the help, and a test runs them."""

    def __init__(self, *args: Any, examples: Sequence[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.examples = examples
        self.epilog = "\n  ".join(["\b\nExamples:", *examples])  # click does not wrap the lines after \b
        self.context_settings.update(help_option_names=["-h", "--help"], max_content_width=100)

    def main(self, args: Sequence[str] | None = None, *more: Any, **kwargs: Any) -> NoReturn:
        _prepare_streams()
        if args is None:  # the command is the whole process
            atexit.register(_leave_garbage)
        if args is None and sys.platform == "win32":
            args = with_wildcards(sys.argv[1:])
        try:
            code = super().main(args, *more, **{**kwargs, "standalone_mode": False})
        except click.ClickException as error:
            _fail(" ".join(error.format_message().split()), 2)
        except click.Abort:
            code = 130
        except InputError as error:
            _fail(error, 2)
        except (Exception, SystemExit) as error:
            is_our_bug = not place_of(error) and not isinstance(error, RunError | OSError | MemoryError)
            if is_our_bug:
                raise
            _fail(cause_of(error), 1)
        sys.exit(code or 0)


class _FlagType(click.ParamType):  # type: ignore[type-arg]
    """A flag is read by the same function as its argument in Python."""

    def read(self, value: Any) -> Any:
        raise NotImplementedError

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.read(value)
        except InputError as error:
            self.fail(str(error), param, ctx)


class CountType(_FlagType):
    name = "N"

    def __init__(self, low: int = 0, high: int = 10**13) -> None:
        self.low, self.high = low, high

    def read(self, value: Any) -> int:
        return count_of(value, self.low, self.high)


class Duration(_FlagType):
    name = "TIME"

    def read(self, value: Any) -> float:
        return seconds_of(str(value))


class UserPath(_FlagType):
    name = "PATH"

    def read(self, value: Any) -> Path:
        return user_path(value)


SEED = CountType(0, 2**63 - 1)
GAMES = "connect4, 2048, FILE.py:Class, openspiel:GAME, gym:ENV_ID, gym:FILE.py:Name or pygame:FILE.py"

_SCRIPT_OPTIONS = (
    ("--keys", "KEYS", "A pygame script's keys, such as left,right,left+space. A run keeps this and the next two."),
    ("--score", "EXPR", "A script's score, such as player.points. Leave it out to get a suggestion."),
    ("--over", "EXPR", 'What is true when a script\'s game is over, such as "lives == 0".'),
)


def script_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the three flags of a pygame script."""
    for name, metavar, text in reversed(_SCRIPT_OPTIONS):
        command = click.option(name, metavar=metavar, help=text)(command)
    return command


def take_script_flags(game: str | None, flags: dict[str, Any]) -> dict[str, str]:
    """Remove those three from a command's flags, and return the ones that were given."""
    given = {name: value for name in SCRIPT_FLAGS if (value := flags.pop(name)) is not None}
    if given and not (game or "").strip().lower().startswith(SCRIPT_PREFIX):
        file = game if game and game.lower().endswith(".py") and not game.startswith("gym:") else "FILE.py"
        raise InputError(f"--{next(iter(given))} is for a pygame script, so name that as --game {SCRIPT_PREFIX}{file}")
    return given


def with_script_flags(flags: dict[str, Any]) -> dict[str, Any]:
    """Return a command's flags with those three inside the game's name, as Python's functions take them."""
    if given := take_script_flags(flags["game"], flags):
        file, brackets = split_script(flags["game"])
        flags["game"] = file + brackets_of(arguments_in(brackets) | given)
    return flags


def with_wildcards(words: Sequence[str]) -> list[str]:
    """Windows shells leave * and ? to the program. Click would also take the run `a[1]` for `a1`, and expand `$x`."""

    def matches(word: str) -> list[str]:
        if "*" not in word and "?" not in word:
            return []
        pattern = os.path.expanduser(word).replace("[", "[[]")  # noqa: PTH111 (Path would drop a leading ./)
        return sorted(glob.glob(pattern))  # noqa: PTH207

    return [match for word in words for match in matches(word) or [word]]


def _prepare_streams() -> None:
    """A closed stream becomes an empty one. Pipes and files get UTF-8, where Windows would choose a code page."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def _leave_garbage() -> None:
    """As Python ends, it searches every object for garbage, which takes a second once TensorFlow is loaded.

    That is skipped, unless a user's file was run: an object of theirs may hold a file that is not yet written out.
    Atari's library needs the search too, or it prints a page about leaks.
    """
    if not shown_names and "ale_py" not in sys.modules:
        gc.freeze()


def _fail(message: object, code: int) -> NoReturn:
    notice(f"Error: {message}")
    sys.exit(code)
