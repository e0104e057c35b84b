"""Copies and reads one object of a plain class, and gives it its chance. Each fault is explained in one line."""

import copy
import random
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from dqn_games.own.calls import reseed, seeded
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError, shown

MEMBERS = ("board", "player", "legal_moves", "play", "winner")
LARGEST_NUMBER = 30_000  # on a board
_AT_ONCE = 16  # calls between two looks at whether chance was drawn

Result = TypeVar("Result")


def copied(position: Any, shares_moves: bool = False) -> Any:
    """Return a deep copy. The board's rows are copied by slicing, which is much faster."""
    done: dict[int, Any] = {}
    board = position.board
    if type(board) is list and all(type(row) is list and not (row and type(row[0]) is list) for row in board):
        rows = done[id(board)] = [row[:] for row in board]
        done.update(zip(map(id, board), rows, strict=True))
    if shares_moves:
        done[id(position.moves)] = position.moves
    return copy.deepcopy(position, done)


def after_move(position: Any, move: Hashable, rng: Rng) -> tuple[Any, int | None]:
    """Return a copy in which the move is made, and the seed of its chance if it had any."""

    def make(_: int) -> Any:
        after = copied(position)
        after.play(move)
        return after

    (after,), (seed,) = with_chance(make, 1, rng)
    return after, seed


def board_of(position: Any) -> Array:
    """Return the board as whole numbers. Rows of different lengths are filled up with zeros."""
    try:
        board = np.array(position.board)
    except ValueError:
        board = _filled_up(position.board)
    whole = board.dtype.kind in "iub" or (board.dtype.kind == "f" and (board % 1 == 0).all())
    if not whole or not board.ndim or not board.size:
        raise InputError(
            f"`board` must be a nested list of whole numbers, such as 0 for empty and 1 and 2 for the players' "
            f"pieces, not {shown(position.board)}"
        )
    return board


def _filled_up(rows: Any) -> Array:
    try:
        width = max(map(len, rows))
        return np.array([[*row, *[0] * (width - len(row))] for row in rows])
    except (TypeError, ValueError):
        return np.array(None)


def seat_of(position: Any) -> int:
    """Return the seat to move, counted from 0."""
    if position.player not in (1, 2):
        raise InputError(f"`player` must be 1 or 2, not {shown(position.player)}")
    return int(position.player) - 1


def winner_of(position: Any) -> int:
    """Return 1 or 2, or 0 if nobody has won."""
    winner = position.winner()
    if winner is True or winner is np.True_ or winner not in (None, 0, 1, 2):
        raise InputError(f"winner() must return 1 or 2, or else 0 or None, also for a draw; it gave {shown(winner)}")
    return int(winner or 0)


def legal_actions(position: Any, action_of_move: dict[Hashable, int]) -> list[int]:
    moves = position.legal_moves()
    if not isinstance(moves, Iterable):
        raise InputError(f"legal_moves() must return a list of moves, empty if there are none, not {shown(moves)}")
    actions = []
    for move in moves:
        try:
            actions.append(action_of_move[move])
        except TypeError:
            raise InputError(f"legal_moves() gave {shown(move)}; a move must be hashable, so use a tuple") from None
        except KeyError:
            if listed_moves(position):
                raise InputError(f"legal_moves() gave {shown(move)}, which is not in `moves`") from None
            raise InputError(
                f"legal_moves() gave {shown(move)}, which is not a (row, column) of the board; so the class needs "
                "`moves`, a list of every move that can ever be made. docs/own-game.md shows one for pieces that move"
            ) from None
    return actions


def listed_moves(position: Any) -> list[Hashable]:
    """Return a new game's `moves`. The list is empty if there are none, or if that name means a count or a history."""
    moves = getattr(position, "moves", ())
    moves = moves() if callable(moves) else moves
    if not isinstance(moves, Iterable):
        return []
    # The order of a set differs from one process to the next.
    ordered = sorted(moves, key=repr) if isinstance(moves, set | frozenset) else list(moves)
    try:
        return list(dict.fromkeys(ordered))
    except TypeError:
        raise InputError("every move in `moves` must be hashable, so use tuples and not lists") from None


def every_move(position: Any) -> list[Hashable]:
    """Return a new game's `moves`, or else its board's cells."""
    if moves := listed_moves(position):
        return moves
    if board_of(position).ndim != 2:
        raise InputError("the board is not rows of cells, so the class needs `moves`, a list of every possible move")
    return [(row, column) for row, cells in enumerate(position.board) for column in range(len(cells))]


def with_chance(make: Callable[[int], Result], count: int, rng: Rng) -> tuple[list[Result], list[int | None]]:
    """Call `make(0)` to `make(count - 1)`, with any chance in them taken from `rng`. Return the results and seeds.

    `rng` is drawn from only if some call uses `random` or `numpy.random`, since that is how a search knows that an
    outcome is certain. So the calls are first tried as they are, and made again from seeds if they drew.
    """
    with seeded(None):
        before = _random_states()
        results: list[Result] = []
        for start in range(0, count, _AT_ONCE):
            results += map(make, range(start, min(count, start + _AT_ONCE)))
            if _random_states() != before:
                return _made_from_seeds(make, rng.integers(2**32, size=count).tolist())
        return results, [None] * count


def _made_from_seeds(make: Callable[[int], Result], seeds: list[int]) -> tuple[list[Result], list[int | None]]:
    results = []
    for n, seed in enumerate(seeds):
        reseed(seed)
        results.append(make(n))
    return results, list(seeds)


def _random_states() -> tuple[Any, Any]:
    """Return something that changes whenever `random` or `numpy.random` is drawn from."""
    _, key, *rest = np.random.get_state()
    return random.getstate(), (np.asarray(key).tobytes(), *rest)


def replayed(plain: type, steps: Sequence[tuple[Hashable, int | None]]) -> Any:
    """Return the position after `steps`, each a move and its seed. The first step is the start, and has no move."""
    (_, first_seed), *moves = steps
    with seeded(first_seed):
        position = plain()
        for move, seed in moves:
            if seed is not None:
                reseed(seed)
            position.play(move)
    return position
