"""A player of the user's own: a function of boards, an object with `act(boards)`, or an agent for Kaggle's ConnectX."""

import copy
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.plain.game import Positions
from dqn_games.own.calls import cause_of
from dqn_games.players.agent import NamedPlayer, move_numbers
from dqn_games.players.candidates import is_kaggles, positional_parameters
from dqn_games.players.process import NO_LIMIT, LostError, PlayerFile, PlayerProcess
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError, notice

Act = Callable[[Any], Any]
"""Takes a batch of boards, and returns a move for each."""

_KAGGLE_LIMITS = {"episodeSteps": 1000, "actTimeout": 2, "runTimeout": 1200, "agentTimeout": 60, "timeout": 2}


class IllegalMoveError(InputError):
    """A player has named a move that it may not make."""


class OwnPlayer(NamedPlayer):
    """A file's player runs in a process of its own, and a function runs here. A fault is an InputError that names it.

    A tournament asks through `tournaments/referee.py` instead.
    """

    def __init__(self, name: str, game: Game, function: PlayerFile | Callable[..., Any]) -> None:
        self.name, self.game, self.function = name, game, function
        self._process: PlayerProcess | None = None
        if isinstance(function, PlayerFile):
            self._process = PlayerProcess(function, line_length(game), in_tournament=False)
            try:
                self._process.start()
            except LostError as error:
                raise InputError(f"the player {name} did not load: {error}") from None
            if not function.name:
                notice(f"The player in {name} is {self._process.loaded_name}.")
        else:
            self._act = act_of(function, line_length(game))

    def choose(self, state: State, rng: Rng) -> Array:
        boards = self.game.unparse(state)
        try:
            if self._process:
                answer = self._ask(self._process, boards, rng)
            else:
                answer = moves_from(self._act, copy.deepcopy(boards))
            actions = [action_of(self.game, move, legal) for move, legal in zip(answer, state.legal, strict=True)]
        except (InputError, LostError) as error:
            raise InputError(f"the player {self.name} {error}") from error.__cause__
        return np.array(actions)

    def _ask(self, process: PlayerProcess, boards: Any, rng: Rng) -> Any:
        if not process.is_running:  # it has crashed, or was interrupted
            process.start()
        seed = int(rng.spawn(1)[0].integers(2**32))  # this leaves the numbers of `rng` to the game and the opponent
        process.ask([boards], NO_LIMIT, seed)
        reply = process.receive(NO_LIMIT, "never answered")
        if isinstance(reply, str):
            raise InputError(reply)
        return reply


class _Struct(dict[str, Any]):
    """Kaggle's agents read both `obs.board` and `obs["board"]`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no '{name}', only {', '.join(self)}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def function_of(player: Any) -> Callable[..., Any]:
    """Return what to call for a move: the function itself, or `act`. A class is made with no arguments."""
    try:
        made = player() if isinstance(player, type) and hasattr(player, "act") else player
    except (Exception, SystemExit) as error:
        raise InputError(f"the player {name_of(player)}, made with no arguments, {_failure(error)}") from error
    if isinstance(made, type) or not callable(act := getattr(made, "act", made)):
        raise InputError(f"a player is a function of boards or has a method act(boards), and {name_of(made)} is not")
    return act  # type: ignore[no-any-return]


def line_length(game: Game) -> int:
    """Return how many discs in a row win Connect Four, or 0 for any other game."""
    return int(getattr(game, "connect", 0)) if game.name == "connect4" else 0


def act_of(function: Callable[..., Any], in_a_row: int) -> Act:
    """A function of boards stays as it is. One like `agent(obs, config)` is called as kaggle-environments calls it.

    That is version 1.33. `obs.remainingOverageTime` is always 60, and `config` has Kaggle's default time limits.
    """
    if not is_kaggles(function, is_connect4=bool(in_a_row)):
        return function
    if not in_a_row:
        raise InputError(
            f"{name_of(function)} takes two arguments, as Kaggle's agents for connect4 do; in this game, a player "
            "takes only `boards`"
        )
    arguments = len(positional_parameters(function))

    def act(boards: Array) -> list[Any]:
        actions = []
        for board in boards:
            rows, columns = board.shape
            step = int(np.count_nonzero(board))
            observation = _Struct(board=board.ravel().tolist(), mark=1 + step % 2, step=step, remainingOverageTime=60)
            configuration = _Struct(rows=rows, columns=columns, inarow=in_a_row, **_KAGGLE_LIMITS)
            actions.append(function(*(observation, configuration)[:arguments]))
        return actions

    return act


def name_of(thing: object) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__))


def moves_from(act: Act, boards: Any) -> list[Any]:
    """Call a player, and return its moves as whole numbers. The text of an InputError follows the player's name."""
    count = len(boards)
    try:
        answer = act(boards)
    except (Exception, SystemExit) as error:
        raise InputError(_failure(error) + (advice_on(error) or _advice_on_batches(act, error))) from error
    if isinstance(boards, Positions):
        answer = boards.actions_of(answer)
    return _whole_moves(answer, count)


def action_of(game: Game, move: Any, legal: Array) -> int:
    """Return the action that a player's `move` stands for. It must be one that `legal` [actions] allows."""
    actions = np.flatnonzero(legal)
    moves = move_numbers(game, actions)
    _whole_moves([move], 1, moves.shape[1:])
    is_that_move = (moves == move).reshape(len(moves), -1).all(axis=1)
    if not is_that_move.any():
        short = reprlib.Repr()
        short.maxlist = 12
        raise IllegalMoveError(f"made an illegal move: action {move}, not one of {short.repr(moves.tolist())}")
    return int(actions[is_that_move.argmax()])


def _whole_moves(answer: Any, count: int, shape: tuple[int, ...] | None = None) -> list[Any]:
    """Return a player's answer as `count` moves of whole numbers. If a `shape` is given, each move must have it."""
    try:
        array = np.asarray(answer)
    except (ValueError, TypeError):  # its rows differ in length
        array = np.array(None)
    has_shape = array.shape[:1] == (count,) and shape in (None, array.shape[1:])
    is_whole = array.dtype.kind in "iuf" and all(float(number).is_integer() for number in array.flat)
    if not (has_shape and is_whole):
        given = " ".join(reprlib.repr(answer).split())
        boards = "1 board" if count == 1 else f"{count} boards"
        each = f"whole numbers in the shape {shape}" if shape else "one whole number"
        raise InputError(f"returned {given} for {boards}, not a list with {each} for each")
    as_ints = np.frompyfunc(int, 1, 1)  # Python's own numbers, which cannot overflow
    return list(as_ints(array).tolist())


def advice_on(error: BaseException | None) -> str:
    """Return advice, to follow an error that a student may never have seen on their own machine."""
    if isinstance(error, EOFError) and "reading a line" in str(error):
        return '; nobody can type to a player, so keep input() under `if __name__ == "__main__":`'
    if isinstance(error, FileNotFoundError):
        return "; put that file beside the player, and open it by its name alone"
    if isinstance(error, ModuleNotFoundError):
        return "; it is neither installed on this machine nor beside the player"
    return ""


def _advice_on_batches(act: Act, error: BaseException) -> str:
    """A function of `board` that trips over an array was probably written for a single board."""
    takes_one_board = any(parameter.name == "board" for parameter in positional_parameters(act))
    if takes_one_board and isinstance(error, ValueError | IndexError | TypeError):
        return "; a player is given a batch of boards, not one board, and returns a list with a move for each"
    return ""


def _failure(error: BaseException) -> str:
    """Return what a player did, to follow its name."""
    what = "exited" if isinstance(error, SystemExit) else "raised an error"
    return f"{what}: {cause_of(error)}"
