"""Translates between an environment's observations and a game's boards.

Each kind of observation space has one subclass of `Observations`, and `observations_of` picks it.
"""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from dqn_games.games.game import MAX_CELLS, BoardEncoding
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError, shown

_NO_BOUND = 1e6  # environments write "unbounded" as the largest float, too


class LeftOutText(spaces.Box):
    """This stands in for a part of an observation that is text. It holds no numbers, so a network never sees it."""

    def __init__(self) -> None:
        super().__init__(0, 0, (0,), np.float32)
        self.text: str | None = None  # the first that the environment gave

    def require_same(self, text: Any, name: str) -> None:
        """A text that never changes tells nothing. Any other may be what the agent needs to know."""
        if self.text is None:
            self.text = text
        if text != self.text:
            raise InputError(
                f"{name} is text, which a network cannot read, and it changed from {self.text!r:.80} to {text!r:.80}. "
                "Turn it into numbers, or leave it out with gymnasium.wrappers.FilterObservation"
            )


spaces.unflatten.register(LeftOutText, lambda space, numbers: space.text)


def without_text(space: Any) -> Any:
    """Return the space with a `LeftOutText` for each part that is text, such as MiniGrid's `mission`."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, without_text(part)) for key, part in space.spaces.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(without_text, space.spaces))
    is_text = isinstance(space, spaces.Text) or (space.dtype is not None and space.dtype.kind == "U")
    return LeftOutText() if is_text else space


class Observations(ABC):
    """A subclass says how one kind of observation becomes a board, and how a network sees that board."""

    shape: tuple[int, ...]  # of one board
    dtype: type  # of a board

    def __init__(self, space: Any) -> None:
        self.space = space

    def numbers(self, observation: Any) -> Array:
        """Return one observation as a new array, since an environment may later change its own."""
        return np.array(observation)

    @abstractmethod
    def boards(self, numbers: Sequence[Array]) -> Array:
        """Return the boards [B, ...] for what `numbers` gave. What a board cannot hold raises InputError."""

    def parse(self, observations: Any) -> Array:
        """Return the boards for what a user gave to `act`, or raise InputError."""
        array = np.asarray(observations)
        if array.ndim == 0 or array.shape[1:] != self.space.shape:
            wanted = ", ".join(map(str, ["N", *self.space.shape]))
            raise InputError(f"observations must have shape [{wanted}], not {list(array.shape)}")
        if array.dtype.kind not in "biuf":
            raise InputError("observations must be numbers")
        return self.boards(list(array))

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

    def boards(self, numbers: Sequence[Array]) -> Array:
        """A Box's bounds are not enforced. A number beyond them reaches the network as it is, so nothing is lost."""
        array = _stacked(numbers, self.space)
        if self.dtype is np.uint8 and array.dtype != np.uint8:
            _require_inside(array, self.space)
        return array.astype(self.dtype, copy=False).reshape(len(array), *self.shape)

    def scaled(self) -> BoardEncoding:
        return _scaling(self.space, self.shape)


class DiscreteObservations(Observations):
    """A board holds the one number, and a network sees it one-hot."""

    shape, dtype = (1,), np.int64

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self._values = space.start + np.arange(space.n)
        self._allowed = set(self._values.tolist())

    def boards(self, numbers: Sequence[Array]) -> Array:
        array = _stacked(numbers, self.space)
        if not self._allowed.issuperset(array.ravel().tolist()):
            _require_inside(array, self.space)
        return array.astype(self.dtype)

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
        self._parts = parts_of(space)
        self._ends = np.cumsum([math.prod(part.shape) for part in self._parts]).tolist()  # of each part's numbers

    def numbers(self, observation: Any) -> Array:
        return np.concatenate(_parts_in(self.space, observation, checks_text=True), axis=None)

    def boards(self, numbers: Sequence[Array]) -> Array:
        """`spaces.flatten` itself would put a number that is outside its space in another number's place."""
        array = np.array(numbers).reshape(len(numbers), self._ends[-1])
        flattened = []
        for part, start, end in zip(self._parts, [0, *self._ends], self._ends, strict=False):
            block = array[:, start:end]
            if part.dtype.kind != "f":
                _require_inside(block, part)
            if isinstance(part, spaces.Box | spaces.MultiBinary):
                flattened.append(block)
            else:
                flattened.append(_one_hot(block, part))
        return np.concatenate(flattened, axis=1, dtype=self.dtype)

    def parse(self, observations: Any) -> Array:
        advice = "give a list of observations, such as [observation]"
        if isinstance(observations, str) or not isinstance(observations, Sequence | np.ndarray):
            raise InputError(advice)
        try:
            return self.boards([np.concatenate(_parts_in(self.space, one), axis=None) for one in observations])
        except ValueError as error:
            raise InputError(f"{error}; {advice}") from None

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
            if isinstance(part, LeftOutText):
                continue
            if isinstance(part, spaces.Box):
                return None
            if isinstance(part, spaces.MultiBinary):
                digits = [(2, [1])] * math.prod(part.shape)  # a bit has one place in the vector
            else:
                digits = [(int(size), list(range(size))) for size in np.ravel(sizes_of(part))]
            for size, values in digits:
                weights += [rows * value for value in values]
                rows *= size
        return rows, lambda boards: boards.astype(np.int64) @ np.array(weights)


def observations_of(space: Any) -> Observations:
    """Pick the class for an observation space, or raise InputError."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        space = without_text(space)
    for part in parts_of(space):
        if not isinstance(part, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            raise InputError(
                f"its observations hold a {type(part).__name__} space, "
                "and a network needs Box, Discrete, MultiDiscrete or MultiBinary ones, alone or in a Dict or Tuple"
            )
    inputs = spaces.flatdim(space)
    if not inputs:
        raise InputError("its observations hold no numbers, and a network cannot read text")
    if inputs > MAX_CELLS:
        raise InputError(f"an observation has {inputs:,} numbers or values, and the limits are 1 to {MAX_CELLS:,}")
    if isinstance(space, spaces.Box):
        return BoxObservations(space)
    if isinstance(space, spaces.Discrete):
        return DiscreteObservations(space)
    return FlattenedObservations(space)


def parts_of(space: Any) -> list[Any]:
    """Return the spaces inside Dicts and Tuples, in the order in which `spaces.flatten` joins them."""
    if isinstance(space, spaces.Dict):
        return [part for inner in space.spaces.values() for part in parts_of(inner)]
    if isinstance(space, spaces.Tuple):
        return [part for inner in space.spaces for part in parts_of(inner)]
    return [space]


def sizes_of(space: Any) -> Array:
    """Return how many values each number of a Discrete, MultiDiscrete or MultiBinary space can take."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2)
    return np.asarray(space.nvec if isinstance(space, spaces.MultiDiscrete) else space.n)


def _parts_in(space: Any, value: Any, name: str = "the observation", checks_text: bool = False) -> list[Array]:
    """Return the numbers that `value` has for each of the `parts_of` its space, or raise InputError."""
    if isinstance(space, LeftOutText):
        if checks_text:
            space.require_same(value, name)
        return [np.zeros(0)]
    if space.shape is not None:
        try:
            return [np.asarray(value, np.float64).reshape(space.shape)]
        except (TypeError, ValueError):
            raise InputError(f"{name} is {shown(value)}, which does not fit {space}") from None
    if isinstance(space.spaces, tuple):
        keys = range(len(space))
        if not isinstance(value, Sequence | np.ndarray) or len(value) != len(space):
            raise InputError(f"{name} is {shown(value)}, not a tuple of {len(space)}")
    else:
        keys = space.spaces.keys()
        if not isinstance(value, Mapping) or value.keys() != keys:
            raise InputError(f"{name} is {shown(value)}, but its space has the keys {', '.join(map(repr, keys))}")
    parts = []
    for key in keys:
        parts += _parts_in(space.spaces[key], value[key], f"{name}[{key!r}]", checks_text)
    return parts


def _stacked(numbers: Sequence[Array], space: Any) -> Array:
    """Return the observations of a Box or Discrete space as the rows of one array, or raise InputError."""
    size = math.prod(space.shape)
    with contextlib.suppress(ValueError):
        array = np.array(numbers).reshape(len(numbers), size)
        if array.dtype.kind in "biuf":
            return array
    return np.array([_parts_in(space, one.tolist())[0].ravel() for one in numbers])  # slower, but it names the fault


def _require_inside(numbers: Array, space: Any) -> None:
    """Raise InputError unless a space of whole numbers can hold the `numbers` [B, size] without changing any."""
    if isinstance(space, spaces.Box):
        with np.errstate(invalid="ignore"):
            wrong = numbers.astype(space.dtype) != numbers
        advice = "; make the space's dtype float32, which can hold that"
    else:
        places = numbers - np.ravel(getattr(space, "start", 0)).astype(np.int64)
        wrong = (places < 0) | (places >= np.ravel(sizes_of(space))) | (places != np.floor(places))
        advice = ""
    if wrong.any():
        raise InputError(f"an observation holds {numbers[wrong][0]:g}, which is outside its space {space}{advice}")


def _one_hot(numbers: Array, space: Any) -> Array:
    """Return a flag for each value of each of the `numbers` [B, size] of a Discrete or MultiDiscrete space."""
    sizes = np.ravel(sizes_of(space)).astype(np.int64)
    first_places = np.cumsum(sizes) - sizes
    places = numbers.astype(np.int64) - np.ravel(space.start).astype(np.int64) + first_places
    flags = np.zeros((len(numbers), sizes.sum()), np.float32)
    flags[np.arange(len(numbers))[:, None], places] = 1
    return flags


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
