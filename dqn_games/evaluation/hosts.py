"""Where a user's player runs during a tournament: somewhere that can be given up on."""

import contextlib
import ctypes
import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import psutil

from dqn_games.games.contract import Game
from dqn_games.players import worker
from dqn_games.players.own import Act, line_length
from dqn_games.support import progress

T = TypeVar("T")

# Not multiprocessing, whose `spawn` runs the caller's script again.
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from dqn_games.players.worker import main; main(*sys.argv[2:])"
)
_MARK = "DQN_GAMES_PLAYER"  # in the environment of a player's process, and so of those that it starts
_LOAD_TOO_SLOW = f"took more than {worker.LOAD_SECONDS} s to load"


class LostError(Exception):
    """The player hung, or ended its process. The text follows its name."""


class Host(ABC):
    _replies: "queue.SimpleQueue[Any]"

    @abstractmethod
    def start(self) -> None:
        """Also after `stop`. Raises LostError if the player will not load."""

    @abstractmethod
    def ask(self, batches: list[Any], seconds: float, seed: int) -> None:
        """Set the player to work. `receive` then gives a `worker.reply` for each batch."""

    @abstractmethod
    def stop(self) -> None: ...

    def receive(self, seconds: float, late: str) -> Any:
        return _next(self._replies, seconds, late)


class ProcessHost(Host):
    """For a file's player. Nothing that it does to its own process reaches the tournament."""

    def __init__(self, path: Path, name: str, game: Game, folder: Path | None = None) -> None:
        """`folder` is the player's working directory, by default the tournament's own."""
        self._arguments = [str(path), name, str(line_length(game))]
        self._folder = folder
        self._mark = uuid.uuid4().hex
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        search_path = json.dumps([str(Path(entry).absolute()) for entry in sys.path])
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, search_path, *self._arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=self._folder,
                env={**os.environ, _MARK: self._mark},
                process_group=None if sys.platform == "win32" else 0,
            )
        except (OSError, ValueError) as error:  # such as a name that no command line can hold
            raise LostError(f"could not be started: {error}") from None
        self._replies = queue.SimpleQueue()
        threading.Thread(target=self._read, args=(self._process, self._replies), daemon=True).start()
        if refusal := self.receive(worker.LOAD_SECONDS, _LOAD_TOO_SLOW):
            raise LostError(refusal)

    def ask(self, batches: list[Any], seconds: float, seed: int) -> None:
        assert self._process and self._process.stdin
        with contextlib.suppress(OSError):  # if it has died, `receive` says so
            self._process.stdin.write(pickle.dumps((batches, seconds, seed)))
            self._process.stdin.flush()

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is None or process.stdin is None:
            return
        with contextlib.suppress(psutil.Error, OSError):
            for child in psutil.Process(process.pid).children(recursive=True) if process.poll() is None else ():
                child.kill()
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
        # Once a player has crashed, what it started has no parent to be found by. But it has inherited the mark.
        for other in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if other.environ().get(_MARK) == self._mark:
                    other.kill()
        with contextlib.suppress(OSError):
            process.stdin.close()

    @staticmethod
    def _read(process: "subprocess.Popen[bytes]", replies: "queue.SimpleQueue[Any]") -> None:
        assert process.stdout
        with process.stdout, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                replies.put(pickle.load(process.stdout))
        replies.put(LostError(f"ended its process, with code {process.wait()}"))


class ThreadHost(Host):
    """For a function or an object, which may not survive a move to another process."""

    def __init__(self, act: Act) -> None:
        self._act, self._thread, self._stopped = act, threading.Thread(), threading.Event()

    def start(self) -> None:
        self._replies, self._stopped = queue.SimpleQueue(), threading.Event()

    def ask(self, batches: list[Any], seconds: float, seed: int) -> None:
        replies, stopped = self._replies, self._stopped

        def work() -> None:
            with contextlib.suppress(SystemExit):
                for boards in batches:
                    if not stopped.is_set():
                        replies.put(worker.reply(self._act, boards, seconds))

        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(0.05)
        _abandon(self._thread)


def loaded_in_time(load: Callable[[], T]) -> T:
    """For what runs a user's file in this process."""
    results: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def work() -> None:
        try:
            results.put(load())
        except Exception as error:
            results.put(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        return _next(results, worker.LOAD_SECONDS, _LOAD_TOO_SLOW)  # type: ignore[no-any-return]
    except (LostError, KeyboardInterrupt):
        _abandon(thread)
        raise


def _next(results: "queue.SimpleQueue[Any]", seconds: float, late: str) -> Any:
    """Waits in short spells, since Windows hears no Ctrl-C during one."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = results.get(timeout=min(0.2, seconds))
        except queue.Empty:
            if time.monotonic() > deadline:
                raise LostError(late) from None
            progress.report()
        else:
            if isinstance(result, Exception):
                raise result
            return result


def _abandon(thread: threading.Thread) -> None:
    """A thread cannot be killed, but it can be made to raise as soon as it next runs Python."""
    if thread.is_alive() and thread.ident:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit))
