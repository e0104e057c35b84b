"""What random play shows about a game, so that nobody has to declare it. It is seeded, so it always repeats."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dqn_games.games.game import Game, RandomEpisode, State, once_per_game
from dqn_games.games.moves import limited, make_moves
from dqn_games.support.arrays import random_choice

_GAMES = 128
_MOST_MOVES = 2000  # of each


class GameStatistics(NamedTuple):
    length: float  # moves in a game
    branching: float  # legal moves in a position
    chance: bool  # in a move; a random start does not count
    win_or_lose: bool  # only the last move pays, and it pays 1, 0 or -1
    stake: float  # the most that a seat had still to gain or lose in any position; 1 if nothing was paid
    rewards: tuple[float, float]  # the least and the most that one move paid its mover, counting 0


@once_per_game
def first_position(game: Game) -> State:
    """One new game, to show the shapes of things. An environment's cannot be played on, so it keeps no copy open."""
    state = game.start(1, np.random.default_rng(0))
    return state if game.rewinds else replace(state, extra=np.full((1, 1), None))


@once_per_game
def game_statistics(game: Game) -> GameStatistics:
    if game.is_environment:
        return _statistics_of_episodes(game.random_episodes(_GAMES, _MOST_MOVES))
    rng = np.random.default_rng(0)
    state, live = game.start(_GAMES, rng), np.arange(_GAMES)
    scores, moves_made, choices = [np.zeros(_GAMES)], 0, 0
    chance, win_or_lose, least, most = False, True, 0.0, 0.0
    while len(state) and len(scores) <= _MOST_MOVES:
        moves_made += len(state)
        choices += int(state.legal.sum())
        moves = make_moves(game, state, np.arange(len(state)), random_choice(state.legal, rng), rng)
        chance |= not moves.certain
        win_or_lose &= bool(((moves.rewards == 0) | moves.after.done & (np.abs(moves.rewards) == 1)).all())
        least, most = min(least, float(moves.rewards.min())), max(most, float(moves.rewards.max()))
        scores.append(scores[-1] + np.bincount(live, moves.after.rewards[:, 0], _GAMES))
        going = ~limited(game, moves.after, len(scores) - 1).over
        state, live = moves.after[going], live[going]
    stake = float(np.abs(scores[-1] - np.array(scores)).max())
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
