"""The life of a player's process. It talks to `process.py` through its standard input and output."""

import copy
import faulthandler
import io
import os
import pickle
import sys
import threading
from functools import partial
from typing import Any

import numpy as np
import psutil

from dqn_games.games.game import State
from dqn_games.games.plain.game import Positions
from dqn_games.own import pipes, user_code
from dqn_games.own.calls import cause_of, reseed
from dqn_games.players.candidates import the_player_in
from dqn_games.players.own import Act, act_of, advice_on, function_of, moves_from
from dqn_games.players.process import LOAD_SECONDS, NO_LIMIT, LostError, PlayerFile
from dqn_games.support.errors import InputError


def main() -> None:
    """Send the player's name once it has loaded, and then a reply for each batch of boards. A LostError ends all."""
    requests, replies = pipes.take_the_pipes()
    send = partial(pipes.send, replies)
    null = os.open(os.devnull, os.O_WRONLY)
    sys.stdin = io.TextIOWrapper(io.BytesIO())  # Windows takes its null device for a terminal, where input() differs

    def expect(seconds: float, seed: int) -> None:
        # Should the tournament be killed while the player hangs in C, where no thread runs, this ends the process.
        faulthandler.dump_traceback_later(min(seconds, NO_LIMIT) + LOAD_SECONDS, exit=True, file=null)
        reseed(seed)

    player, in_a_row, in_tournament, seconds, parent = pickle.load(requests)
    threading.Thread(target=_end_with, args=(psutil.Process(parent),), daemon=True).start()
    expect(seconds, 0)
    try:
        name, act = _loaded(pickle.loads(player), in_a_row)
        send(name)
        while True:
            faulthandler.cancel_dump_traceback_later()
            pickled_batches, count, seconds, seed = pickle.load(requests)
            batches = pickle.loads(pickled_batches)  # this may load the game's file
            expect(seconds * count, seed)
            for boards in batches:
                send(_reply(act, boards, in_tournament))
    except Exception as error:
        send(LostError(cause_of(error) + advice_on(error.__context__)))


def _loaded(player: Any, in_a_row: int) -> tuple[str, Act]:
    """Return the player's name in its file, if it has a file, and what to call."""
    name = ""
    if isinstance(player, PlayerFile):
        sys.argv = [str(player.path)]
        sys.path.insert(0, str(player.path.absolute().parent))
        module = user_code.load(player.path)
        if player.is_only_tried:
            return player.name, list
        name = player.name or the_player_in(player.path, vars(module), is_connect4=bool(in_a_row))
        player = function_of(user_code.member_of(module, name, "player"))
    return name, act_of(player, in_a_row)


def _reply(act: Act, boards: Any, in_tournament: bool) -> list[Any] | str:
    """Return the player's moves, or a text that says what it did instead."""
    given = copy.deepcopy(boards)
    try:
        moves = moves_from(act, given)
    except InputError as error:
        return str(error)
    if in_tournament and not isinstance(boards, Positions) and not _same(boards, given):
        return "changed the boards that it was given"
    return moves


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, State):
        return _same(list(vars(a).values()), list(vars(b).values()))
    if isinstance(a, np.ndarray) and a.dtype != object:
        return (a.shape, a.tobytes()) == (np.shape(b), np.asarray(b).tobytes())
    if isinstance(a, list | np.ndarray):
        return len(a) == len(b) and all(map(_same, a, b))
    return str(a) == str(b)


def _end_with(parent: psutil.Process) -> None:
    parent.wait()
    os._exit(0)
