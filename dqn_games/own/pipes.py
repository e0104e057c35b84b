"""Starts a new Python for users' code, and talks to it through its standard input and output.

Players and slow environments both run in this way. `multiprocessing` and `concurrent.futures` would not serve: on
Windows and macOS they run the caller's script again, and a pool cannot end a call that hangs.
"""

import contextlib
import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import cloudpickle

ENDED = None  # follows the last message
LONGEST_WAIT = 0.2  # seconds; Windows hears no Ctrl-C during a wait


def start_python(
    module: str, search_path: Iterable[str], bare: bool = False, **options: Any
) -> subprocess.Popen[bytes]:
    """Start a process that calls the function `main` of a module. The `options` are those of `Popen`.

    A `bare` one does not run the package's `__init__.py`. That saves a third of its memory and most of its start.
    """
    folders = [str(Path(entry).absolute()) for entry in search_path]
    lines = ["import json, sys", "sys.path[:] = json.loads(sys.argv.pop())"]
    if bare:
        lines.append("from importlib.util import find_spec, module_from_spec")
        lines.append("sys.modules['dqn_games'] = module_from_spec(find_spec('dqn_games'))")
    code = "; ".join([*lines, f"from {module} import main", "main()"])
    return subprocess.Popen(
        [sys.executable, "-B", "-P", "-c", code, json.dumps(folders)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        process_group=None if sys.platform == "win32" else 0,  # a signal for the command must let it save first
        **options,
    )


def take_the_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """In such a process, return the incoming and the outgoing pipe. What users' code prints then goes to stderr."""
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGBREAK"):  # on Windows, these reach every process of the console
            signal.signal(number, signal.SIG_IGN)
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(2 if sys.stderr else null, 1)
    sys.stdout = sys.stderr
    if hasattr(os, "register_at_fork"):  # a child that held the pipe open would hide a crash of this process
        os.register_at_fork(after_in_child=lambda: os.dup2(null, outgoing.fileno()))
    return incoming, outgoing


def send(pipe: IO[bytes] | None, message: object) -> None:
    """Send a message. If the other end has gone, that shows when its reply is awaited."""
    assert pipe
    with contextlib.suppress(OSError):
        pipe.write(pickle.dumps(message))
        pipe.flush()


def close(pipe: IO[bytes] | None) -> None:
    assert pipe
    with contextlib.suppress(OSError):
        pipe.close()


def messages_from(pipe: IO[bytes] | None, then: Callable[[], None] = lambda: None) -> queue.SimpleQueue[Any]:
    """Return a queue that a thread fills from a pipe. When the other end has gone, the thread calls `then`."""
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def read() -> None:
        assert pipe
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError), pipe:
            while True:
                messages.put(pickle.load(pipe))
        messages.put(ENDED)
        then()

    threading.Thread(target=read, daemon=True).start()
    return messages


def pickled(thing: object, users_modules: Iterable[ModuleType]) -> bytes:
    """A user's modules are copied as they are now. Importing them again would lose what a notebook has changed."""
    with contextlib.ExitStack() as registered:
        for module in users_modules:
            if sys.modules.get(module.__name__) is module:
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps(thing))
