"""A player of the user's own: a function of boards, an object with `act(boards)`, or an agent for Kaggle's ConnectX."""

import copy
import inspect
import reprlib
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.games.adapters.plain import Positions
from dqn_games.games.contract import Game, State
from dqn_games.players.candidates import are_kaggles, the_player_in
from dqn_games.players.library_moves import legal_action, move_shape
from dqn_games.support import user_code
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError
from dqn_games.support.own_imports import shown_names

Act = Callable[[Any], Any]
"""Takes a batch of boards, and returns a move for each."""

_KAGGLE_LIMITS = {"episodeSteps": 1000, "actTimeout": 2, "runTimeout": 1200, "agentTimeout": 60, "timeout": 2}


class OwnPlayer:
    """Any fault is an InputError that names the player. A tournament asks through `worker.py` instead."""

    def __init__(self, name: str, game: Game, function: Callable[..., Any]) -> None:
        self.name, self.game, self.function = name, game, function
        self.act = act_of(function, line_length(game))

    def choose(self, state: State, rng: Rng) -> Array:
        boards = copy.deepcopy(self.game.unparse(state))
        try:
            answer = self.act(boards)
        except (Exception, SystemExit) as error:
            raise InputError(f"the player {self.name} {failure(error)}") from error
        try:
            answer = boards.actions_of(answer) if isinstance(boards, Positions) else answer
            moves = actions_of(answer, len(state), move_shape(self.game))
            actions = [legal_action(self.game, move, legal) for move, legal in zip(moves, state.legal, strict=True)]
        except InputError as error:
            raise InputError(f"the player {self.name} {error}{_place(self.function)}") from None
        return np.array(actions)


class _Struct(dict[str, Any]):
    """Kaggle's agents read both `obs.board` and `obs["board"]`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no '{name}', only {', '.join(self)}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def load_function(path: Path, name: str) -> Callable[..., Any]:
    """Run a player's file. With an empty `name`, the file must hold one clear player."""
    return function_of(user_code.member(path, name or the_player_in(path), "player"))


def function_of(player: Any) -> Callable[..., Any]:
    """Return what to call for a move: the function itself, or `act`. A class is made with no arguments."""
    try:
        made = player() if isinstance(player, type) and hasattr(player, "act") else player
    except (Exception, SystemExit) as error:
        raise InputError(f"the player {name_of(player)}, made with no arguments, {failure(error)}") from error
    if isinstance(made, type) or not callable(act := getattr(made, "act", made)):
        raise InputError(f"a player is a function of boards or has a method act(boards), and {name_of(made)} is not")
    return act  # type: ignore[no-any-return]


def line_length(game: Game) -> int:
    """The discs in a row that win Connect Four; 0 for any other game."""
    return int(getattr(game, "connect", 0)) if game.name == "connect4" else 0


def act_of(function: Callable[..., Any], in_a_row: int) -> Act:
    """A function of boards stays as it is. One like `agent(obs, config)` is called as kaggle-environments calls it."""
    if not _is_kaggles(function):
        return function
    if not in_a_row:
        raise InputError(
            f"{name_of(function)} takes two arguments, as Kaggle's agents for connect4 do; in this game, a player "
            "takes only `boards`"
        )

    def act(boards: Array) -> list[Any]:
        actions = []
        for board in boards:
            rows, columns = board.shape
            step = int(np.count_nonzero(board))
            observation = _Struct(board=board.ravel().tolist(), mark=1 + step % 2, step=step, remainingOverageTime=60)
            configuration = _Struct(rows=rows, columns=columns, inarow=in_a_row, **_KAGGLE_LIMITS)
            actions.append(function(observation, configuration))
        return actions

    return act


def _is_kaggles(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # some functions written in C have no signature
        return False
    positional = [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    required = [one for one in positional if one.default is one.empty]
    return len(required) == 2 or are_kaggles([one.name for one in positional])


def name_of(thing: object) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__))


def failure(error: BaseException) -> str:
    """What a player did, to follow its name. The error was caught just outside the player."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if frame.filename != __file__]
    text = f"{type(error).__name__}: {error}"
    if frames:  # of a notebook's function, the innermost frame in its own cell
        frame = [frame for frame in frames if frame.filename == frames[0].filename][-1]
        text = f"{frame.name}, line {frame.lineno}: {text}"
    return f"{'exited' if isinstance(error, SystemExit) else 'raised an error'}: {user_code.blame(error) or text}"[:400]


def actions_of(answer: Any, count: int, shape: tuple[int, ...] | None = ()) -> list[Any]:
    """Return a player's answer as `count` moves of whole numbers. A move has that `shape`, or with None, any."""
    try:
        array = np.asarray(answer)
    except (ValueError, TypeError):  # ragged
        array = np.array(None)
    fits = array.shape[:1] == (count,) and shape in (None, array.shape[1:])
    if not fits or array.dtype.kind not in "iuf" or not all(float(a).is_integer() for a in array.flat):
        given = " ".join(reprlib.repr(answer).split())
        boards = f"{count} board{'s' * (count != 1)}"
        each = f"whole numbers in the shape {shape}" if shape else "one whole number"
        raise InputError(f"returned {given} for {boards}, not a list with {each} for each")
    return list(np.frompyfunc(int, 1, 1)(array).tolist())


def _place(function: Callable[..., Any]) -> str:
    code = getattr(function, "__code__", None)
    if code is None:
        return ""
    return f" ({shown_names.get(code.co_filename, code.co_filename)}, line {code.co_firstlineno})"
