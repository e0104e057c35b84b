"""Plays batches of games to their end, or to the move limit: two players against each other, or one alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dqn_games.games.contract import Environment
from dqn_games.games.game import Game, Player, State
from dqn_games.games.moves import fingerprints, limited
from dqn_games.support import progress
from dqn_games.support.arrays import Array, Rng, random_choice

FORFEIT = -(2**31)  # in place of an action: the player has lost this game by a fault
_GAMES_AT_ONCE = 10_000
_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Results:
    """One entry per game, from the first player's side."""

    seats: Array
    scores: Array  # the sum of its rewards; 0 for a game of two that was cut short
    keys: Array  # equal only for games that are replays of each other
    boards: Array  # the final ones
    cut: Array
    lengths: Array

    @property
    def points(self) -> Array:
        return points_of(self.scores)


def points_of(scores: Array) -> Array:
    """Return 1 for each win, a half for a draw and 0 for a loss."""
    return np.asarray((np.sign(scores) + 1) / 2)


class GamesInProgress:
    """Games in progress side by side. `state` holds them all, the finished ones too."""

    def __init__(self, game: Game, count: int, rng: Rng) -> None:
        self.game, self._rng, self.state = game, rng, game.start(count, rng)
        self.rewards, self.lengths = np.zeros((count, game.players)), np.zeros(count, int)
        self.openers = self.state.to_move.copy()
        self.has_chance = False  # whether two games went different ways for another reason than their openings

    def movers(self, seats: Array) -> Array:
        """Return the `to_move` [N] of one seat in each game. The first seat, 0, is whoever opens the game."""
        return np.asarray((self.openers + seats) % self.game.players)

    def open(self, moves: int) -> None:
        """Up to `moves` random moves in each. None ends its game: where every move would, the opening stops."""
        going, allowed = np.arange(len(self.state)), self.state.legal.copy()
        while len(going := going[(self.lengths[going] < moves) & allowed[going].any(axis=1)]):
            actions = random_choice(allowed[going], self._rng)
            after = self._step(going, actions)
            kept = ~after.over
            allowed[going, actions] = False
            allowed[going[kept]] = after.legal[kept]
            self._keep(going[kept], after[kept])

    def play(self, games: Array, actions: Array) -> None:
        self._keep(games, self._step(games, actions))

    def scores(self, seats: Array) -> Array:
        """[N] for one seat in each game. Two players draw a game that is cut short."""
        drawn = self.state.truncated & (self.game.players == 2)
        # Rewards such as 0.1 + 0.2 - 0.3 add up to a draw.
        return np.where(drawn, 0, self.rewards[np.arange(len(seats)), self.movers(seats)].round(6))

    def _step(self, games: Array, actions: Array) -> State:
        return limited(self.game, self.game.step(self.state[games], actions, self._rng), self.lengths[games] + 1)

    def _keep(self, games: Array, after: State) -> None:
        self.state = self.state.replaced(games, after)
        self.rewards[games] += after.rewards
        self.lengths[games] += 1


def games_at_once(game: Game) -> int:
    """Return how many games to play side by side. Each game of an environment needs a copy of it, so those are few."""
    return game.games_at_once if isinstance(game, Environment) else _GAMES_AT_ONCE


def default_opening(game: Game) -> int:
    """Random moves vary the games of two players. Alone, they would only spoil the score."""
    return 2 if game.players == 2 else 0


def play_games(
    game: Game,
    players: Sequence[Player],
    count: int,
    rng: Rng,
    opening_moves: int = 0,
    watch: Callable[[State, Array], None] | None = None,
) -> Results:
    """`players[0]` takes each seat in turn, starting with the first. `watch` is shown its positions and moves."""
    seats, batches = np.arange(count) % game.players, []
    at_once, has_chance = games_at_once(game), False
    for start in range(0, count, at_once):
        some = seats[start : start + at_once]
        in_progress = GamesInProgress(game, len(some), rng)
        has_chance |= _count_different(fingerprints(in_progress.state)) > 1
        in_progress.open(opening_moves)
        with progress.part(start / count, len(some) / count):
            keys, _ = play_out(in_progress, players, some, [rng] * len(players), watch)
        has_chance |= in_progress.has_chance
        batches.append(
            (in_progress.scores(some), keys, in_progress.state.board, in_progress.state.truncated, in_progress.lengths)
        )
    results = Results(seats, *map(np.concatenate, zip(*batches, strict=True)))
    if at_once == 1:  # no two games were side by side, to show the chance
        has_chance = _count_different(results.keys) > 1
    return replace(results, keys=np.arange(count, dtype=np.uint64)) if has_chance else results


def play_out(
    in_progress: GamesInProgress,
    players: Sequence[Player],
    seats: Array,
    streams: Sequence[Rng],
    watch: Callable[[State, Array], None] | None = None,
) -> tuple[Array, Array]:
    """`players[0]` has the `seats` [N]. Returns each game's key [N], and who forfeited it: bool [players, N].

    A key is a hash of the seat, and of every position and move since the opening, so replays share one. But where
    chance decides, every game is a draw of its own and gets its own key, even if it looks like another.
    """
    openings = fingerprints(in_progress.state)
    is_dealt = not in_progress.lengths.any() and _count_different(openings) > 1
    keys, forfeits = seats.astype(np.uint64), np.zeros((len(players), len(seats)), bool)
    movers = in_progress.movers(seats)
    while len(live := np.flatnonzero(~in_progress.state.over & ~forfeits.any(axis=0))):
        progress.report(1 - len(live) / len(seats))
        state, actions = in_progress.state[live], np.zeros(len(live), int)
        for n, (player, rng) in enumerate(zip(players, streams, strict=True)):
            turn = (state.to_move == movers[live]) == (n == 0)
            if turn.any():
                faced = state if turn.all() else state[turn]
                with progress.part(0, 0):
                    actions[turn] = player.choose(faced, rng)
                forfeits[n, live] = turn & (actions == FORFEIT)
                if watch and n == 0:
                    watch(faced, actions[turn])
        keys[live] = mixed(keys[live], fingerprints(state) + actions.astype(np.uint64))
        if (moved := actions != FORFEIT).any():
            in_progress.play(live[moved], actions[moved])
            progress.moves_made.set(progress.moves_made.get() + int(moved.sum()))
    keys = mixed(keys, fingerprints(in_progress.state))
    starts = mixed(openings, seats.astype(np.uint64))
    in_progress.has_chance = is_dealt or _count_different(keys) > _count_different(starts)
    return (np.arange(len(keys), dtype=np.uint64) if in_progress.has_chance else keys), forfeits


def _count_different(keys: Array) -> int:
    return len(np.unique(keys))


def mixed(keys: Array, more: Array) -> Array:
    """Two arrays of uint64 hashes as one."""
    return np.asarray(keys * _MIX + more)
