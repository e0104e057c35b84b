"""This is the one training loop. It knows a game, its learners and its observers, and advances in rounds.

Nothing here reads the clock, and observers act only between rounds: that is what makes a resume exact.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from dqn_games.learners.self_play import SelfPlay


class Observer(Protocol):
    def after_round(self, play: SelfPlay, last: bool) -> None:
        """Look, but change nothing. `last` is true when the loop is about to stop."""


def train(
    play: SelfPlay,
    steps: int,
    threads: int,
    observers: Sequence[Observer],
    should_stop: Callable[[], bool],
    overlap: bool = False,
) -> None:
    """A round is a move per seat in every game with the weights frozen, then the updates owed.

    With `overlap`, those updates wait until the next moves have been chosen, and then run while the rules do. Neither
    reads what the other writes, so the result is the same whichever ends first.
    """
    with ThreadPoolExecutor(threads) as pool:
        learning_threads = threads - 1 if overlap else threads
        each = pool.map if learning_threads > 1 and len(play.learners) > 1 else map

        def learn() -> None:
            play.whole = False
            list(each(lambda learner: learner.learn(play.step), play.learners))  # joins, and re-raises
            play.whole = True

        @contextlib.contextmanager
        def learning() -> Iterator[None]:
            finish = pool.submit(learn).result if threads > 1 else learn
            try:
                yield
            finally:
                finish()

        last = play.step >= steps
        while not last:
            if overlap:
                play.round(meanwhile=learning)
            else:
                play.round()
                learn()
            last = play.step >= steps or should_stop()
            for observer in observers:
                observer.after_round(play, last)


class Every:
    """This is due once each time that the step passes a multiple of `interval`, and never if that is 0."""

    def __init__(self, interval: int, step: int) -> None:
        self._interval, self._step = interval, step

    def due(self, step: int) -> bool:
        previous, self._step = self._step, step
        return self._interval > 0 and step // self._interval > previous // self._interval
