"""What self-play asks of a learner."""

import math
from dataclasses import dataclass
from typing import Protocol

from dqn_games.games.game import State
from dqn_games.networks.contract import NotFiniteError, QFunction
from dqn_games.support.arrays import Array, NestedDict


@dataclass
class Progress:
    """A learner's running totals. Differences between two readings give the means that are logged."""

    updates: int = 0
    loss: float = 0.0
    q: float = 0.0

    def add(self, loss: float, mean_q: float) -> None:
        if not math.isfinite(loss):
            raise NotFiniteError
        self.updates += 1
        self.loss += loss
        self.q += mean_q


class Learner(Protocol):
    progress: Progress

    @property
    def q(self) -> QFunction: ...

    @property
    def epsilon(self) -> float: ...

    def act(self, state: State) -> Array:
        """An action [N] for each game. Only those of the learner's own seats are played."""

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        """See a move in all N games, whoever made it. `step` counts the run's moves before these."""

    def learn(self, step: int) -> None:
        """Make the updates that are owed."""

    def get_state(self) -> NestedDict: ...

    def set_state(self, state: NestedDict) -> None: ...
