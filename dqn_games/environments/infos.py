"""Takes the numbers out of an environment's `info`, for the card."""

import enum
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

Numbers = dict[str, float | None]
"""The numbers of one `info`, by key. None stands for a value that is not one number, such as a text or an array."""

_DEEPEST = 5  # dicts inside each other


def numbers_in(info: Any) -> Numbers:
    """Return the numbers of one `info`. The keys of a dict inside it get dots, as in `episode.r`."""
    found: Numbers = {}
    for key, value in _items(info, _DEEPEST) if isinstance(info, Mapping) else ():
        is_ambiguous = key in found  # such as the keys 1 and "1"
        found[key] = None if is_ambiguous else _as_number(value)
    return found


def _items(info: Mapping[Any, Any], depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in info.items():
        if isinstance(value, Mapping) and depth > 1:
            yield from ((f"{key}.{inner}", item) for inner, item in _items(value, depth - 1))
        elif value is not None:
            yield str(key), value


def _as_number(value: Any) -> float | None:
    """True counts as 1, and an array of one number as that number. An enum's number is only a name."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1 and value.dtype.kind in "biuf":
        value = value.item()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, enum.Enum)
    return float(value) if is_number else None
