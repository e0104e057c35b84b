"""The replay holds a learner's latest records, like a `deque(maxlen=capacity)`, in one array for each field.

Two refinements follow the plain replay: one draws by priority, and one holds stacks of frames in little memory.
"""

import zlib
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from dqn_games.support.arrays import Array, NestedDict, Rng, compiled

_FLOOR = 1e-3  # added to every error, so that no transition is shut out
_PIECE = 2**16  # bytes
_STACKS = ("board", "next_board")  # the fields that hold frames


class Replay:
    """Every record is as likely to be drawn as any other."""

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
        """Draw `count` different records."""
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
        return {name: array.take(slots, axis=0) for name, array in self._fields.items()}


class PrioritisedReplay(Replay):
    """Transitions that were predicted badly are drawn more often (Schaul et al., 2016): P(i) ∝ error(i)^α.

    A new record gets the highest priority so far, so that it is soon drawn.
    """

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


class FrameReplay(Replay):
    """This replay is for stacks of frames, and holds each frame once.

    With four frames to a stack, a frame is part of eight transitions: four as the state, and four as the next state.
    Here it is one `bytes` object, and all eight refer to it. Python frees it when the last of them leaves the replay.
    """

    def share_frames(self, shape: tuple[int, ...], recent: int) -> None:
        """A stack has the `shape` [F, rows, columns]. A frame is recognised if it is among the `recent` last ones."""
        self._shape = shape
        self._first_copy_of = lru_cache(recent)(lambda frame: frame)

    def extend(self, records: dict[str, Array]) -> None:
        super().extend({**records, **{name: self._shared(records[name]) for name in _STACKS}})

    def _shared(self, stacks: Array) -> Array:
        """uint8 [K, F, rows, columns] -> objects [K, F]."""
        if stacks.dtype == object:
            return stacks
        frames = [self._first_copy_of(frame.tobytes()) for stack in stacks for frame in stack]
        return np.fromiter(frames, object, len(frames)).reshape(stacks.shape[:2])

    def _in_slots(self, slots: Array) -> dict[str, Array]:
        records = super()._in_slots(slots)
        for name in _STACKS:
            pixels = bytearray().join(records[name].flat)
            records[name] = np.frombuffer(pixels, np.uint8).reshape(len(slots), *self._shape)
        return records

    def get_state(self) -> NestedDict:
        """The frames are numbered, and stored end to end in one compressed file."""
        state, numbers = super().get_state(), dict[bytes, int]()
        for name in [name for name in _STACKS if name in state["fields"]]:  # an empty replay has no fields
            stacks = state["fields"][name]
            numbered = [numbers.setdefault(frame, len(numbers)) for frame in stacks.flat]
            state["fields"][name] = np.array(numbered, np.int32).reshape(stacks.shape)
        packer = zlib.compressobj(level=1)
        return {**state, "frames": b"".join([*map(packer.compress, numbers), packer.flush()])}

    def set_state(self, state: NestedDict) -> None:
        frames = np.fromiter(_unpacked(state["frames"], size=self._shape[1] * self._shape[2]), object)
        fields = {name: frames[array] if name in _STACKS else array for name, array in state["fields"].items()}
        super().set_state({**state, "fields": fields})


def _unpacked(packed: bytes, size: int) -> Iterator[bytes]:
    """Yield frames of `size` bytes. They are unpacked a piece at a time, so that they never take twice their memory."""
    unpacker, pixels = zlib.decompressobj(), b""
    for place in range(0, len(packed), _PIECE):
        pixels += unpacker.decompress(packed[place : place + _PIECE])
        whole = len(pixels) - len(pixels) % size
        yield from (pixels[start : start + size] for start in range(0, whole, size))
        pixels = pixels[whole:]


class PrioritisedFrameReplay(FrameReplay, PrioritisedReplay):
    """This replay has both refinements."""
