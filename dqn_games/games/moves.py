"""Makes moves in any game for general code, and holds the one rule by which values flow back along a move."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar, cast

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError

Number = TypeVar("Number", float, Array)


def backup(reward: Number, discount: Number, value: Number) -> Number:
    """Return what a move is worth to its mover. Targets, search and reviews all use this rule.

    `value` is the next position's, to whoever moves there, so `discount` carries a sign: see `Moves`.
    """
    return reward + discount * value  # type: ignore[no-any-return]


class Moves(NamedTuple):
    """These are K moves, each as its mover sees it."""

    parents: Array  # the game that each was made in
    actions: Array
    after: State
    rewards: Array
    signs: Array  # 1 if the same seat moves next, -1 if the other does, 0 if the game is finished
    certain: bool  # no chance was drawn, so these outcomes are the only ones


def make_moves(game: Game, state: State, parents: Array, actions: Array, rng: Rng, to_value: bool = False) -> Moves:
    """Play `actions` [K] in `state[parents]`. A game is never asked to step a batch of none."""
    before, drawn = state[parents], _draws(rng)
    step = game.step_to_value if to_value and game.is_opaque else game.step
    after = step(before, actions, rng) if len(actions) else before
    return Moves(parents, actions, after, *as_mover_sees(before, after), _draws(rng) == drawn)


def children(game: Game, state: State, rng: Rng, moves: Array | None = None, to_value: bool = False) -> Moves:
    """Play every move that `moves` [B, A] marks; by default, every legal one."""
    parents, actions = np.nonzero(state.legal if moves is None else moves)
    return make_moves(game, state, parents, actions, rng, to_value)


def require_no_secret(game: Game, who: str, instead: str) -> None:
    """Refuse a method that tries moves in play, where that would show it what a player cannot see."""
    if game.secret_in_position:
        raise InputError(
            f"{who} would see more than `board`, since {game.name} keeps {game.secret_in_position} outside it; "
            f"{instead}. If both players can see all of a game, give the class the line `perfect_information = True`"
        )


def as_mover_sees(before: State, after: State) -> tuple[Array, Array]:
    """Return the `rewards` and `signs` [B] of `Moves`."""
    rewards = after.rewards[np.arange(len(after)), before.to_move].astype(np.float32)
    signs = np.where(after.to_move == before.to_move, 1, -1) * ~after.done
    return rewards, signs.astype(np.float32)


def best_values(q: Array, state: State) -> Array:
    """Return the largest of Q [B, A] over the legal moves, or 0 in a finished game: [B]."""
    return np.where(state.done, 0, np.where(state.legal, q, -np.inf).max(axis=1))


def limited(game: Game, state: State, lengths: Array | int) -> State:
    """Return `state` with its games at the move limit marked as cut short. They have had `lengths` [B] moves."""
    if game.move_limit is None:
        return state
    return replace(state, truncated=(state.truncated | (lengths >= game.move_limit)) & ~state.done)


def state_from(game: Game, boards: Array, extra: Array) -> State:
    """Call `state_of`, which takes `extra` only in a game that has some."""
    return game.state_of(boards, *([extra] if game.extra_values else []))


def joined(states: list[State]) -> State:
    """Return the games of several states as one batch."""
    return State(**{name: np.concatenate([vars(state)[name] for state in states]) for name in vars(states[0])})


def fingerprints(state: State) -> Array:
    """Return uint64 [B], which is equal for games that stand alike and were last paid alike."""
    numbers = np.hstack(_rows(state, state.rewards), dtype=np.float32) + 0  # adding 0 turns -0.0 into 0.0
    return np.asarray(numbers.view(np.uint32) @ _salt(numbers.shape[1]))


def position_keys(state: State) -> list[bytes]:
    """Return keys that are equal only for games that look alike to a network."""
    parts = [np.ascontiguousarray(part).view(np.uint8) for part in _rows(state, state.legal)]
    return list(map(bytes, np.hstack(parts)))


def _rows(state: State, more: Array) -> list[Array]:
    """Return the boards, the seats, `more` and any numbers in `extra`, each with one row for each game."""
    parts = [state.board, state.to_move, more]
    if state.extra.dtype != object:
        parts.append(state.extra)
    return [part.reshape(len(state), -1) for part in parts if part.size]


@cache
def _salt(count: int) -> Array:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)


def _draws(rng: Rng) -> object:
    """Return something that changes whenever `rng` is drawn from, or spawns another."""
    return rng.bit_generator.state, cast(np.random.SeedSequence, rng.bit_generator.seed_seq).n_children_spawned
