"""Three things belong to the whole process: what Ctrl-C does, how TensorFlow adds numbers, and the garbage collector.

`import dqn_games` sets the first two before it imports any library, so this module imports none.
"""

import atexit
import contextlib
import gc
import os
import platform
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import PurePath
from types import FrameType

_SECONDS_BEFORE_FORCING = 5

_tensorflow_came_first = False


def prepare_tensorflow() -> None:
    """Make TensorFlow add its numbers in the same order in every process, which an exact resume needs.

    It reads these variables only once, and a notebook may use it before it trains. So they are set at our import.
    """
    global _tensorflow_came_first
    wanted = ["TF_OVERRIDE_GLOBAL_THREADPOOL"]  # our sessions get one thread each, and the user's models keep theirs
    if platform.machine() in ("x86_64", "AMD64"):
        wanted.append("TF_ENABLE_ONEDNN_OPTS")  # TensorFlow leaves oneDNN off on older CPUs, at half the speed
    missing = [name for name in wanted if name not in os.environ]
    os.environ.update(dict.fromkeys(missing, "1"))
    _tensorflow_came_first = bool(missing) and "tensorflow" in sys.modules


def inexact_notice() -> str | None:
    """Return what to tell the user, if TensorFlow may have read its variables before they were set."""
    if not _tensorflow_came_first:
        return None
    return (
        "TensorFlow was started before dqn_games was imported, so it may round differently here. Training works, but "
        "may be slower, and may not give exactly the weights that dqn-train or an unbroken run would give. "
        "For that, restart Python and `import dqn_games` before keras and tensorflow."
    )


def guard_imports() -> None:
    """In one of our commands, let Ctrl-C during an import or a compilation end the process with no traceback.

    A KeyboardInterrupt there would be printed, or swallowed, or turned into an ImportError by a library.
    """

    def interrupt(number: int, frame: FrameType | None) -> None:
        files = [outer.f_code.co_filename for outer, _ in traceback.walk_stack(frame)]
        is_importing = len(files) == 1 or any("importlib._bootstrap" in file for file in files)
        is_compiling = any("numba" in PurePath(file).parts for file in files)
        if not is_importing and not is_compiling:
            raise KeyboardInterrupt
        with contextlib.suppress(OSError):
            os.write(2, b"Interrupted.\n")
        os._exit(128 + number)

    if _is_command() and _in_main_thread() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)


@contextlib.contextmanager
def held_signals(may_force: Callable[[], bool]) -> Iterator[list[int]]:
    """Inside the block, Ctrl-C, SIGTERM and a closed terminal only leave their number in the list, for a loop to read.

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

    previous = {}
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") and _in_main_thread():
            handler = signal.getsignal(number)  # this is None for a handler that Python did not set
            is_under_nohup = number.name == "SIGHUP" and handler == signal.SIG_IGN
            if handler is not None and not is_under_nohup:
                previous[number] = signal.signal(number, hold)
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def without_collecting_garbage() -> Iterator[None]:
    """A large import makes many objects that last. Searching TensorFlow's for garbage would take over a second.

    Our commands leave those objects out of later searches too. A user's program gets its collector back as it was.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if _is_command():
            gc.freeze()
            atexit.register(gc.unfreeze)
        if was_on:
            gc.enable()


def _is_command() -> bool:
    program = PurePath(sys.argv[0]).name if sys.argv else ""
    return program.startswith("dqn-") and not program.endswith(".py")


def _in_main_thread() -> bool:
    """Only the main thread gets signals."""
    return threading.current_thread() is threading.main_thread()
