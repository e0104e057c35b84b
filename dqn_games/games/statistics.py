"""Measures a game by playing it at random, so that nobody has to declare its figures. The seed is always the same."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dqn_games.games.game import Game, RandomEpisode, State, once_per_game
from dqn_games.games.moves import Moves, joined, make_moves
from dqn_games.support.arrays import Array, random_choice

_GAMES = 128
_MOST_MOVES = 2000  # of each

# `random_games` keeps every position, so it plays less.
_KEPT_GAMES = 64
_MOST_KEPT_MOVES = 400  # of each
_MOST_KEPT_NUMBERS = 5_000_000  # on all the boards together; a large game gets fewer games


class GameStatistics(NamedTuple):
    length: float  # moves in a game
    branching: float  # legal moves in a position
    chance: bool  # in a move; a random start does not count
    win_or_lose: bool  # only the last move pays, and it pays 1, 0 or -1
    stake: float  # the most that a seat had still to gain or lose in any position; 1 if nothing was paid
    rewards: tuple[float, float]  # the least and the most that one move paid its mover, counting 0


class RandomStep(NamedTuple):
    """This is one move in each of the random games that are still going."""

    games: Array  # their numbers
    before: State
    moves: Moves


def random_steps(game: Game, count: int, most_moves: int) -> Iterator[RandomStep]:
    """Play `count` random games side by side, until all are over or have had `most_moves` moves."""
    rng = np.random.default_rng(0)
    games, state = np.arange(count), game.start(count, rng)
    for _ in range(most_moves):
        going = ~state.over
        games, state = games[going], state[going]
        if not len(games):
            return
        moves = make_moves(game, state, np.arange(len(state)), random_choice(state.legal, rng), rng)
        yield RandomStep(games, state, moves)
        state = moves.after


@once_per_game
def first_position(game: Game) -> State:
    """Return a new game that shows the shapes of things. An environment's cannot be played, and keeps no copy open."""
    state = game.start(1, np.random.default_rng(0))
    return state if game.rewinds else replace(state, extra=np.full((1, 1), None))


@once_per_game
def game_statistics(game: Game) -> GameStatistics:
    """Play 128 random games, to measure their length, their number of moves, their chance and their rewards."""
    if game.is_environment:
        return _statistics_of_episodes(game.random_episodes(_GAMES, _MOST_MOVES))
    scores, moves_made, choices = [np.zeros(_GAMES)], 0, 0
    chance, win_or_lose, least, most = False, True, 0.0, 0.0
    most_moves = min(game.move_limit or _MOST_MOVES, _MOST_MOVES)
    for games, state, moves in random_steps(game, _GAMES, most_moves):
        moves_made += len(state)
        choices += int(state.legal.sum())
        chance |= not moves.certain
        is_result = moves.after.done & (np.abs(moves.rewards) == 1)
        win_or_lose &= bool(((moves.rewards == 0) | is_result).all())
        least, most = min(least, float(moves.rewards.min())), max(most, float(moves.rewards.max()))
        paid_to_first_seat = np.bincount(games, moves.after.rewards[:, 0], _GAMES)
        scores.append(scores[-1] + paid_to_first_seat)
    still_to_come = scores[-1] - np.array(scores)
    stake = float(np.abs(still_to_come).max())
    return GameStatistics(moves_made / _GAMES, choices / moves_made, chance, win_or_lose, stake or 1.0, (least, most))


def _statistics_of_episodes(episodes: list[RandomEpisode]) -> GameStatistics:
    every = np.concatenate([episode.rewards for episode in episodes])
    still_to_come = np.concatenate([np.cumsum(episode.rewards[::-1]) for episode in episodes])
    return GameStatistics(
        length=len(every) / len(episodes),
        branching=sum(episode.choices for episode in episodes) / len(every),
        chance=False,  # it all follows from an episode's seed
        win_or_lose=all(map(_pays_only_a_result, episodes)),
        stake=float(np.abs(still_to_come).max()) or 1.0,
        rewards=(min(0.0, float(every.min())), max(0.0, float(every.max()))),
    )


def _pays_only_a_result(episode: RandomEpisode) -> bool:
    *earlier, last = episode.rewards
    return not any(earlier) and bool(last == 0 or (episode.terminated and abs(last) == 1))


@once_per_game
def random_games(game: Game) -> list[RandomStep]:
    """Play a few random games side by side, and return all their moves."""
    numbers_in_a_game = min(game_statistics(game).length, _MOST_KEPT_MOVES) * np.prod(game.shape)
    count = int(np.clip(_MOST_KEPT_NUMBERS // numbers_in_a_game, 8, _KEPT_GAMES))
    return list(random_steps(game, count, _MOST_KEPT_MOVES))


def random_positions(game: Game) -> tuple[State, Array, State]:
    """Return every move of the `random_games` in one batch: the states before, the actions and the states after."""
    steps = random_games(game)
    actions = np.concatenate([step.moves.actions for step in steps])
    return joined([step.before for step in steps]), actions, joined([step.moves.after for step in steps])
