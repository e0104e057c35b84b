"""Plays a plain class's games at random, and explains the first of the usual mistakes that it meets."""

import contextlib
import inspect
import io
import pickle
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from dqn_games.games.checker import require
from dqn_games.games.game import DEFAULT_MOVE_LIMIT, MAX_ACTIONS, MAX_CELLS
from dqn_games.games.plain import rules
from dqn_games.own.calls import seeded
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError

_GAMES = 32
_ENOUGH_MOVES = 20_000  # in all games together
_CLOSELY = 2  # games in which every move is checked against a copy
_CLOSE_MOVES = 200  # of each
_MOVES_TRIED_FOR_SECRETS = 600
_SIBLINGS = 4  # moves that are compared in one position

_SHARED = (
    "is shared between games: a move in one changed another. Make it anew in __init__, as `self.{0} = ...`, and not "
    "in the class's body, in a global or in a default argument"
)


class Findings(NamedTuple):
    """This is what the random games showed about a plain class."""

    moves: list[Hashable]  # every move that can ever be made
    keeps_moves: bool  # each object has its own `moves`, which never changes, so that copies can share it
    shape: tuple[int, ...]
    seen_range: tuple[int, int]  # the lowest and the highest number on their boards
    board_range: tuple[int, int]  # the class's own, if it declares one
    secret: str  # an attribute that a player may not see


def check_plain(plain: type) -> Findings:
    rng = np.random.default_rng(0)
    first = _new_game(plain, rng)
    moves, shape = rules.every_move(first), rules.board_of(first).shape
    require(2 <= len(moves) <= MAX_ACTIONS, f"a game has from 2 to {MAX_ACTIONS:,} moves, and this has {len(moves):,}")
    require(np.prod(shape) <= MAX_CELLS, f"a board has at most {MAX_CELLS:,} cells")
    limit = getattr(first, "move_limit", DEFAULT_MOVE_LIMIT)
    require(type(limit) is int and limit >= 1, "`move_limit` must be a number of moves")
    _check_that_games_keep_apart(plain, moves, rng)

    tester = _Tester(plain, moves, shape, rng)
    for n in range(_GAMES):
        if tester.moves_made < _ENOUGH_MOVES:
            tester.play_game(min(limit, DEFAULT_MOVE_LIMIT), closely=n < _CLOSELY)
    require(len(tester.seats) == 2, "`player` never changed; end play() with `self.player = 3 - self.player`")
    require(
        tester.ended or limit != DEFAULT_MOVE_LIMIT,
        f"no game of random moves ended within {limit:,} moves; if that is meant, give the class a `move_limit`",
    )
    largest = rules.LARGEST_NUMBER
    require(max(-tester.lowest, tester.highest) <= largest, f"the numbers on a board must lie within ±{largest:,}")
    seen_range = (tester.lowest, tester.highest if tester.lowest else max(tester.highest, 2))
    board_range = _declared_range(first, tester) or seen_range
    return Findings(moves, tester.keeps_moves, shape, seen_range, board_range, _secret_of(first, moves, rng))


def _declared_range(position: Any, tester: "_Tester") -> tuple[int, int] | None:
    declared = getattr(position, "board_range", None)
    if declared is None:
        return None
    is_pair = isinstance(declared, tuple | list) and len(declared) == 2
    require(
        is_pair and all(isinstance(number, int | np.integer) for number in declared) and declared[0] < declared[1],
        "`board_range` must be the lowest and the highest number that a board can hold, such as (0, 20)",
    )
    lowest, highest = min(0, int(declared[0])), max(0, int(declared[1]))  # 0 fills up a short row
    for number in (tester.lowest, tester.highest):
        require(lowest <= number <= highest, f"a board held {number}, which is outside `board_range`")
    require(max(-lowest, highest) <= rules.LARGEST_NUMBER, f"`board_range` must lie within ±{rules.LARGEST_NUMBER:,}")
    return lowest, highest


def _new_game(plain: type, rng: Rng) -> Any:
    try:
        inspect.signature(plain).bind()
    except TypeError:
        raise InputError(f"{plain.__name__}() must make a new game, so give every argument a default") from None
    (position,), _ = rules.with_chance(lambda _: plain(), 1, rng)
    for name in rules.MEMBERS:
        require(hasattr(position, name), f"{plain.__name__} has no `{name}`; a game needs {', '.join(rules.MEMBERS)}")
    for name in ("legal_moves", "play", "winner"):
        require(callable(getattr(position, name)), f"`{name}` must be a method, so that it can be called as {name}()")
    if isinstance(rows := position.board, list) and rows and isinstance(rows[0], list):
        require(
            len(set(map(id, rows))) == len(rows),
            "the board's rows are all the same list; make them with `[[0] * COLUMNS for _ in range(ROWS)]`",
        )
    try:
        rules.copied(position)
    except TypeError as error:
        raise InputError(
            f"a game must be copied for each move, and this holds something that cannot be: {error}"
        ) from None
    return position


def _check_that_games_keep_apart(plain: type, moves: list[Hashable], rng: Rng) -> None:
    """A move in one game must change neither another game, nor a copy."""
    one, other = _new_game(plain, rng), _new_game(plain, rng)
    require(not rules.winner_of(one), "winner() names a winner before the first move")
    actions = rules.legal_actions(one, {move: n for n, move in enumerate(moves)})
    require(actions, "legal_moves() is empty before the first move")
    bystanders = [other, rules.copied(one)]
    before = [_contents(bystander) for bystander in bystanders]
    own = _contents(one)
    with seeded(0):
        result = one.play(moves[min(actions)])
    require(
        not (isinstance(result, plain) and _contents(one) == own),
        "play() returned a new game and left this one as it was; it must change `self`",
    )
    for bystander, old in zip(bystanders, before, strict=True):
        for name, value in _contents(bystander).items():
            require(value == old.get(name), f"`{name}` {_SHARED.format(name)}")


def _contents(position: Any) -> dict[str, str]:
    """Return, as text, the board, the player, and every list, set and array of the object or its class."""
    members = {name: value for kind in reversed(type(position).__mro__[:-1]) for name, value in vars(kind).items()}
    members |= getattr(position, "__dict__", {})
    # A dict in the class's body may be a cache, which all games can rightly share.
    kinds = (list, set, np.ndarray)
    contents = {name: repr(value) for name, value in members.items() if isinstance(value, kinds)}
    return {**contents, "board": repr(rules.board_of(position).tolist()), "player": repr(position.player)}


class _Tester:
    """A tester plays random games one at a time, checks their moves, and notes what it meets."""

    def __init__(self, plain: type, moves: list[Hashable], shape: tuple[int, ...], rng: Rng) -> None:
        self._plain, self._moves, self._shape, self._rng = plain, moves, shape, rng
        self._action_of_move = {move: action for action, move in enumerate(moves)}
        self.lowest = self.highest = self.moves_made = 0
        self.seats: set[int] = set()
        self.ended, self.keeps_moves = False, True

    def play_game(self, limit: int, closely: bool) -> None:
        (position,), (seed,) = rules.with_chance(lambda _: self._plain(), 1, self._rng)
        steps: list[tuple[Hashable, int | None]] = [(None, seed)]
        while (actions := self._look(position)) and len(steps) <= limit:
            self.seats.add(rules.seat_of(position))
            move = self._moves[actions[self._rng.integers(len(actions))]]
            before = self._board(position)
            after, seed = rules.after_move(position, move, self._rng)
            if closely and len(steps) <= _CLOSE_MOVES:
                require(np.array_equal(before, self._board(position)), f"`board` {_SHARED.format('board')}")
                require(
                    actions == self._look(position),
                    "legal_moves() or winner() gave two answers for one position; they must not use chance or "
                    "anything that games share",
                )
            position = after
            steps.append((move, seed))
        self.moves_made += len(steps)
        self.ended |= not actions
        self.keeps_moves &= "moves" in getattr(position, "__dict__", ()) and rules.listed_moves(position) == self._moves
        again = rules.replayed(self._plain, steps)
        require(
            np.array_equal(self._board(again), self._board(position)) and self._look(again) == actions,
            "the same moves gave two different games; keep all of a game on `self`, and take chance from the "
            "functions of `random` or `numpy.random`, without seeding them",
        )

    def _look(self, position: Any) -> list[int]:
        """Return the legal actions in order, which are none once the game is over."""
        board = self._board(position)
        actions = [] if rules.winner_of(position) else rules.legal_actions(position, self._action_of_move)
        require(np.array_equal(board, self._board(position)), "legal_moves() or winner() changed the board")
        self.lowest, self.highest = min(self.lowest, int(board.min())), max(self.highest, int(board.max()))
        return sorted(set(actions))

    def _board(self, position: Any) -> Array:
        board = rules.board_of(position)
        require(board.shape == self._shape, f"the board changed its shape from {self._shape} to {board.shape}")
        return board


def _secret_of(first: Any, moves: list[Hashable], rng: Rng) -> str:
    """Return an attribute that a player may not be able to see, or "" if there is none.

    A player who knows every move so far knows the whole game. So a secret comes from chance that is kept outside
    `board`, or from a move that leaves the same board as another one. A class may also say so itself.
    """
    declared = getattr(first, "perfect_information", None)
    require(declared in (None, True, False), "`perfect_information` must be True or False")
    if declared is not None:
        return "" if declared else "a secret"

    plain, action_of_move = type(first), {move: action for action, move in enumerate(moves)}
    for _ in range(_GAMES):
        if name := _difference(first, _new_game(plain, rng)):
            return f"`{name}`"
    position, tried = first, 0
    while tried < _MOVES_TRIED_FOR_SECRETS:
        actions = [] if rules.winner_of(position) else sorted(rules.legal_actions(position, action_of_move))
        if not actions:
            position = _new_game(plain, rng)
            continue
        by_view: dict[bytes, Any] = {}
        for action in rng.permutation(actions)[:_SIBLINGS]:
            after, seed = rules.after_move(position, moves[action], rng)
            tried += 1
            if rules.winner_of(after) or not rules.legal_actions(after, action_of_move):
                continue  # nobody moves there
            view = rules.board_of(after).tobytes() + bytes([rules.seat_of(after)])
            look_alike = by_view.setdefault(view, after)
            other_outcome = after if seed is None else rules.after_move(position, moves[action], rng)[0]
            if name := _difference(after, look_alike) or _difference(after, other_outcome):
                return f"`{name}`"
        position = after
    return ""


def _difference(one: Any, other: Any) -> str:
    """Return the first attribute in which two games differ, beside those that the agent is shown."""
    if one is other:
        return ""
    theirs = _attributes(other)
    for name, value in _attributes(one).items():
        if name not in ("board", "player", "moves") and _as_bytes(value) != _as_bytes(theirs.get(name)):
            return name
    return ""


def _attributes(position: Any) -> dict[str, Any]:
    slots = [name for kind in type(position).__mro__ for name in getattr(kind, "__slots__", ())]
    return {name: getattr(position, name, None) for name in slots} | getattr(position, "__dict__", {})


class _Describer(pickle.Pickler):
    """It names classes and functions without looking them up, since a user's may be local ones."""

    def persistent_id(self, thing: object) -> str | None:
        return thing.__qualname__ if isinstance(thing, type) or inspect.isfunction(thing) else None


def _as_bytes(value: object) -> bytes:
    """Return bytes that differ for different values. They are only compared, and never read back."""
    buffer = io.BytesIO()
    with contextlib.suppress(TypeError, pickle.PicklingError):  # a library's object, such as a picture
        _Describer(buffer).dump(value)
    return buffer.getvalue()
