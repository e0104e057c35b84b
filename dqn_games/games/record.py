"""One game as it was played, with what chance did. Matches, saving, review and analysis share it."""

from dataclasses import dataclass, field

import numpy as np

from dqn_games.arrays import Array
from dqn_games.games.contract import State


@dataclass
class Record:
    """`actions[n]` leads from `states[n]` to `states[n + 1]`. Each state holds one game."""

    states: list[State]
    actions: list[int] = field(default_factory=list)

    def add(self, action: int, after: State) -> None:
        self.actions.append(action)
        self.states.append(after)

    @property
    def scores(self) -> Array:
        """Each seat's rewards so far: [players]."""
        return np.asarray(np.concatenate([state.rewards for state in self.states])[1:].sum(axis=0), float)
