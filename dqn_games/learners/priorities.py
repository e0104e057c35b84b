"""Prioritised replay (Schaul et al., 2016): transitions that were predicted badly are drawn more often."""

import numpy as np

from dqn_games.learners.replay import Replay
from dqn_games.support.arrays import Array, NestedDict, Rng, compiled

_FLOOR = 1e-3  # added to every error, so that no transition is shut out


class PrioritisedReplay(Replay):
    """P(i) ∝ error(i)^α. A new record gets the highest priority so far, so that it is soon drawn."""

    def __init__(self, capacity: int, alpha: float, beta: float, beta_records: int) -> None:
        """β rises to 1 over the first `beta_records` records; with 0, it stays."""
        super().__init__(capacity)
        self._alpha, self._beta, self._beta_records = alpha, beta, beta_records
        # A sum tree: node n is the sum of nodes 2n and 2n + 1, and the second half holds the priorities.
        self._sums = np.zeros(2 << (capacity - 1).bit_length())
        self._highest = 1.0
        self._drawn = np.zeros(0, np.int64)

    def extend(self, records: dict[str, Array]) -> None:
        slots = self._next_slots(len(next(iter(records.values()))))
        _set(self._sums, slots, np.full(len(slots), self._highest))
        super().extend(records)

    def sample(self, count: int, rng: Rng) -> dict[str, Array]:
        """One record from each of `count` equal shares of the total priority.

        The field `weight` ∝ P(i)^-β undoes the bias of that, wholly at β = 1. The batch's largest weight is 1.
        """
        self._drawn = _find(self._sums, (rng.permutation(count) + rng.random(count)) * (self._sums[1] / count))
        priorities = self._priorities[self._drawn]
        risen = min(1.0, self._added / self._beta_records) if self._beta_records else 0.0
        weights = (priorities / priorities.min()) ** -(self._beta + risen * (1 - self._beta))
        return {**self._in_slots(self._drawn), "weight": weights.astype(np.float32)}

    def report(self, errors: Array) -> None:
        priorities = (np.maximum(errors, 0, dtype=np.float64) + _FLOOR) ** self._alpha
        _set(self._sums, self._drawn, priorities)
        self._highest = max(self._highest, float(priorities.max()))

    def get_state(self) -> NestedDict:
        return {**super().get_state(), "priorities": self._priorities[: len(self)], "highest": self._highest}

    def set_state(self, state: NestedDict) -> None:
        self._sums[:] = 0
        super().set_state(state)
        _set(self._sums, np.arange(len(self)), np.array(state["priorities"]))
        self._highest = state["highest"]

    @property
    def _priorities(self) -> Array:
        return self._sums[len(self._sums) // 2 :]


@compiled
def _set(sums: Array, slots: Array, priorities: Array) -> None:
    """Sums are worked out afresh, never adjusted, so the tree depends on its leaves alone and resumes exactly."""
    for n in range(len(slots)):
        node = len(sums) // 2 + slots[n]
        sums[node] = priorities[n]
        while node > 1:
            node //= 2
            sums[node] = sums[2 * node] + sums[2 * node + 1]


@compiled
def _find(sums: Array, points: Array) -> Array:
    """The slot that each point falls in, with the priorities laid end to end. Rounding never picks an empty one."""
    slots = np.empty(len(points), np.int64)
    for n in range(len(points)):
        node, left = 1, points[n]
        while node < len(sums) // 2:
            node *= 2
            if left >= sums[node] and sums[node + 1] > 0:
                left -= sums[node]
                node += 1
        slots[n] = node - len(sums) // 2
    return slots
