"""Builds the parts that a config names. TensorFlow loads only when a part needs it."""

import numpy as np

from dqn_games.arrays import Rng
from dqn_games.errors import InputError
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.contract import Game
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.learning.contract import Learner, QFunction
from dqn_games.learning.replay_learner import ReplayLearner
from dqn_games.learning.table import Table
from dqn_games.runs.config import Config

GAME_STREAM, LEARNER_STREAM, EVALUATION_STREAM = range(3)


def stream(config: Config, *key: int) -> Rng:
    """One of the independent random streams that the run's seed feeds."""
    return np.random.default_rng(np.random.SeedSequence(config.seed, spawn_key=key))


def make_game(config: Config, named: Game | None = None) -> Game:
    """The config's game, which must be the one that the user `named`, if any."""
    settings = config.game
    name = settings.class_name if settings.name == "custom" else settings.name
    if named is not None and named.name != name:
        raise InputError(f"that run or agent is for {name}, not {named.name}")
    if settings.name == "connect4":
        return ConnectFour(settings.rows, settings.columns)
    if settings.name == "2048":
        return Twenty48(settings.size)
    if named is None:
        raise InputError(f"{name} is a game of your own; name its file with --game FILE.py:{name}")
    return named


def learner_count(config: Config, game: Game) -> int:
    """Replay learners sit one to a seat; the others play all seats."""
    return game.players if config.learner.kind == "replay" else 1


def make_learners(config: Config, game: Game) -> list[Learner]:
    count = learner_count(config, game)
    return [_learner(config, game, seat, max(1, config.threads // count)) for seat in range(count)]


def make_q_function(config: Config, game: Game, threads: int = 1) -> QFunction:
    """A Q-function for play alone, whose weights are still to be set."""
    network = config.network
    if network.kind == "table":
        return Table(game)
    if network.kind == "tuples":
        from dqn_games.learning.tuples import TupleNetwork

        return TupleNetwork(network, game, threads)
    from dqn_games.learning.network import Network

    return Network(network, game, stream(config, LEARNER_STREAM), threads)


def _learner(config: Config, game: Game, seat: int, threads: int) -> Learner:
    settings, network, games = config.learner, config.network, config.parallel_games
    rng = stream(config, LEARNER_STREAM, seat)
    if settings.kind == "replay" and network.kind == "table":
        return ReplayLearner(settings, game, Table(game), seat, games, rng)
    if settings.kind == "replay" and (network.kind == "layers" or network.kind == "columns"):
        from dqn_games.learning.dqn import DeepQNetwork

        return ReplayLearner(settings, game, DeepQNetwork(network, settings, game, rng, threads), seat, games, rng)
    if settings.kind == "full_width" and (network.kind == "layers" or network.kind == "columns"):
        from dqn_games.learning.full_width import FullWidthLearner
        from dqn_games.learning.network import FittedNetwork

        return FullWidthLearner(settings, game, FittedNetwork(network, game, rng, threads), games, rng)
    assert settings.kind == "afterstate" and network.kind == "tuples", "check_fit refuses other pairs"
    from dqn_games.learning.afterstate import AfterstateLearner
    from dqn_games.learning.tuples import TupleNetwork

    return AfterstateLearner(settings, game, TupleNetwork(network, game, threads, settings), games)
