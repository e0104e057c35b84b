"""Plays batches of games to their end: two players against each other, or one alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dqn_games.arrays import Array, Rng, random_choice
from dqn_games.errors import InputError
from dqn_games.games.contract import Game, Player, State

_GAMES_AT_ONCE = 10_000

Watcher = Callable[[State, Array], None]
"""Called with each batch of positions that the first player faces, and its moves."""


@dataclass(frozen=True)
class Results:
    """One entry per game, from the first player's side."""

    seats: Array
    scores: Array  # the sum of its rewards
    keys: Array  # equal for games that went the same way
    boards: Array  # the final ones

    @property
    def points(self) -> Array:
        """1 for a win, a half for a draw."""
        return np.asarray((np.sign(self.scores) + 1) / 2)


def play_games(
    game: Game,
    players: Sequence[Player],
    count: int,
    rng: Rng,
    opening_moves: int = 0,
    watch: Watcher | None = None,
) -> Results:
    """`players[0]` takes each seat in turn, starting with the first."""
    seats = np.arange(count) % game.players
    batches = [
        _play_batch(game, players, seats[start : start + _GAMES_AT_ONCE], rng, opening_moves, watch)
        for start in range(0, count, _GAMES_AT_ONCE)
    ]
    return Results(seats, *map(np.concatenate, zip(*batches, strict=True)))


def _play_batch(
    game: Game, players: Sequence[Player], seats: Array, rng: Rng, opening_moves: int, watch: Watcher | None
) -> tuple[Array, Array, Array]:
    state, rewards = _openings(game, len(seats), opening_moves, rng)
    live, boards = np.arange(len(seats)), state.board.copy()
    # A game's key is a hash of its seat and every board since the opening.
    salt = np.random.default_rng(0).integers(2**63, size=boards[0].size, dtype=np.uint64)
    keys = seats.astype(np.uint64)
    while len(live):
        actions = np.zeros(len(live), int)
        for n, player in enumerate(players):
            turn = (state.to_move == seats[live]) == (n == 0)
            if turn.any():
                actions[turn] = player.choose(state[turn], rng)
                if watch and n == 0:
                    watch(state[turn], actions[turn])
        seen = state.board.reshape(len(live), -1).astype(np.uint64) @ salt + actions.astype(np.uint64)
        keys[live] = keys[live] * np.uint64(0x9E3779B97F4A7C15) + seen
        state = game.step(state, actions, rng)
        rewards[live] += state.rewards
        boards[live[state.done]] = state.board[state.done]
        live, state = live[~state.done], state[~state.done]
    return rewards[np.arange(len(seats)), seats], keys, boards


def _openings(game: Game, count: int, moves: int, rng: Rng) -> tuple[State, Array]:
    """Unfinished games after `moves` random moves, and their rewards. One that ends is started again."""
    state, rewards = game.start(count, rng), np.zeros((count, game.players))
    left = np.full(count, moves)
    for _ in range(100 * moves + 1):
        if not len(going := np.flatnonzero(left)):
            return state, rewards
        after = game.step(state[going], random_choice(state.legal[going], rng), rng)
        state = state.replaced(going, after)
        rewards[going] += after.rewards
        left[going] -= 1
        if len(over := going[after.done]):
            state = state.replaced(over, game.start(len(over), rng))
            rewards[over], left[over] = 0, moves
    raise InputError(f"random games of {game.name} rarely last {moves} moves; lower --opening-moves")
