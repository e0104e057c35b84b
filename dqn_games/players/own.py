"""A player of the user's own: a function of boards, or an object with `act(boards)`."""

import copy
import reprlib
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.games.contract import Game, State
from dqn_games.support import user_code
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError

Act = Callable[[Any], Any]


class OwnPlayer:
    """Any fault is an InputError that names the player. A tournament asks through `worker.py` instead."""

    def __init__(self, name: str, game: Game, act: Act) -> None:
        self.name, self.game, self.act = name, game, act

    def choose(self, state: State, rng: Rng) -> Array:
        boards = copy.deepcopy(self.game.unparse(state))
        try:
            answer = self.act(boards)
        except (Exception, SystemExit) as error:
            raise InputError(f"the player {self.name} {failure(error)}") from error
        try:
            actions = actions_of(answer, len(state))
            for action, legal in zip(actions, state.legal, strict=True):
                _check_legal(action, legal)
        except InputError as error:
            raise InputError(f"the player {self.name} {error}{_place(self.act)}") from None
        return np.array(actions)


def load_act(path: Path, name: str) -> Act:
    return act_of(user_code.member(path, name, "player"))


def act_of(player: Any) -> Act:
    """A class is made with no arguments."""
    try:
        made = player() if isinstance(player, type) and hasattr(player, "act") else player
    except (Exception, SystemExit) as error:
        raise InputError(f"the player {name_of(player)}, made with no arguments, {failure(error)}") from error
    if isinstance(made, type) or not callable(act := getattr(made, "act", made)):
        raise InputError(f"a player is a function of boards or has a method act(boards), and {name_of(made)} is not")
    return act  # type: ignore[no-any-return]


def name_of(thing: object) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__))


def failure(error: BaseException) -> str:
    """What a player did, to follow its name. The error was caught just outside the player."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    text = f"{type(error).__name__}: {error}"
    if frames:  # of a notebook's function, the innermost frame in its own cell
        frame = [frame for frame in frames if frame.filename == frames[0].filename][-1]
        text = f"{frame.name}, line {frame.lineno}: {text}"
    return f"{'exited' if isinstance(error, SystemExit) else 'raised an error'}: {user_code.blame(error) or text}"[:400]


def actions_of(answer: Any, count: int) -> list[int]:
    try:
        array = np.asarray(answer)
    except (ValueError, TypeError):  # ragged
        array = np.array(None)
    if array.shape != (count,) or array.dtype.kind not in "iuf" or not all(float(a).is_integer() for a in array):
        given = " ".join(reprlib.repr(answer).split())
        boards = f"{count} board{'s' * (count != 1)}"
        raise InputError(f"returned {given} for {boards}, not a list with one whole number for each")
    return [int(action) for action in array]


def _check_legal(action: int, legal: Array) -> None:
    if not (0 <= action < len(legal) and legal[action]):
        allowed = reprlib.Repr()
        allowed.maxlist = 12
        raise InputError(
            f"made an illegal move: action {action}, not one of {allowed.repr(legal.nonzero()[0].tolist())}"
        )


def _place(act: Act) -> str:
    code = getattr(act, "__code__", None)
    return f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
