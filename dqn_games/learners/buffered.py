"""What the learners that have a replay share: an update is owed for every so many moves, on a batch drawn from it."""

from abc import ABC, abstractmethod
from dataclasses import asdict

from dqn_games.learners.contract import Progress
from dqn_games.learners.kind import BufferedKind
from dqn_games.learners.replay import Replay
from dqn_games.networks.contract import QFunction
from dqn_games.support.arrays import Array, NestedDict, Rng


class BufferedLearner(ABC):
    """A subclass adds `epsilon`, `act`, an `observe` that fills the replay and calls `count_moves`, and `update`."""

    def __init__(self, settings: BufferedKind, q: QFunction, replay: Replay, rng: Rng) -> None:
        self.q, self.replay, self.progress = q, replay, Progress()
        self._pace, self._rng, self._unlearned_moves = settings, rng, 0

    @abstractmethod
    def update(self, batch: dict[str, Array], rate: float) -> tuple[float, float]:
        """Learn from one batch. Returns the loss and the mean Q."""

    def count_moves(self, moves: int) -> None:
        """These were made after the warm-up. They earn updates once the replay holds a batch."""
        if len(self.replay) >= self._pace.batch_size:
            self._unlearned_moves += moves

    def learn(self, step: int) -> None:
        owed, self._unlearned_moves = divmod(self._unlearned_moves, self._pace.moves_per_update)
        for _ in range(owed):
            batch = self.replay.sample(self._pace.batch_size, self._rng)
            self.progress.add(*self.update(batch, self._pace.rate_at(step)))

    def get_state(self) -> NestedDict:
        return {
            "q": self.q.get_state(),
            "progress": asdict(self.progress),
            "replay": self.replay.get_state(),
            "unlearned_moves": self._unlearned_moves,
            "rng": self._rng.bit_generator.state,
        }

    def set_state(self, state: NestedDict) -> None:
        self.q.set_state(state["q"])
        self.progress = Progress(**state["progress"])
        self.replay.set_state(state["replay"])
        self._unlearned_moves, self._rng.bit_generator.state = state["unlearned_moves"], state["rng"]
