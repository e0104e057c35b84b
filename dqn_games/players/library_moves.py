"""What `act` and a user's player say for a move, and the `legal=` masks that `act` takes.

Inside the package an action is a number from 0, which is its column in Q. A Gymnasium environment has numbers of its
own: they may start at -1, or be several for one move. Users see and give those.
"""

import reprlib
from dataclasses import replace
from typing import Any

import numpy as np

from dqn_games.games.contract import Environment
from dqn_games.games.game import Game, State
from dqn_games.games.plain.game import PlainGame
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError


class IllegalMoveError(InputError):
    """A player has named a move that it may not make."""


def moves_of(game: Game, actions: Array) -> Any:
    """Return the move for each of the actions [N]: an array of numbers, or a list of a plain class's own moves."""
    return [game.moves[action] for action in actions] if isinstance(game, PlainGame) else _numbers_of(game, actions)


def _numbers_of(game: Game, actions: Array) -> Array:
    return np.asarray(game.numbering.moves[actions]) if isinstance(game, Environment) else actions


def move_shape(game: Game) -> tuple[int, ...]:
    """Return the shape of one move, which is () for a single number."""
    return _numbers_of(game, np.zeros(1, int)).shape[1:]


def legal_action(game: Game, move: Any, legal: Array) -> int:
    """Return the action that a player's `move` stands for. It must be one that `legal` [actions] allows."""
    actions = np.flatnonzero(legal)
    moves = _numbers_of(game, actions)
    matches = (moves == move).reshape(len(moves), -1).all(axis=1)
    if not matches.any():
        allowed = reprlib.Repr()
        allowed.maxlist = 12
        raise IllegalMoveError(f"made an illegal move: action {move}, not one of {allowed.repr(moves.tolist())}")
    return int(actions[matches.argmax()])


def restricted(game: Game, state: State, legal: Any) -> State:
    """Return `state` with only the moves that `legal`, a mask for each board, allows. None allows all."""
    if legal is None:
        return state
    wanted = f"`legal` holds a mask for each board, with 0 or 1 for each of the {game.actions:,} actions"
    try:
        masks = [game.numbering.flags(mask) if isinstance(game, Environment) else np.asarray(mask) for mask in legal]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{wanted}: {error}") from None
    if len(masks) != len(state) or not all(m.shape == (game.actions,) and np.isin(m, (0, 1)).all() for m in masks):
        raise ValueError(wanted)
    allowed = state.legal & np.array(masks, bool).reshape(state.legal.shape)
    if len(stuck := np.flatnonzero(~allowed.any(axis=1))):
        raise ValueError(f"`legal` leaves no move on board {stuck[0]}")
    return replace(state, legal=allowed)
