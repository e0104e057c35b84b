"""Builds the parts that a config names, each with a random stream of its own."""

import numpy as np

from dqn_games.games.game import Game
from dqn_games.games.kind import with_games_at_once
from dqn_games.learners.contract import Learner
from dqn_games.learners.self_play import SelfPlay
from dqn_games.runs import games as names
from dqn_games.runs.config import Config
from dqn_games.support.arrays import Rng

GAME_STREAM, LEARNER_STREAM, EVALUATION_STREAM = range(3)


def stream(config: Config, *key: int) -> Rng:
    """One of the independent random streams that the run's seed feeds."""
    return np.random.default_rng(np.random.SeedSequence(config.seed, spawn_key=key))


def make_game(config: Config, named: Game | None = None) -> Game:
    return with_games_at_once(names.make_game(config.game, named), config.parallel_games)


def make_learners(config: Config, game: Game) -> list[Learner]:
    count = config.learner.count(game)
    threads = max(1, (config.threads - config.learner.overlaps) // count)
    return [
        config.learner.make(game, config.network, n, config.parallel_games, stream(config, LEARNER_STREAM, n), threads)
        for n in range(count)
    ]


def make_self_play(config: Config, game: Game) -> SelfPlay:
    learners = make_learners(config, game)
    return config.learner.self_play(game, learners, config.parallel_games, stream(config, GAME_STREAM))
