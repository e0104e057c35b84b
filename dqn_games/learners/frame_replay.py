"""A replay for stacks of frames, which holds each frame once.

With four frames to a stack, a frame is part of eight transitions: four as the state, and four as the next state.
Here it is one `bytes` object, and all eight refer to it. Python frees it when the last of them leaves the replay.
"""

import zlib
from functools import lru_cache

import numpy as np

from dqn_games.learners.priorities import PrioritisedReplay
from dqn_games.learners.replay import Replay
from dqn_games.support.arrays import Array, NestedDict

_STACKS = ("board", "next_board")


class FrameReplay(Replay):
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
        pixels, size = zlib.decompress(state["frames"]), self._shape[1] * self._shape[2]
        frames = np.fromiter((pixels[start : start + size] for start in range(0, len(pixels), size)), object)
        fields = {name: frames[array] if name in _STACKS else array for name, array in state["fields"].items()}
        super().set_state({**state, "fields": fields})


class PrioritisedFrameReplay(FrameReplay, PrioritisedReplay):
    """Both at once."""
