"""Checks a config, and builds its game, networks and learners."""

from dqn_games.games.game import Game
from dqn_games.games.moves import require_no_secret
from dqn_games.learners.self_play import SelfPlay
from dqn_games.networks.contract import QFunction
from dqn_games.runs import parts
from dqn_games.runs.checks import check_parts, memory_available
from dqn_games.runs.config import Config
from dqn_games.runs.own_code import NO_OWN_CODE, OwnCode
from dqn_games.runs.own_network import with_network
from dqn_games.runs.parts import EVALUATION_STREAM, make_game, stream

__all__ = ["EVALUATION_STREAM", "make_game", "memory_available", "stream"]


def check(config: Config, game: Game, own: OwnCode = NO_OWN_CODE, resumed: bool = False) -> None:
    check_parts(config, game)
    if not resumed:
        config.game.check_new_run(config.flat())
        if config.flat().get("learner.values") == "positions":
            require_no_secret(game, 'learner.values = "positions"', "use --set learner.values=moves")


def make_self_play(config: Config, game: Game, own: OwnCode = NO_OWN_CODE) -> SelfPlay:
    return parts.make_self_play(config, game)


def make_q_function(config: Config, game: Game, own: OwnCode = NO_OWN_CODE) -> QFunction:
    return config.learner.for_play(game, with_network(config, own.network, resumed=True).network)


def device(config: Config) -> str:
    return config.network.device()
