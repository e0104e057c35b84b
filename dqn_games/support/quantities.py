"""Reads counts and times, as they are typed after a flag or passed in Python, and writes scores."""

import contextlib
import decimal
import math
import numbers
import re

from dqn_games.support.errors import InputError


def count_of(value: object, low: int, high: int) -> int:
    """Read a whole number, written as 100000, 100_000 or 1e5."""
    with contextlib.suppress(decimal.DecimalException):
        number = decimal.Decimal(str(value))
        if low <= number <= high and number == int(number):
            return int(number)
    raise InputError(f"'{value}' is not a whole number from {low:,} to {high:,}, in digits or as 1e5")


def seconds_of(value: object) -> float:
    """Read a number of seconds, or a text with its unit."""
    seconds = float(value) if isinstance(value, numbers.Real) else 0.0
    if match := re.fullmatch(r"([0-9]*\.?[0-9]+) ?([smh])", str(value).strip().lower()):
        seconds = float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]
    if not 0 < seconds <= math.inf:
        raise InputError(f"'{value}' is not a time such as 90s, 10m or 2h")
    return seconds


def score_text(score: float) -> str:
    """Write a score or a value with at least three significant digits: 0.004, 0.6, 12.3 or 45,678."""
    score += 0.0  # this turns -0.0 into 0.0
    return f"{score:,.0f}" if 100 <= abs(score) < 1e9 else f"{score:.3g}"
