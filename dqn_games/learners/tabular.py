"""Q-learning with a table in place of the network. It acts, remembers and samples just as the DQN does."""

from typing import cast

from dqn_games.learners.dqn import DQN
from dqn_games.learners.transitions import Transitions
from dqn_games.networks.table import Table
from dqn_games.support.arrays import Array


class TabularQ(DQN):
    def _build_graph(self) -> None:
        """A table needs no graph."""

    def update(self, transitions: Transitions, learning_rate: float) -> tuple[float, float, Array]:
        return cast(Table, self.network).update(transitions, learning_rate)
