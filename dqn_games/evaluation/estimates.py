"""What an agent expects to earn, beside what it then earns. The gap is overestimation (van Hasselt et al., 2016)."""

import numpy as np

from dqn_games.evaluation.matches import GamesInProgress, default_opening, games_at_once
from dqn_games.games.moves import backup, best_values
from dqn_games.players.agent import Agent
from dqn_games.support import progress
from dqn_games.support.arrays import Array, Rng, masked_argmax


def predicted_and_earned(agent: Agent, games: int, rng: Rng) -> tuple[float, float]:
    """Two means over the moves of `games` greedy games: the move's Q, and the discounted return that followed.

    The agent plays both seats, which is what its Q assumes. Reward and discount are those that it learned from.
    What a game that is cut short would still have paid is taken from Q.
    """
    at_once = games_at_once(agent.game)
    batches = [_each_move(agent, min(at_once, games - start), rng) for start in range(0, games, at_once)]
    predicted, earned = map(np.concatenate, zip(*batches, strict=True))
    return float(predicted.mean()), float(earned.mean())


def _each_move(agent: Agent, games: int, rng: Rng) -> tuple[Array, Array]:
    """Play `games` side by side, and return the Q and the return of every move made."""
    game, learner = agent.game, agent.config.learner
    in_progress, shaping, moves = GamesInProgress(game, games, rng), game.shapings()[learner.reward], []
    in_progress.open(default_opening(game))
    while len(live := np.flatnonzero(~in_progress.state.over)):
        progress.report()
        before = in_progress.state[live]
        q = agent.values(before)
        in_progress.play(live, masked_argmax(q, before.legal))
        moves.append((live, before.to_move, best_values(q, before), shaping(before, in_progress.state[live])))

    seats, returns = np.arange(game.players), np.zeros((games, game.players))
    if len(cut := in_progress.state[in_progress.state.truncated]):
        signs = np.where(seats == cut.to_move[:, None], 1, -1)
        returns[in_progress.state.truncated] = signs * best_values(agent.values(cut), cut)[:, None]
    predicted, earned, following = [], [], in_progress.state.to_move.copy()
    for live, movers, values, rewards in reversed(moves):
        # One network for all seats discounts at every move; a seat's own, only when its turn comes again.
        discounted = (seats == following[live, None]) | (len(agent.q_functions) == 1)
        returns[live] = backup(rewards, np.where(discounted, learner.gamma, 1), returns[live])
        following[live] = movers
        predicted.append(values)
        earned.append(returns[live, movers])
    return np.concatenate(predicted), np.concatenate(earned)
