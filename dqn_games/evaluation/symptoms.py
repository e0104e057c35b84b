"""The measurements that a diagnosis rests on: a few short games, a look inside the network, and Q beside the return.

They draw nothing from training's randomness. So they never change what is learned, and a card repeats what it found.
"""

from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from dqn_games.evaluation.rollout import GamesInProgress, default_opening, games_at_once, rollout
from dqn_games.games.encoders import encoder_of
from dqn_games.games.game import Game, State
from dqn_games.games.moves import backup, best_values, joined, position_keys
from dqn_games.learners.settings import LearnerSettings
from dqn_games.networks.backends import numpy_ops
from dqn_games.networks.neural import NumpyNetwork, whole_spec
from dqn_games.networks.settings import DescribedSettings, NeuralSettings
from dqn_games.players.agent import Agent
from dqn_games.runs.metrics import Row
from dqn_games.runs.settings import Config
from dqn_games.support import progress
from dqn_games.support.arrays import Array, Rng, masked_argmax, random_choice
from dqn_games.support.threads import one_blas_thread

LONGEST_GAME = 1000  # a game is stopped here
_ENOUGH_MOVES = 2000  # no more games are started after this many moves...
_FEWEST_GAMES, _MOST_GAMES = 8, 320  # ...within these limits
_POSITIONS = 128
_MOVES_TO_LOOK = 300
_FAINTEST_CHANGE = 6  # gray levels, of 255
_PATIENCE = 0.99  # the discount of `early_scores`


class SampleGames(NamedTuple):
    """N games of one player, alone or against random moves. Each array is [N], from that player's side."""

    scores: Array
    early_scores: Array  # a later reward counts less, which shows who gets the same score sooner
    rewards: Array  # the sum of the rewards that the learner learns from
    lengths: Array
    stopped: Array  # at LONGEST_GAME, though the game would have gone on
    waits: Array  # the moves up to the first reward; infinite if there was none
    lowest_return: Array  # the least and the most that followed any move, discounted as the learner does
    highest_return: Array
    typical_q: Array  # the mean Q of the moves that the agent chose


def random_trial(game: Game, learner: LearnerSettings, effort: int = 1) -> tuple[SampleGames, State]:
    """Return games of random moves, and some different positions from them."""
    seen: list[State] = []
    trial = _trial(game, learner, None, seen, effort)
    states = joined(seen)
    different = np.array(list({key: n for n, key in enumerate(position_keys(states))}.values()))
    return trial, states[np.random.default_rng(0).permutation(different)[:_POSITIONS]]


def agent_trial(agent: Agent, effort: int = 1) -> SampleGames:
    """Return games of the agent's best moves, with no search and no exploration."""
    return _trial(agent.game, agent.config.learner, agent, [], effort)


def alike_frames_notice(config: Config, game: Game) -> str | None:
    """Before training, play a little at random, and say so if the reduced frames hardly change."""
    if not isinstance(config.network, NeuralSettings):
        return None
    encoder, rng = encoder_of(game, config.network.encoder), np.random.default_rng(0)
    if not encoder.sees_frames:
        return None
    state = game.start(1, rng)
    first = encoder.observe(state).astype(int)
    for _ in range(_MOVES_TO_LOOK):
        state = game.start(1, rng) if state.over[0] else game.step(state, random_choice(state.legal, rng), rng)
        if np.abs(encoder.observe(state) - first).max() > _FAINTEST_CHANGE:
            return None
    side = first.shape[-1]
    return (
        f"Warning: the frames of {_MOVES_TO_LOOK} random moves all look alike when they are reduced to {side}x{side}, "
        "so the agent will be nearly blind. Draw what matters larger, and much brighter or darker than its background."
    )


@one_blas_thread()
def network_signs(agent: Agent, positions: State) -> Row:
    """Return `q_spread` and `dead_units` of the agent's worst network, where they can be measured."""
    spreads, dead_shares = [], []
    for seat, function in enumerate(agent.q_functions):
        own = positions if len(agent.q_functions) == 1 else positions[positions.to_move == seat]
        network = function.neural_network
        if network is None or len(own) < 2:
            continue
        observations = network.encoder.observe(own)
        spreads.append(_spread(network.outputs(observations)))
        if isinstance(agent.config.network, DescribedSettings):
            dead_shares.append(_dead_share(network, observations))
    signs = {"q_spread": min(spreads, default=None), "dead_units": max(dead_shares, default=None)}
    return {name: value for name, value in signs.items() if value is not None}


def _spread(outputs: Array) -> float:
    """Return how far most outputs [B, A] are from their middle over the positions, as a share of their size."""
    differences = np.abs(outputs - np.median(outputs, axis=0))
    return float(np.quantile(differences, 0.8) / (np.abs(outputs).mean() + 1e-30))


def _dead_share(network: Any, observations: Array) -> float:
    """Return the share of the last ReLU layer's units that give 0 for every position."""
    if isinstance(network, NumpyNetwork):
        spec = network.spec
    else:
        spec = whole_spec(network.settings, network.layers(), network.normalizer)
    shares = [0.0]

    def watched_relu(x: Array) -> Array:
        ever_on = (x > 0).reshape(-1, x.shape[-1]).any(axis=0)
        shares.append(1 - float(ever_on.mean()))
        return np.maximum(x, 0)

    inputs = np.asarray(network.encoder.encode(observations), np.float32)
    numpy_ops.run(spec.steps, {**numpy_ops.OPS, "relu": watched_relu}, network.weights, inputs)
    return shares[-1]


def _trial(game: Game, learner: LearnerSettings, agent: Agent | None, seen: list[State], effort: int) -> SampleGames:
    """Play until there are enough games or moves. Both limits are multiplied by `effort`."""
    rng = np.random.default_rng(0)
    most_games, enough_moves = effort * _MOST_GAMES, effort * _ENOUGH_MOVES
    batches: list[SampleGames] = []
    games = moves = 0
    while games < _FEWEST_GAMES or (games < most_games and moves < enough_moves):
        # An environment's games may be long and slow, so a few come first. Each batch then doubles the number.
        count = min(max(games, 32 if game.rewinds else _FEWEST_GAMES), games_at_once(game), most_games - games)
        batches.append(_play(game, learner, agent, count, rng, seen))
        games += count
        moves += int(batches[-1].lengths.sum())
    return SampleGames(*map(np.concatenate, zip(*batches, strict=True)))


def _play(
    game: Game, learner: LearnerSettings, agent: Agent | None, count: int, rng: Rng, seen: list[State]
) -> SampleGames:
    """Play `count` games side by side. Without an agent, all moves are random, and some positions go into `seen`."""
    games, shaping = GamesInProgress(game, count, rng), game.shapings()[learner.reward]
    games.open(default_opening(game))
    seats = np.arange(count) % game.players
    players = games.players_in(seats)
    points, rewards = np.zeros((2, LONGEST_GAME, count))
    q_sums, q_counts = np.zeros((2, count))

    def choose(state: State, live: Array) -> Array:
        actions = random_choice(state.legal, rng)
        its_turn = state.to_move == players[live]
        if agent and its_turn.any():
            faced = state[its_turn]
            q = agent.values(faced)
            actions[its_turn] = masked_argmax(q, faced.legal)
            q_sums[live[its_turn]] += best_values(q, faced)
            q_counts[live[its_turn]] += 1
        return actions

    for move, (live, before, _, after) in enumerate(islice(rollout(games, choose), LONGEST_GAME)):
        own = np.arange(len(live)), players[live]
        points[move, live] = after.rewards[own]
        rewards[move, live] = shaping(before, after)[own]
        if not agent and (move < 32 or move % 32 == 0) and len(seen) < 200:
            seen.append(before if game.rewinds else replace(before, extra=before.extra[:, :0]))  # holds no environment

    paid = rewards != 0
    return SampleGames(
        games.scores(seats),
        _PATIENCE ** np.arange(LONGEST_GAME) @ points,
        rewards.sum(axis=0),
        games.lengths,
        ~games.state.over,
        np.where(paid.any(axis=0), 1 + paid.argmax(axis=0), np.inf),
        *_return_range(rewards, games, learner.gamma if game.players == 1 else 1.0),
        q_sums / np.maximum(q_counts, 1),
    )


def _return_range(rewards: Array, games: GamesInProgress, gamma: float) -> tuple[Array, Array]:
    """Return each game's lowest and highest return. An unfinished game is taken to go on paying as it has."""
    going_on = ~games.state.done & (gamma < 1)
    mean_rewards = rewards.sum(axis=0) / np.maximum(games.lengths, 1)
    returns = np.where(going_on, mean_rewards / max(1 - gamma, 1e-9), 0)
    lowest, highest = np.minimum(returns, 0), np.maximum(returns, 0)
    for move in reversed(range(min(games.lengths.max(), LONGEST_GAME))):
        returns = np.where(move < games.lengths, rewards[move] + gamma * returns, returns)
        lowest, highest = np.minimum(lowest, returns), np.maximum(highest, returns)
    return lowest, highest


class GreedyPlay(NamedTuple):
    """The gap between `predicted` and `earned` is overestimation (van Hasselt et al., 2016)."""

    predicted: float  # the mean Q of the moves that were made
    earned: float  # the mean of the returns that followed them, with the reward and discount that the agent learned
    score: float  # the first seat's mean score


def greedy_play(agent: Agent, games: int, rng: Rng) -> GreedyPlay:
    """Play the agent's best moves in every seat, which is what its Q assumes."""
    at_once = games_at_once(agent.game)
    batches = []
    for start in range(0, games, at_once):
        count = min(at_once, games - start)
        with progress.part(start / games, count / games):
            batches.append(_greedy_batch(agent, count, rng))
    predicted, earned, scores = map(np.concatenate, zip(*batches, strict=True))
    return GreedyPlay(float(predicted.mean()), float(earned.mean()), float(scores.mean()))


def _greedy_batch(agent: Agent, count: int, rng: Rng) -> tuple[Array, Array, Array]:
    """Play `count` games side by side. Return the Q and the return of every move, and the score of every game."""
    game, learner = agent.game, agent.config.learner
    games, shaping = GamesInProgress(game, count, rng), game.shapings()[learner.reward]
    games.open(default_opening(game))
    predicted = []

    def choose(state: State, live: Array) -> Array:
        progress.report(1 - len(live) / count)
        q = agent.values(state)
        predicted.append(best_values(q, state))
        return masked_argmax(q, state.legal)

    turns = [(live, before.to_move, shaping(before, after)) for live, before, _, after in rollout(games, choose)]

    seats, returns = np.arange(game.players), np.zeros((count, game.players))
    cut = games.state[games.state.truncated]
    if len(cut):  # what such a game would still have paid is taken from Q
        signs = np.where(seats == cut.to_move[:, None], 1, -1)
        returns[games.state.truncated] = signs * best_values(agent.values(cut), cut)[:, None]
    earned, next_movers = [], games.state.to_move.copy()
    for live, movers, rewards in reversed(turns):
        # One network for all seats discounts at every move. A seat's own does so only when its turn comes again.
        is_discounted = (seats == next_movers[live, None]) | (len(agent.q_functions) == 1)
        returns[live] = backup(rewards, np.where(is_discounted, learner.gamma, 1), returns[live])
        next_movers[live] = movers
        earned.append(returns[live, movers])
    return np.concatenate(predicted[::-1]), np.concatenate(earned), games.scores(0)
