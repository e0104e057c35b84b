"""Self-play in which a long game, once lost, is played again from its middle.

A good player's games are mostly an easy opening. This moves the practice to the late positions, which are rare.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.learners.contract import Learner
from dqn_games.learners.self_play import Meanwhile, SelfPlay
from dqn_games.learners.tally import Tally
from dqn_games.support.arrays import NestedDict, Rng

KEPT = 256  # boards of each game, in a ring


class FirstTries(Tally):
    """Only games from the start are totalled, so the logged score is that of real games."""

    def __init__(self, game: Game, games: int, long: int) -> None:
        super().__init__(games, game.players, game.shapings()["score"])
        self.restarted, self._long = np.zeros(games, bool), long

    def add(self, before: State, after: State) -> None:
        if not (over := after.over).any():
            super().add(before, after)
            return
        counted, again = ~self.restarted, self.lengths[over] + 1 >= self._long
        super().add(before, replace(after, done=after.done & counted, truncated=after.truncated & counted))
        self._running[:, over], self.restarted[over] = 0, again


class Restarts(SelfPlay):
    """A try of `long` moves or more is followed by another from its middle; a shorter one, by a new game."""

    tally: FirstTries

    def __init__(self, game: Game, learners: Sequence[Learner], games: int, rng: Rng, long: int) -> None:
        super().__init__(game, learners, games, rng)
        self._long, self._spacing = max(long, 2), max(long // 4, 1)  # so a middle is always past the try's start
        self._kept = np.zeros((games, KEPT, *game.shape), np.int8)
        self.tally = FirstTries(game, games, self._long)

    def move(self, meanwhile: Meanwhile = nullcontext) -> None:
        lengths = self.tally.lengths.astype(np.int64)
        marks = lengths // self._spacing
        due = np.flatnonzero(marks * self._spacing == lengths)
        self._kept[due, marks[due] % KEPT] = self.state.board[due]
        super().move(meanwhile)

    def next_games(self, after: State) -> State:
        new, lengths = super().next_games(after), self.tally.lengths[after.over].astype(np.int64) + 1
        if not (again := lengths >= self._long).any():
            return new
        middles = self._kept[np.flatnonzero(after.over), lengths // 2 // self._spacing % KEPT]
        return new.replaced(again, self.game.state_of(middles[again]))

    def get_state(self) -> NestedDict:
        return {**super().get_state(), "restarts": {"kept": self._kept, "restarted": self.tally.restarted}}

    def set_state(self, state: NestedDict) -> None:
        super().set_state(state)
        self._kept, self.tally.restarted = (state["restarts"][name].copy() for name in ("kept", "restarted"))
