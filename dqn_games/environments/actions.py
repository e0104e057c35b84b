"""Numbers an environment's actions from 0, and finds its action masks, which libraries give in several ways."""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from dqn_games.environments.spaces import sizes_of
from dqn_games.games.game import MAX_ACTIONS
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError, shown

COUNTABLE = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_WIDEST_RANGE = 1e30  # environments write "unbounded" as the largest float, too
_MASK_NAMES = ("action_masks", "action_mask")


class Actions:
    """A network has one output for each action, numbered from 0. A move is what the environment takes for it.

    The moves of a MultiDiscrete or MultiBinary space are all its combinations, with the last number changing fastest.
    Those of a Box are the combinations of a few values of each number.
    """

    def __init__(self, space: Any) -> None:
        values = _values_of(space)
        self._sizes = [len(each) for each in values]
        self.count = math.prod(self._sizes)
        if not 2 <= self.count <= MAX_ACTIONS:
            raise InputError(f"the limits are 2 to {MAX_ACTIONS:,} actions, which {space} does not meet")
        self._digits = np.array(list(itertools.product(*map(range, self._sizes))))
        moves = np.array(list(itertools.product(*values))).reshape(self.count, *space.shape)
        self._is_discrete = isinstance(space, spaces.Discrete)
        self.moves: Array = moves if self._is_discrete else moves.astype(space.dtype)
        self.labels = ["/".join(map(_label, np.ravel(move))) for move in self.moves]

    def for_environment(self, actions: Array) -> list[Any]:
        """Return what `step` takes for each action: Python's own number, or a new array."""
        moves = self.moves[actions]
        return list(moves.tolist() if self._is_discrete else moves)

    def move_of(self, action: int) -> Any:
        """Return what `step` takes for one action."""
        [move] = self.for_environment(np.array([action]))
        return move

    def allowed_by(self, masks: Sequence[Any]) -> Array:
        """Return bool [actions] for the actions that none of the masks forbids."""
        allowed = self.flags(masks[0])
        for mask in masks[1:]:
            allowed &= self.flags(mask)
        return allowed

    def flags(self, mask: Any) -> Array:
        """Return a mask as a new bool [actions]. A MultiDiscrete space may have a flag for each value of each part."""
        in_parts = isinstance(mask, list | tuple) and len(mask) > 0 and np.ndim(mask[0]) > 0
        numbers = np.concatenate(mask, axis=None) if in_parts else np.asarray(mask).ravel()
        flags = numbers.astype(bool)
        is_plain = numbers.tobytes() == flags.tobytes()  # as most masks are, and this is the quickest test
        if not (is_plain or np.array_equal(numbers, flags)):
            raise InputError(f"an action mask holds 1 for an allowed action and 0 for any other, not {shown(mask)}")
        fits_parts = len(self._sizes) > 1 and len(flags) == sum(self._sizes)
        if fits_parts and len(flags) == self.count and not in_parts:
            raise InputError(
                f"the action mask {shown(mask)} is ambiguous: it may have a flag for each value of each part, or for "
                "each combination. For the first, give a tuple with a mask for each part, such as ([1, 0], [1, 1]). "
                f"For the second, make the action space Discrete({self.count})"
            )
        if fits_parts:
            first_places = np.cumsum([0, *self._sizes[:-1]])
            return np.asarray(flags[self._digits + first_places].all(axis=1))
        if len(flags) != self.count:
            raise InputError(f"an action mask has {len(flags):,} entries, but there are {self.count:,} actions")
        return flags


def _values_of(space: Any) -> list[Any]:
    """Return the values that each number of an action may take."""
    if isinstance(space, COUNTABLE):
        sizes = sizes_of(space)
        starts = np.broadcast_to(getattr(space, "start", 0), sizes.shape)
        return [range(int(start), int(start) + int(size)) for start, size in zip(starts.flat, sizes.flat, strict=True)]
    if not isinstance(space, spaces.Box):
        raise InputError(
            f"its actions are a {type(space).__name__} space, "
            "and a DQN needs Discrete, MultiDiscrete, MultiBinary or Box ones"
        )
    bounds = list(zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True))
    if not space.is_bounded() or any(high - low > _WIDEST_RANGE for low, high in bounds):
        raise InputError(f"its actions have no useful bounds in {space}; give the Box the range that they really need")
    is_whole = not np.issubdtype(space.low.dtype, np.floating)
    if is_whole and math.prod(high - low + 1 for low, high in bounds) <= MAX_ACTIONS:  # these may be codes
        return [range(low, high + 1) for low, high in bounds]
    # The combinations grow quickly, so more numbers get fewer values. An odd count has the middle, which is often rest.
    count = 5 if len(bounds) <= 2 else 3
    if count ** len(bounds) > MAX_ACTIONS:
        count = 2
    spread = [np.linspace(low, high, count) for low, high in bounds]
    return [np.unique(np.rint(values) if is_whole else values) for values in spread]


def _label(number: Any) -> str:
    return f"{number:.7g}" if isinstance(number, np.floating) else str(int(number))


def mask_method(layers: Sequence[Any]) -> Callable[[], Any] | None:
    """Return a function that reads the outermost layer's method or attribute for masks, as MaskablePPO does."""
    for layer in layers:
        for name in _MASK_NAMES:
            found = getattr(layer, name, None)
            if found is None:
                continue
            if not callable(found) and hasattr(found, "__len__"):
                return functools.partial(getattr, layer, name)
            if callable(found) and _needs_no_arguments(getattr(found, "__func__", found), inspect.ismethod(found)):
                return found  # type: ignore[no-any-return]
    return None


def masks_in(observation: Any, info: Mapping[str, Any] | None, asked: Any) -> list[Any]:
    """Return the masks in `info` and in a Dict observation, with the one that the `mask_method` gave when `asked`."""
    masks = [] if asked is None else [asked]
    for place in (info, observation if isinstance(observation, dict) else None):
        if place:
            for name in _MASK_NAMES:
                if place.get(name) is not None:
                    masks.append(place[name])
    return masks


@functools.lru_cache(maxsize=64)
def _needs_no_arguments(function: Callable[..., Any], has_self: bool) -> bool:
    """Taxi's `action_mask(state)`, for example, is only a helper of its own."""
    try:
        inspect.signature(function).bind(*[None] * has_self)
    except TypeError:
        return False
    return True
