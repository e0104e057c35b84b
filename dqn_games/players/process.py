"""Runs a user's player in a process of its own, which can be ended at any time. `worker.py` is the other end."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import time
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from dqn_games.own import pipes, user_code
from dqn_games.support import progress
from dqn_games.support.errors import InputError

LOAD_SECONDS = 60
NO_LIMIT = 1e6  # seconds

_MARK = "DQN_GAMES_PLAYER"  # in the environment of a player's process, and so of those that it starts


class PlayerFile(NamedTuple):
    """A player in a file. With an empty `name`, the file must hold one clear player."""

    path: Path
    name: str
    is_only_tried: bool = False  # the file is just loaded, in our own working directory, and is asked for no move


class LostError(Exception):
    """The player hung, or ended its process. The text follows its name."""


class PlayerProcess:
    """Each `start` gives the player as it was at first. A function or an object is copied to the process."""

    def __init__(self, player: PlayerFile | Callable[..., Any], in_a_row: int, in_tournament: bool) -> None:
        """`in_a_row` is Connect Four's, or 0. In a tournament, loading is timed and what is printed is dropped."""
        self.loaded_name = ""  # of the player in its file, once it has loaded
        self._in_a_row, self._in_tournament = in_a_row, in_tournament
        self._process: subprocess.Popen[bytes] | None = None
        self._folder: Path | None = None
        search_path = sys.path
        if isinstance(player, PlayerFile):
            if not os.path.isfile(player.path):  # noqa: PTH113 (false for any impossible path)
                raise InputError(f"there is no file {player.path}")
            search_path = user_code.callers_path()
            if not player.is_only_tried:
                self._folder = player.path.absolute().parent
                player = player._replace(path=Path(player.path.name))
        self._search_path = [str(Path(entry).absolute()) for entry in search_path]
        self._users_modules = user_code.users_modules()
        self._player = self._pickled(player)

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start(self) -> None:
        """Raises LostError if the player will not load."""
        mark = uuid.uuid4().hex
        try:
            self._process = pipes.start_python(
                "dqn_games.players.worker",
                self._search_path,
                stderr=subprocess.DEVNULL if self._in_tournament else None,
                cwd=self._folder,
                env={**os.environ, _MARK: mark, "PYTHONHASHSEED": "0"},  # so that a set's order is always the same
            )
        except OSError as error:
            raise LostError(f"could not be started: {error}") from None
        self._end = weakref.finalize(self, _end, self._process, mark)
        self._replies = pipes.messages_from(self._process.stdout)
        seconds = LOAD_SECONDS if self._in_tournament else NO_LIMIT
        self._send((self._player, self._in_a_row, self._in_tournament, seconds, os.getpid()))
        self.loaded_name = self.receive(seconds, f"took more than {LOAD_SECONDS} s to load")

    def ask(self, batches: list[Any], seconds: float, seed: int) -> None:
        """Set the player to work. `receive` then gives a reply for each batch of boards."""
        self._send((self._pickled(batches), len(batches), seconds, seed))

    def receive(self, seconds: float, late: str) -> Any:
        """Return the next reply. If none comes, the process is stopped, and LostError has `late` or another cause."""
        deadline = time.monotonic() + seconds
        try:
            while (seconds_left := deadline - time.monotonic()) > 0:
                with contextlib.suppress(queue.Empty):
                    reply = self._replies.get(timeout=min(pipes.LONGEST_WAIT, seconds_left))
                    if reply is pipes.ENDED:
                        assert self._process
                        raise LostError(f"ended its process, with code {self._process.wait()}")
                    if isinstance(reply, LostError):
                        raise reply
                    return reply
                progress.report()
            raise LostError(late)
        except BaseException:  # after Ctrl-C too, since a later question would get the reply to this one
            self.stop()
            raise

    def stop(self) -> None:
        if self._process:
            self._process = None
            self._end()

    def _pickled(self, thing: object) -> bytes:
        try:
            return pipes.pickled(thing, self._users_modules)
        except Exception as error:
            raise InputError(
                f"needs something that cannot be copied to a player's process ({error}); "
                "put it in a file, and give FILE.py:Name"
            ) from None

    def _send(self, message: object) -> None:
        assert self._process
        pipes.send(self._process.stdin, message)


def _end(process: "subprocess.Popen[bytes]", mark: str) -> None:
    """End a player's process and all that it started. Those may have no parent to be found by, but have the mark."""
    for other in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if other.environ().get(_MARK) == mark:
                other.kill()
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
    pipes.close(process.stdin)
