"""The one training loop. It knows a game, its learners and its observers, and advances in rounds.

Nothing here reads the clock, and observers act only between rounds: that is what makes a resume exact.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from dqn_games.arrays import Rng, Tree
from dqn_games.games.contract import Game, State
from dqn_games.learning.contract import Learner
from dqn_games.training.tally import Tally


class SelfPlay:
    """N games in progress, and the learners that play them: one per seat, or one for all seats."""

    def __init__(self, game: Game, learners: Sequence[Learner], games: int, rng: Rng, reward: str = "score") -> None:
        """`reward` names the shaping whose sum over a game is logged."""
        self.game, self.learners, self._rng = game, learners, rng
        self.state = game.start(games, rng)
        self.tally = Tally(games, game.players, game.shapings()[reward])
        self.step = 0

    @property
    def updates(self) -> int:
        return sum(learner.progress.updates for learner in self.learners)

    def move(self) -> None:
        """One move in every game. A game that ends is replaced by a new one."""
        before = self.state
        actions = np.choose(before.to_move, [learner.act(before) for learner in self.learners], mode="clip")
        after = self.game.step(before, actions, self._rng)
        for learner in self.learners:
            learner.observe(before, actions, after, self.step)
        self.tally.add(before, after)
        self.step += len(before)
        finished = int(after.done.sum())
        self.state = after.replaced(after.done, self.game.start(finished, self._rng)) if finished else after

    def get_state(self) -> Tree:
        return {
            "step": self.step,
            "games": dict(vars(self.state)),
            "tally": self.tally.get_state(),
            "rng": self._rng.bit_generator.state,
            "agents": {str(n): learner.get_state() for n, learner in enumerate(self.learners)},
        }

    def set_state(self, state: Tree) -> None:
        self.step = state["step"]
        self.state = State(**state["games"])
        self.tally.set_state(state["tally"])
        self._rng.bit_generator.state = state["rng"]
        for n, learner in enumerate(self.learners):
            learner.set_state(state["agents"][str(n)])


class Observer(Protocol):
    def after_round(self, play: SelfPlay, last: bool) -> None:
        """Look, but change nothing. `last` is true when the loop is about to stop."""


def train(
    play: SelfPlay, steps: int, threads: int, observers: Sequence[Observer], should_stop: Callable[[], bool]
) -> None:
    """A round is a move per seat in every game with the weights frozen, then the updates owed."""
    with ThreadPoolExecutor(threads) as pool:
        each = pool.map if min(threads, len(play.learners)) > 1 else map
        last = play.step >= steps
        while not last:
            for _ in range(play.game.players):
                play.move()
            list(each(lambda learner: learner.learn(play.step), play.learners))  # joins, and re-raises
            last = play.step >= steps or should_stop()
            for observer in observers:
                observer.after_round(play, last)


class Every:
    """True once each time the step passes a multiple of `interval`; never, if that is 0."""

    def __init__(self, interval: int, step: int) -> None:
        self._interval, self._step = interval, step

    def due(self, step: int) -> bool:
        previous, self._step = self._step, step
        return self._interval > 0 and step // self._interval > previous // self._interval
