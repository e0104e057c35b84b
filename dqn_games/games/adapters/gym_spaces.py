"""Translates between Gymnasium's spaces and a game's boards and actions.

Each kind of observation has one class here, and `observations_of` picks it.
"""

import math
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from dqn_games.games.checker import MAX_ACTIONS, MAX_CELLS
from dqn_games.games.contract import BoardEncoding
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError

_NO_BOUND = 1e6  # environments write "unbounded" as the largest float, too


class Observations(ABC):
    """An environment's observations, as the boards of a game."""

    shape: tuple[int, ...]  # of one board
    dtype: type  # of a board

    def __init__(self, space: Any) -> None:
        self.space = space

    def board(self, observation: Any) -> Array:
        """Return one observation as a new array, since an environment may later change its own."""
        return np.array(observation)

    @abstractmethod
    def parse(self, observations: Any) -> Array:
        """Return the boards for what a user gave to `act`, or raise ValueError."""

    def unparse(self, boards: Array) -> Any:
        """Return what `act` takes for these boards."""
        return boards.reshape(len(boards), *self.space.shape)

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        return {"flat": lambda: self.flat, "observation": self.scaled}

    def flat(self, boards: Array) -> Array:
        """The encoder `flat` gives what `spaces.flatten` does, as float32 [B, inputs]."""
        return boards.reshape(len(boards), math.prod(self.shape)).astype(np.float32)

    @abstractmethod
    def scaled(self) -> BoardEncoding:
        """Make the encoder `observation`, which uses the bounds of the space."""

    def table_index(self) -> tuple[int, BoardEncoding] | None:
        """Return a Q-table's number of rows and each board's row, if the observations can be counted."""
        return None


class BoxObservations(Observations):
    """A board is the array itself."""

    def __init__(self, space: spaces.Box) -> None:
        super().__init__(space)
        self.shape = space.shape or (1,)
        self.dtype = np.uint8 if space.dtype == np.uint8 else np.float32

    def parse(self, observations: Any) -> Array:
        array = _numbers(observations, self.space.shape)
        if self.dtype is np.uint8:
            _require_whole(array, 0, 255)
        return array

    def scaled(self) -> BoardEncoding:
        return _scaling(self.space, self.shape)


class DiscreteObservations(Observations):
    """A board holds the one number, and a network sees it one-hot."""

    shape, dtype = (1,), np.int64

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self._values = space.start + np.arange(space.n)

    def parse(self, observations: Any) -> Array:
        array = _numbers(observations, ())
        _require_whole(array, self._values[0], self._values[-1])
        return array

    def flat(self, boards: Array) -> Array:
        return np.asarray(boards == self._values, np.float32)

    def scaled(self) -> BoardEncoding:
        return self.flat

    def table_index(self) -> tuple[int, BoardEncoding]:
        return len(self._values), lambda boards: boards[:, 0] - self._values[0]


class FlattenedObservations(Observations):
    """For Dict, Tuple, MultiDiscrete and MultiBinary spaces, a board is the vector that `spaces.flatten` gives."""

    dtype = np.float32

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.shape = (spaces.flatdim(space),)

    def board(self, observation: Any) -> Array:
        try:
            board = np.asarray(spaces.flatten(self.space, observation))
        except (LookupError, TypeError, ValueError, AssertionError):
            raise ValueError(misfit(self.space, observation) or "an observation does not fit its space") from None
        if board.shape != self.shape:
            raise ValueError(misfit(self.space, observation))
        return board

    def parse(self, observations: Any) -> Array:
        if isinstance(observations, str) or not isinstance(observations, Sequence | np.ndarray):
            raise ValueError("give a list of observations, such as [observation]")
        for observation in observations:
            if fault := misfit(self.space, observation):
                raise ValueError(f"{fault}; give a list of observations, such as [observation]")
        return np.array([self.board(observation) for observation in observations])

    def unparse(self, boards: Array) -> Any:
        observations = [spaces.unflatten(self.space, board) for board in boards]
        if isinstance(self.space, spaces.Dict | spaces.Tuple):
            return observations
        return np.array(observations, self.space.dtype).reshape(len(boards), *self.space.shape)

    def scaled(self) -> BoardEncoding:
        return _scaling(spaces.flatten_space(self.space), self.shape)

    def table_index(self) -> tuple[int, BoardEncoding] | None:
        """Each part is a digit of the row's number, so a row is a weighted sum of the flattened vector."""
        rows, weights = 1, []
        for part in parts_of(self.space):
            if isinstance(part, spaces.Box):
                return None
            if isinstance(part, spaces.MultiBinary):
                digits = [(2, [1])] * math.prod(part.shape)  # a bit has one place in the vector
            else:
                digits = [(int(size), list(range(size))) for size in np.ravel(_sizes(part))]
            for size, values in digits:
                weights += [rows * value for value in values]
                rows *= size
        return rows, lambda boards: boards.astype(np.int64) @ np.array(weights)


def observations_of(space: Any) -> Observations:
    """Pick the class for an observation space, or raise InputError."""
    for part in parts_of(space):
        if not isinstance(part, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            raise InputError(
                f"its observations hold a {type(part).__name__} space, "
                "and a network needs Box, Discrete, MultiDiscrete or MultiBinary ones, alone or in a Dict or Tuple"
            )
    inputs = spaces.flatdim(space)
    if not 1 <= inputs <= MAX_CELLS:
        raise InputError(f"an observation has {inputs:,} numbers or values, and the limits are 1 to {MAX_CELLS:,}")
    if isinstance(space, spaces.Box):
        return BoxObservations(space)
    if isinstance(space, spaces.Discrete):
        return DiscreteObservations(space)
    return FlattenedObservations(space)


def misfit(space: Any, value: Any, name: str = "the observation") -> str | None:
    """Say why `value` does not fit `space`, if it does not. Unlike `contains`, it ignores a Box's dtype and bounds."""
    shown = f"{name} is {' '.join(reprlib.repr(value).split())}"
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or any(key not in value for key in space.spaces):
            return f"{shown}, not a dict with the keys {', '.join(map(repr, space.spaces))}"
        faults = [misfit(part, value[key], f"{name}[{key!r}]") for key, part in space.spaces.items()]
        return next(filter(None, faults), None)
    if isinstance(space, spaces.Tuple):
        if not isinstance(value, Sequence | np.ndarray) or len(value) != len(space):
            return f"{shown}, not a tuple of {len(space)}"
        faults = [misfit(part, value[n], f"{name}[{n}]") for n, part in enumerate(space.spaces)]
        return next(filter(None, faults), None)
    try:
        array = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        return f"{shown}, not numbers"
    if array.size != math.prod(space.shape):
        return f"{shown}, but its space has the shape {space.shape}"
    if not np.isfinite(array).all():
        return f"{shown}, which is not finite"
    if isinstance(space, spaces.Box):
        return None
    places = array.reshape(space.shape) - getattr(space, "start", 0)
    if ((places < 0) | (places >= _sizes(space)) | (places % 1 != 0)).any():
        return f"{shown}, which is outside {space}"
    return None


class Actions:
    """A network has one output for each action, numbered from 0. A move is what the environment takes for it.

    The moves of a MultiDiscrete or MultiBinary space are all its combinations, with the last number changing fastest.
    """

    def __init__(self, space: Any) -> None:
        if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            raise InputError(
                f"its actions are a {type(space).__name__} space, "
                "and a DQN needs Discrete, MultiDiscrete or MultiBinary ones"
            )
        self._sizes = np.ravel(_sizes(space)).tolist()
        self.count = math.prod(self._sizes)
        if not 2 <= self.count <= MAX_ACTIONS:
            raise InputError(f"the limits are 2 to {MAX_ACTIONS:,} actions, which {space} does not meet")
        self._digits = np.column_stack(np.unravel_index(np.arange(self.count), self._sizes))
        moves = self._digits.reshape(self.count, *(space.shape or ())) + getattr(space, "start", 0)
        self._is_discrete = isinstance(space, spaces.Discrete)
        self.moves: Array = moves if self._is_discrete else moves.astype(space.dtype)
        self.labels = ["/".join(map(str, np.ravel(move))) for move in self.moves]

    def for_environment(self, actions: Array) -> list[Any]:
        """Return what `step` takes for each action: Python's own number, or a new array."""
        moves = self.moves[actions]
        return list(moves.tolist() if self._is_discrete else moves)

    def flags(self, mask: Any) -> Array:
        """Return an `action_mask` as a flag for each action. A MultiDiscrete space may have a mask for each part."""
        in_parts = isinstance(mask, list | tuple) and len(mask) > 0 and np.ndim(mask[0]) > 0
        flags = np.concatenate(mask, axis=None) if in_parts else np.ravel(mask)
        if flags.dtype.kind not in "biuf":
            raise ValueError(f"an action mask holds 0 or 1 for each action, not {reprlib.repr(mask)}")
        lists_parts = not self._is_discrete and len(flags) == sum(self._sizes)
        if len(flags) == self.count and not (in_parts and lists_parts):
            return flags
        if lists_parts:
            first_places = np.cumsum([0, *self._sizes[:-1]])
            return np.asarray(flags[self._digits + first_places].all(axis=1))
        raise ValueError(f"an action mask has {len(flags):,} entries, but there are {self.count:,} actions")


def parts_of(space: Any) -> list[Any]:
    """Return the spaces inside Dicts and Tuples, in the order in which `spaces.flatten` joins them."""
    if isinstance(space, spaces.Dict):
        return [part for inner in space.spaces.values() for part in parts_of(inner)]
    if isinstance(space, spaces.Tuple):
        return [part for inner in space.spaces for part in parts_of(inner)]
    return [space]


def _sizes(space: Any) -> Array:
    """Return how many values each number of a Discrete, MultiDiscrete or MultiBinary space can take."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2)
    return np.asarray(space.nvec if isinstance(space, spaces.MultiDiscrete) else space.n)


def _numbers(observations: Any, shape: tuple[int, ...]) -> Array:
    array = np.asarray(observations)
    if array.ndim == 0 or array.shape[1:] != shape:
        wanted = ", ".join(map(str, ["N", *shape]))
        raise ValueError(f"observations must have shape [{wanted}], not {list(array.shape)}")
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError("observations must be finite numbers")
    return array


def _require_whole(array: Array, low: int, high: int) -> None:
    if ((array < low) | (array > high) | (array % 1 != 0)).any():
        raise ValueError(f"observations must be whole numbers from {low} to {high}")


def _scaling(box: Any, shape: tuple[int, ...]) -> BoardEncoding:
    """A number with bounds is scaled to -1..1. Any other is squashed by asinh, which leaves small ones alone."""
    low = np.reshape(box.low, shape).astype(np.float64)
    high = np.reshape(box.high, shape).astype(np.float64)
    bounded = (low > -_NO_BOUND) & (high < _NO_BOUND) & (low < high)
    low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
    middle, half = np.float32((high + low) / 2), np.float32((high - low) / 2)

    def encode(boards: Array) -> Array:
        scaled = (boards - middle) / half
        return np.asarray(scaled if bounded.all() else np.where(bounded, scaled, np.arcsinh(scaled)))

    return encode
