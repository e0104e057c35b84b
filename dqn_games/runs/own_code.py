"""A user's own network and learner, which a run is handed beside its config."""

from typing import NamedTuple

from dqn_games.learners.dqn import DQN
from dqn_games.runs.config import Config
from dqn_games.runs.own_learner import LearnerLike, load_learner, try_out, with_learner
from dqn_games.runs.own_network import NetworkLike, with_network

__all__ = ["LearnerLike", "NetworkLike", "try_out"]


class OwnCode(NamedTuple):
    network: NetworkLike | None = None
    learner: type[DQN] | None = None

    def for_a_trial(self) -> "OwnCode":
        return self


NO_OWN_CODE = OwnCode()


def load_own_code(network: NetworkLike | None = None, learner: LearnerLike | None = None) -> OwnCode:
    return OwnCode(network, None if learner is None else load_learner(learner))


def with_own_code(config: Config, own: OwnCode, resumed: bool = False) -> Config:
    return with_learner(with_network(config, own.network, resumed), own.learner, resumed)


def check_stored_network(config: Config, own: OwnCode) -> None:
    with_network(config, own.network, resumed=True)
