"""Runs a function in a process of its own, and calls it there again and again. Both ends are in this file.

Gymnasium's `AsyncVectorEnv` would not serve. It starts a process for every copy, and steps them all together, while our
games start, end and are replayed one by one. Like `multiprocessing`, it also runs the caller's script again on Windows
and macOS. A worker here is a new Python that imports only what its function needs.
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
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import cloudpickle

from dqn_games.own import calls, user_code
from dqn_games.support.errors import RunError

_START = f"import json, sys; sys.path[:] = json.loads(sys.argv.pop()); from {__name__} import serve; serve()"
_SECONDS_TO_CLOSE = 3  # a worker gets so long to close its environments, once it is no longer needed
_ENDED = None  # follows the last message


def cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Worker:
    """A worker is one process. `ask` sets it to work, and `answer` waits for the result."""

    def __init__(self, folder: Path) -> None:
        search_path = [str(Path(entry).absolute()) for entry in sys.path]
        self.process = subprocess.Popen(
            [sys.executable, "-B", "-P", "-c", _START, json.dumps(search_path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            process_group=None if sys.platform == "win32" else 0,  # a signal for the trainer must let it save first
        )
        self.user: object = None  # where games take turns in this process, it stands for the one whose turn it is
        self._questions = 0
        self._replies = _messages_from(self.process.stdout)

    def ask(self, question: Any) -> None:
        self._questions += 1
        assert self.process.stdin
        with contextlib.suppress(OSError):  # if it has died, `answer` says so
            self.process.stdin.write(pickle.dumps((self._questions, question)))
            self.process.stdin.flush()

    def answer(self) -> Any:
        """Return the answer to the latest question. Earlier ones may have been left by an interrupt or an error."""
        while True:
            try:
                reply = self._replies.get(timeout=0.2)  # Windows hears no Ctrl-C during a wait
            except queue.Empty:
                continue
            if reply is _ENDED:
                self._replies.put(_ENDED)
                raise RunError(f"it ended its process, with code {self.process.wait()}")
            number, result, fault = reply
            if number != self._questions:
                continue
            if fault:
                raise RunError(fault)
            return result


class Workers(list[Worker]):
    """These workers each have their own copy of one function. They end when this list is dropped."""

    def __init__(self, function: Callable[[Any], Any], count: int, folder: Path) -> None:
        pickled = _pickled(function)
        processes: list[subprocess.Popen[bytes]] = []
        weakref.finalize(self, _end, processes)
        for _ in range(count):
            self.append(Worker(folder))
            processes.append(self[-1].process)
        for worker in self:
            worker.ask((pickled, calls.shown_names))
        for worker in self:
            worker.answer()


def _pickled(function: Callable[[Any], Any]) -> bytes:
    """A user's modules are copied as they are now. Importing them again would lose what a notebook has changed."""
    with contextlib.ExitStack() as registered:
        for module in user_code.users_modules():
            cloudpickle.register_pickle_by_value(module)
            registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps(function))


def _end(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        assert process.stdin
        with contextlib.suppress(OSError):
            process.stdin.close()
    deadline = time.monotonic() + _SECONDS_TO_CLOSE
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _messages_from(pipe: IO[bytes] | None, then: Callable[[], None] = lambda: None) -> queue.SimpleQueue[Any]:
    """Return a queue that a thread fills from a pipe. When the other end has gone, the thread calls `then`."""
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def read() -> None:
        assert pipe
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError), pipe:
            while True:
                messages.put(pickle.load(pipe))
        messages.put(_ENDED)
        then()

    threading.Thread(target=read, daemon=True).start()
    return messages


# The worker's end


def serve() -> None:
    """Answer questions until the pipe closes, as it also does if the trainer is killed. The first is the function."""
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGBREAK"):  # on Windows, these reach every process of the console
            signal.signal(number, signal.SIG_IGN)
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(2 if sys.stderr else null, 1)  # what an environment prints must not get into the pipe
    sys.stdout = sys.stderr

    function = None
    questions = _messages_from(incoming, then=_exit_soon)
    for number, question in iter(questions.get, _ENDED):
        result, fault = None, ""
        try:
            with calls.blame("", RunError):
                if function is None:
                    pickled, shown_names = question
                    calls.shown_names.update(shown_names)
                    function = pickle.loads(pickled)
                else:
                    result = function(question)
        except RunError as error:
            fault = str(error).removeprefix(": ")
        with contextlib.suppress(OSError):
            outgoing.write(pickle.dumps((number, result, fault)))
            outgoing.flush()


def _exit_soon() -> None:
    """End this process even if an environment hangs."""
    time.sleep(_SECONDS_TO_CLOSE)
    os._exit(0)
