"""Runs a function in a process of its own, and calls it there again and again. Both ends are in this file.

Gymnasium's `AsyncVectorEnv` would not serve. It starts a process for every copy, and steps them all together, while our
games start, end and are replayed one by one. A worker here imports only what its function needs.
"""

import os
import pickle
import queue
import subprocess
import sys
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dqn_games.own import calls, pipes, user_code
from dqn_games.support.errors import RunError

_SECONDS_TO_CLOSE = 3  # a worker gets so long to close its environments, once it is no longer needed
_NICENESS = 4  # a worker gives way a little to the trainer, whose update needs a whole core while the games run
_PIPE_BYTES = 2**18  # on Linux, an answer with many frames then goes through in a few pieces


def cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Worker:
    """A worker is one process. `ask` sets it to work, and `answer` waits for the result."""

    def __init__(self, folder: Path) -> None:
        self.process = pipes.start_python(__name__, sys.path, cwd=folder, pipesize=_PIPE_BYTES)
        self.user: object = None  # where games take turns in this process, it stands for the one whose turn it is
        self._questions = 0
        self._replies = pipes.messages_from(self.process.stdout)

    def ask(self, question: Any) -> None:
        self._questions += 1
        pipes.send(self.process.stdin, (self._questions, question))

    def answer(self) -> Any:
        """Return the answer to the latest question. Earlier ones may have been left by an interrupt or an error."""
        while True:
            try:
                reply = self._replies.get(timeout=pipes.LONGEST_WAIT)
            except queue.Empty:
                continue
            if reply is pipes.ENDED:
                self._replies.put(pipes.ENDED)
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
        pickled = pipes.pickled(function, user_code.users_modules())
        processes: list[subprocess.Popen[bytes]] = []
        weakref.finalize(self, _end, processes)
        for _ in range(count):
            self.append(Worker(folder))
            processes.append(self[-1].process)
        for worker in self:
            worker.ask((pickled, calls.shown_names))
        for worker in self:
            worker.answer()


def _end(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        pipes.close(process.stdin)
    deadline = time.monotonic() + _SECONDS_TO_CLOSE
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


# The worker's end


def main() -> None:
    """Answer questions until the pipe closes, as it also does if the trainer is killed. The first is the function."""
    incoming, outgoing = pipes.take_the_pipes()
    if sys.platform != "win32":  # there, a lower priority could leave a worker no time at all
        os.nice(_NICENESS)
    function = None
    questions = pipes.messages_from(incoming, then=_exit_soon)
    for number, question in iter(questions.get, pipes.ENDED):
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
        pipes.send(outgoing, (number, result, fault))


def _exit_soon() -> None:
    """End this process even if an environment hangs."""
    time.sleep(_SECONDS_TO_CLOSE)
    os._exit(0)
