"""Long work reports here that it is alive, so that whoever started it can show its progress or cut it short."""

import contextlib
import html
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.text import Text

from dqn_games.support.errors import notice, printable, unless_broken

Listener = Callable[[float | None], None]
"""A listener takes the share of the work that is done, or None if that has not changed. It may raise, to stop it."""

moves_made: ContextVar[int] = ContextVar("moves_made", default=0)
"""This counts all moves of this thread's matches. It shows progress where one game may last for minutes."""

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda share: None)
_QUIET_SECONDS = 2.0  # work that ends sooner shows no progress


def report(share_done: float | None = None) -> None:
    _listener.get()(share_done)


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send to `listener` each report that is made inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def part(start: float, size: float) -> contextlib.AbstractContextManager[None]:
    """The work inside is the share `size` of the whole, from `start` on. With no size, it only says it is alive."""
    outer = _listener.get()

    def pass_on(share: float | None) -> None:
        if share is None or size == 0:
            outer(None)
        else:
            outer(start + size * share)

    return listening(pass_on)


@contextlib.contextmanager
def waiting(doing: str) -> Iterator[None]:
    """Show how far the evaluation or search inside the block has come, once it has taken a while."""
    meter = open_meter(stays=False)
    started = time.monotonic()
    due = started + max(_QUIET_SECONDS, meter.period / 2)
    moves_before = moves_made.get()
    done = 0.0

    def listen(share: float | None) -> None:
        nonlocal done, due
        done = max(done, share or 0)
        now = time.monotonic()
        if now >= due:
            due = now + meter.period
            line = f"{doing}: {math.floor(100 * done)}% after {timedelta(seconds=round(now - started))}"
            moves = moves_made.get() - moves_before
            meter.show(done, [f"{line} and {moves:,} moves" if moves else line])

    with contextlib.closing(meter), listening(listen):
        yield


class Meter:
    """Shows progress as plain lines on stderr, which suits a log file."""

    period = 10.0  # the seconds to leave between two showings

    def show(self, share: float, lines: Sequence[str]) -> None:
        notice(" | ".join(lines))

    def close(self) -> None:
        pass


class _Bar(Meter):
    """Shows a bar on a terminal."""

    period = 0.25

    def __init__(self, stays: bool) -> None:
        console = Console(stderr=True)
        self._live = Live(console=console, auto_refresh=False, transient=not stays, redirect_stdout=sys.stdout.isatty())

    def show(self, share: float, lines: Sequence[str]) -> None:
        lines = [printable(line) for line in lines]
        bar = Padding(ProgressBar(1, share, width=72), 0)  # a bare bar does not end its line
        with unless_broken(sys.stderr):
            self._live.start()
            self._live.update(Group(Text(lines[0]), bar, *map(Text, lines[1:])), refresh=True)

    def close(self) -> None:
        with unless_broken(sys.stderr):
            self._live.stop()


class _Cell(Meter):
    """Shows one output in Jupyter, and redraws it."""

    period = 1.0

    def __init__(self, stays: bool) -> None:
        self._stays = stays
        self._output: Any = None

    def show(self, share: float, lines: Sequence[str]) -> None:
        from IPython.display import display

        lines = [printable(line) for line in lines]
        bar = f'<progress value="{share:.4f}" style="width: 36em; max-width: 100%"></progress>'
        forms = {"text/plain": " | ".join(lines), "text/html": "<br>".join([bar, *map(html.escape, lines)])}
        if self._output:
            self._output.update(forms, raw=True)
        else:
            self._output = display(forms, raw=True, display_id=True)

    def close(self) -> None:
        if self._output and not self._stays:
            self._output.update({"text/plain": "", "text/html": ""}, raw=True)


def open_meter(stays: bool = True) -> Meter:
    """Return the meter that suits stderr. With `stays`, its last showing is left in place after `close`."""
    if Console().is_jupyter:
        return _Cell(stays)
    # Two threads' bars would overwrite each other.
    if sys.stderr and sys.stdout and sys.stderr.isatty() and threading.current_thread() is threading.main_thread():
        return _Bar(stays)
    return Meter()
