"""Asks a user's player for moves, one board a call, and turns every fault into words. `main` does so in a process of
its own, which imports little and talks to `evaluation/referee.py` through its standard input and output."""

import copy
import faulthandler
import io
import os
import pickle
import random
import signal
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.games.adapters.plain import Positions
from dqn_games.games.contract import State
from dqn_games.players.own import Act, act_of, actions_of, failure, load_function
from dqn_games.support.errors import InputError

LOAD_SECONDS = 60


def reply(act: Act, boards: Any, seconds: float) -> Any:
    """The move for a batch of one, or a text that says what the player did instead."""
    given, started = copy.deepcopy(boards), time.monotonic()
    try:
        answer = act(given)
    except BaseException as error:  # Ctrl-C reaches neither a worker nor a thread, so this is the player's own
        return failure(error) + (_advice(error) or _advice_on_batches(act, error))
    if time.monotonic() - started > seconds:
        return too_slow(seconds)
    if not isinstance(boards, Positions) and not _same(boards, given):
        return "changed the boards that it was given"
    try:
        answer = boards.actions_of(answer) if isinstance(boards, Positions) else answer
        return actions_of(answer, 1, shape=None)[0]
    except InputError as error:
        return str(error)


def too_slow(seconds: float) -> str:
    return f"took more than {seconds:g} s over a move"


def _advice(error: BaseException | None) -> str:
    """What to do about an error that a student may never have seen on their own machine. It follows the error."""
    if isinstance(error, EOFError) and "reading a line" in str(error):
        return '; nobody types in a tournament, so keep input() under `if __name__ == "__main__":`'
    if isinstance(error, FileNotFoundError):
        return "; put that file beside the player, and open it by its name alone"
    if isinstance(error, ModuleNotFoundError):
        return "; it is neither installed on this machine nor beside the player"
    return ""


def _advice_on_batches(act: Act, error: BaseException) -> str:
    """A function of `board` that trips over an array was probably written for a single board."""
    if not isinstance(error, ValueError | IndexError | TypeError):
        return ""
    code = getattr(act, "__code__", None)
    if code is None or "board" not in code.co_varnames[: code.co_argcount]:
        return ""
    return "; a player is given a batch of boards, not one board, and returns a list with a move for each"


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, State):
        return _same(list(vars(a).values()), list(vars(b).values()))
    if isinstance(a, np.ndarray) and a.dtype != object:
        return (a.shape, a.tobytes()) == (np.shape(b), np.asarray(b).tobytes())
    if isinstance(a, list | np.ndarray):
        return len(a) == len(b) and all(map(_same, a, b))
    return str(a) == str(b)


def main(path: str, name: str, in_a_row: str) -> None:
    """Sends None once the player has loaded, or why it has not. Then a `reply` for each board of each request."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    sys.stdin = io.TextIOWrapper(io.BytesIO())  # Windows takes its null device for a terminal, where input() differs
    sys.argv = [path]
    sys.path.append(str(Path(path).absolute().parent))  # for any process that the player starts with multiprocessing
    if hasattr(os, "register_at_fork"):  # a child that held the pipe open would hide a crash of this process
        os.register_at_fork(after_in_child=lambda: os.dup2(null, replies.fileno()))

    def send(message: object) -> None:
        pickle.dump(message, replies)
        replies.flush()

    def expect(seconds: float, seed: int) -> None:
        # Should the tournament be killed while the player hangs, even in C, this watchdog ends the process.
        faulthandler.dump_traceback_later(min(seconds, 1e6) + LOAD_SECONDS, exit=True, file=null)
        random.seed(seed)
        np.random.seed(seed)

    expect(LOAD_SECONDS, 0)
    try:
        act = act_of(load_function(Path(path), name), int(in_a_row))
    except InputError as error:
        return send(str(error) + _advice(error.__context__))
    send(None)
    while True:
        faulthandler.cancel_dump_traceback_later()
        if not requests.peek(1):
            os._exit(0)  # whatever threads the player has left running
        batches, seconds, seed = pickle.load(requests)
        expect(seconds * len(batches), seed)
        for boards in batches:
            send(reply(act, boards, seconds))
