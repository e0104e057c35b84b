"""What the commands share: flag types, and errors as one line with the right exit code."""

import contextlib
import decimal
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

import click

from dqn_games.errors import InputError, RunError, notice, printable


class Command(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings.update(help_option_names=["-h", "--help"], max_content_width=100)

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            code = super().main(*args, **{**kwargs, "standalone_mode": False})
        except click.ClickException as error:
            _fail(" ".join(error.format_message().split()), 2)
        except InputError as error:
            _fail(error, 2)
        except RunError as error:
            _fail(error, 1)
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error, 1)
        except MemoryError:
            _fail("the machine ran out of memory", 1)
        except click.Abort:
            code = 130
        sys.exit(code or 0)


class Count(click.ParamType):  # type: ignore[type-arg]
    """A whole number, written as 100000, 100_000 or 1e5."""

    name = "N"

    def __init__(self, low: int = 0, high: int = 10**13) -> None:
        self.low, self.high = low, high

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        with contextlib.suppress(decimal.DecimalException):
            number = decimal.Decimal(value)
            if self.low <= number <= self.high and number == int(number):
                return int(number)
        wanted = f"a whole number from {self.low:,} to {self.high:,}, in digits or as 1e5"
        raise click.BadParameter(f"'{value}' is not {wanted}", ctx, param)


class Duration(click.ParamType):  # type: ignore[type-arg]
    name = "TIME"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        match = re.fullmatch(r"([0-9]*\.?[0-9]+) ?([smh])", str(value).strip().lower())
        if not match or not float(match[1]):
            self.fail(f"'{value}' is not a time such as 90s, 10m or 2h", param, ctx)
        return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]


class UserPath(click.ParamType):  # type: ignore[type-arg]
    name = "PATH"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if not str(value):
            self.fail("the path is empty", param, ctx)
        return Path(os.path.expanduser(value))  # noqa: PTH111 (Path.expanduser raises for an unknown user)


SEED = Count(0, 2**63 - 1)


def say(text: object) -> None:
    """A result, on stdout."""
    print(printable(text), flush=True)


def command_line(name: str, *words: object) -> str:
    """A command that the user can paste, whatever their paths hold, and with their environment not activated."""
    texts = [name if shutil.which(name) else str(Path(sys.argv[0]).absolute().with_name(name))]
    texts += [f"./{word}" if isinstance(word, Path) and str(word).startswith("-") else str(word) for word in words]
    return subprocess.list2cmdline(texts) if os.name == "nt" else shlex.join(texts)


def _fail(message: object, code: int) -> NoReturn:
    notice(f"Error: {message}")
    sys.exit(code)
