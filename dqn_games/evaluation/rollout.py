"""Plays games side by side to their end, or to the move limit.

`rollout` is the loop, and yields each ply. `play_games` uses it for a match, and gives only the results.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dqn_games.games.game import Game, Player, State
from dqn_games.games.moves import fingerprints, limited
from dqn_games.support import progress
from dqn_games.support.arrays import Array, Rng, random_choice

FORFEIT = -(2**31)  # in place of an action: the player has lost this game by a fault
_GAMES_AT_ONCE = 10_000
_MIX = np.uint64(0x9E3779B97F4A7C15)

Policy = Callable[[State, Array], Array]
"""Takes B unfinished positions and which of the games they are, int [B]. Returns an action for each."""

Watch = Callable[[State, Array], None]
"""Is shown the positions that a player faced, and its actions."""


class GamesInProgress:
    """N games side by side. `state` holds them all, the finished ones too."""

    def __init__(self, game: Game, count: int, rng: Rng) -> None:
        self.game, self._rng = game, rng
        self.begin(game.start(count, rng))

    def begin(self, starts: State) -> None:
        """Make these positions the starts of the games."""
        count = len(starts)
        self.state = starts
        self.openers = starts.to_move.copy()
        self.rewards = np.zeros((count, self.game.players))
        self.lengths = np.zeros(count, int)
        self.forfeited = np.zeros(count, bool)  # by the player to move

    def open(self, moves: int) -> None:
        """Make up to `moves` random moves in each game. None ends its game: if every move would, the opening stops."""
        untried = self.state.legal.copy()
        while len(going := np.flatnonzero((self.lengths < moves) & untried.any(axis=1))):
            actions = random_choice(untried[going], self._rng)
            after = self._step(going, actions)
            kept = ~after.over
            untried[going, actions] = False
            untried[going[kept]] = after.legal[kept]
            self._keep(going[kept], actions[kept], after[kept])

    def play(self, games: Array, actions: Array) -> None:
        self._keep(games, actions, self._step(games, actions))

    def seats_to_move(self) -> Array:
        """Return whose turn it is in each game, int [N]. The first seat, 0, is whoever opened the game."""
        return np.asarray((self.state.to_move - self.openers) % self.game.players)

    def players_in(self, seats: Array | int) -> Array:
        """Return the number that each game's rules give to the player in a seat."""
        return np.asarray((self.openers + seats) % self.game.players)

    def scores(self, seats: Array | int) -> Array:
        """Return the sum of one seat's rewards in each game. Two players draw a game that is cut short."""
        players = self.players_in(seats)
        sums = self.rewards[np.arange(len(players)), players].round(6)  # so that 0.1 + 0.2 - 0.3 is a draw
        drawn = self.state.truncated & (self.game.players > 1)
        return np.where(drawn, 0, sums)

    def _step(self, games: Array, actions: Array) -> State:
        after = self.game.step(self.state[games], actions, self._rng)
        return limited(self.game, after, self.lengths[games] + 1)

    def _keep(self, games: Array, actions: Array, after: State) -> None:
        self.state = self.state.replaced(games, after)
        self.rewards[games] += after.rewards
        self.lengths[games] += 1


class Ply(NamedTuple):
    """A ply is one player's move. This holds one in each of the B games that were unfinished."""

    games: Array  # int [B], which ones
    before: State
    actions: Array
    after: State


def rollout(games: GamesInProgress, policy: Policy) -> Iterator[Ply]:
    """Play until every game is over or forfeited, and yield each ply once it is made."""
    while len(live := np.flatnonzero(~games.state.over & ~games.forfeited)):
        progress.report()
        before = games.state[live]
        actions = policy(before, live)
        moves = actions != FORFEIT
        games.forfeited[live[~moves]] = True
        if moves.any():
            games.play(live[moves], actions[moves])
        yield Ply(live, before, actions, games.state[live])


def play_out(
    games: GamesInProgress, players: Sequence[Player], seats: Array, streams: Sequence[Rng], watch: Watch | None = None
) -> tuple[Array, bool]:
    """Play the games, with `players[0]` in the `seats` [N] and the others after it. `watch` follows the first.

    Return each game's key [N], and whether chance took part. A key is a hash of the seat, and of every position and
    move since the opening, so replays share one. But a game of chance is a draw of its own and gets its own key, even
    if it looks like another.
    """

    def choose(state: State, live: Array) -> Array:
        actions = np.zeros(len(live), int)
        movers = (games.seats_to_move() - seats)[live] % len(players)
        for n, (player, rng) in enumerate(zip(players, streams, strict=True)):
            its_turn = movers == n
            if its_turn.any():
                faced = state if its_turn.all() else state[its_turn]
                with progress.part(0, 0):
                    actions[its_turn] = player.choose(faced, rng)
                if watch and n == 0:
                    watch(faced, actions[its_turn])
        return actions

    openings = fingerprints(games.state)
    is_dealt = not games.lengths.any() and count_different(openings) > 1
    keys = seats.astype(np.uint64)
    for ply in rollout(games, choose):
        keys[ply.games] = mixed(keys[ply.games], fingerprints(ply.before) + ply.actions.astype(np.uint64))
        progress.moves_made.set(progress.moves_made.get() + len(ply.games))
        progress.report(1 - len(ply.games) / len(seats))
    keys = mixed(keys, fingerprints(games.state))
    starts = mixed(openings, seats.astype(np.uint64))
    has_chance = is_dealt or count_different(keys) > count_different(starts)
    return (np.arange(len(keys), dtype=np.uint64) if has_chance else keys), has_chance


class Results(NamedTuple):
    """Each array has an entry for each game, from the first player's side."""

    seats: Array
    scores: Array  # the sum of its rewards; 0 for a game of two that was cut short
    keys: Array  # equal only for games that are replays of each other
    boards: Array  # the final ones
    cut: Array
    lengths: Array
    infos: Array  # of objects: a dict of the numbers in an environment's last info, and otherwise None

    @property
    def points(self) -> Array:
        return points_of(self.scores)


def play_games(
    game: Game, players: Sequence[Player], count: int, rng: Rng, opening_moves: int = 0, watch: Watch | None = None
) -> Results:
    """Play `count` games, in which `players[0]` takes each seat in turn, starting with the first."""
    at_once = games_at_once(game)
    batches, has_chance = [], False
    for start in range(0, count, at_once):
        seats = np.arange(start, min(start + at_once, count)) % game.players
        games = GamesInProgress(game, len(seats), rng)
        is_dealt = count_different(fingerprints(games.state)) > 1
        games.open(opening_moves)
        with progress.part(start / count, len(seats) / count):
            keys, met_chance = play_out(games, players, seats, [rng] * len(players), watch)
        has_chance = has_chance or is_dealt or met_chance
        final = games.state
        infos = np.full(len(seats), None)
        if game.is_environment:
            infos[:] = game.last_infos(final)
        batches.append(Results(seats, games.scores(seats), keys, final.board, final.truncated, games.lengths, infos))
    results = Results(*map(np.concatenate, zip(*batches, strict=True)))
    if at_once == 1:  # no two games were side by side, to show the chance
        has_chance = count_different(results.keys) > 1
    return results._replace(keys=np.arange(count, dtype=np.uint64)) if has_chance else results


def games_at_once(game: Game) -> int:
    """Return how many games to play side by side. Each game of an environment needs a copy of it, so those are few."""
    return game.games_at_once if game.is_environment else _GAMES_AT_ONCE


def default_opening(game: Game) -> int:
    """Return how many random moves start a game. They vary a match, but would only spoil the score of one player."""
    return 2 if game.players > 1 else 0


def points_of(scores: Array) -> Array:
    """Return 1 for each win, a half for a draw and 0 for a loss."""
    return np.asarray((np.sign(scores) + 1) / 2)


def outcomes_of(points: Array) -> dict[str, int]:
    return {"wins": int((points == 1).sum()), "draws": int((points == 0.5).sum()), "losses": int((points == 0).sum())}


def count_different(keys: Array) -> int:
    return len(np.unique(keys))


def mixed(keys: Array, more: Array) -> Array:
    """Return two arrays of uint64 hashes as one."""
    return np.asarray(keys * _MIX + more)
