"""The replay: a `deque(maxlen=capacity)` of records, held in one preallocated array per field."""

import numpy as np

from dqn_games.support.arrays import Array, NestedDict, Rng


class Replay:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._fields: dict[str, Array] = {}
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def extend(self, records: dict[str, Array]) -> None:
        """Append K records, given as an array [K, ...] per field. The oldest make room."""
        count = len(next(iter(records.values())))
        slots = self._next_slots(count)
        for name, array in records.items():
            if name not in self._fields:
                self._fields[name] = np.zeros((self._capacity, *array.shape[1:]), array.dtype)
            self._fields[name][slots] = array[-self._capacity :]
        self._added += count

    def sample(self, count: int, rng: Rng) -> dict[str, Array]:
        """Uniform, with no record twice."""
        return self._in_slots(rng.choice(len(self), count, replace=False))

    def at(self, places: Array) -> dict[str, Array]:
        """The records at these places, where 0 is the oldest."""
        oldest = self._added - len(self)
        return self._in_slots((oldest + places) % self._capacity)

    def report(self, errors: Array) -> None:
        """The size of the error [K] on each record of the last sample. A uniform replay has no use for it."""

    def get_state(self) -> NestedDict:
        return {"added": self._added, "fields": {name: a[: len(self)] for name, a in self._fields.items()}}

    def set_state(self, state: NestedDict) -> None:
        self._fields, self._added = {}, 0
        if state["fields"]:
            self.extend(state["fields"])
        self._added = state["added"]

    def _next_slots(self, count: int) -> Array:
        return np.arange(self._added, self._added + count)[-self._capacity :] % self._capacity

    def _in_slots(self, slots: Array) -> dict[str, Array]:
        return {name: array[slots] for name, array in self._fields.items()}
