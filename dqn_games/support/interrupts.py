"""Ctrl-C and its kin. This module is imported before any library, and imports none."""

import contextlib
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from types import FrameType

_SECONDS_BEFORE_FORCING = 5


def guard_imports() -> None:
    """In one of our commands, Ctrl-C during an import or a compilation ends the process at once, with no traceback.

    A KeyboardInterrupt there would be printed, or swallowed, or turned into an ImportError by a library.
    """

    def interrupt(number: int, frame: FrameType | None) -> None:
        files = [outer.f_code.co_filename for outer, _ in traceback.walk_stack(frame)]
        importing = len(files) == 1 or any("importlib._bootstrap" in file for file in files)
        if not importing and not _numba_is_compiling():
            raise KeyboardInterrupt
        with contextlib.suppress(OSError):
            os.write(2, b"Interrupted.\n")
        os._exit(128 + number)

    program = os.path.basename(sys.argv[0]) if sys.argv else ""  # noqa: PTH119
    is_command = program.startswith("dqn-") and not program.endswith(".py")
    if is_command and _in_main_thread() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)


@contextlib.contextmanager
def held_signals(may_force: Callable[[], bool]) -> Iterator[list[int]]:
    """Ctrl-C, SIGTERM and a closed terminal only leave their number in the list, for a loop to read.

    A game that hangs never gets back to that loop, so a later Ctrl-C is raised as usual if `may_force()`.
    """
    caught: list[int] = []
    first = 0.0

    def hold(number: int, frame: FrameType | None) -> None:
        nonlocal first
        first = first or time.monotonic()
        caught.append(number)
        if number == signal.SIGINT and time.monotonic() - first > _SECONDS_BEFORE_FORCING and may_force():
            raise KeyboardInterrupt

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    # Only the main thread gets signals. SIGHUP is ignored under nohup; None is a handler that Python did not set.
    numbers = [n for n in numbers if _in_main_thread() and signal.getsignal(n) is not None]
    numbers = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, hold) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _numba_is_compiling() -> bool:
    module = sys.modules.get("numba.core.compiler_lock")
    return module is not None and bool(module.global_compiler_lock.is_locked())
