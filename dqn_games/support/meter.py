"""Progress on stderr: a bar on a terminal, one output that is redrawn in Jupyter, and plain lines elsewhere."""

import contextlib
import html
import math
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.text import Text

from dqn_games.support import progress
from dqn_games.support.errors import notice, printable, unless_broken

_QUIET_SECONDS = 2.0


class Meter:
    """Plain lines. `period` is the seconds to leave between two showings."""

    period = 10.0

    def show(self, share: float, lines: Sequence[str]) -> None:
        notice(" | ".join(lines))

    def close(self) -> None:
        pass


class _Bar(Meter):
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
    """`stays` leaves the last showing in place after `close`."""
    if Console().is_jupyter:
        return _Cell(stays)
    # Two threads' bars would overwrite each other.
    if sys.stderr and sys.stdout and sys.stderr.isatty() and threading.current_thread() is threading.main_thread():
        return _Bar(stays)
    return Meter()


@contextlib.contextmanager
def waiting(doing: str) -> Iterator[None]:
    """Shows how far the evaluation or search inside has come, once it has taken a while."""
    meter, started, done = open_meter(stays=False), time.monotonic(), 0.0
    due, before = started + max(_QUIET_SECONDS, meter.period / 2), progress.moves_made.get()

    def listen(share: float | None) -> None:
        nonlocal done, due
        done = max(done, share or 0)
        if (now := time.monotonic()) >= due:
            due = now + meter.period
            line = f"{doing}: {math.floor(100 * done)}% after {timedelta(seconds=round(now - started))}"
            moves = progress.moves_made.get() - before
            meter.show(done, [f"{line} and {moves:,} moves" if moves else line])

    with contextlib.closing(meter), progress.listening(listen):
        yield
