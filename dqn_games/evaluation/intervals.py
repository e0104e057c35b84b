"""95% intervals: over games, where a replayed game counts once, and over runs that differ only in seed."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from dqn_games.support.arrays import Array

Z = 1.959964


def effective_count(keys: Array) -> float:
    """Kish's effective sample size: games that share a key are one game, weighted by its repeats.

    It is the number of games when all differ, and never more than the number of distinct ones.
    """
    repeats = np.unique(keys, return_counts=True)[1]
    return float(repeats.sum() ** 2 / (repeats**2).sum())


def score_interval(points: Array, keys: Array) -> tuple[float, float]:
    """Wilson's interval for a mean of points from 0 to 1. Draws only make it cautious."""
    share, count = float(points.mean()), effective_count(keys)
    pull = Z**2 / count
    spread = Z * math.sqrt(share * (1 - share) / count + pull / (4 * count))
    low, high = ((share + pull / 2 + sign * spread) / (1 + pull) for sign in (-1, 1))
    return max(0.0, min(low, share)), min(1.0, max(high, share))


def mean_interval(scores: Array, keys: Array) -> tuple[float, float] | None:
    """Student's interval for a mean. One game, however often it is replayed, gives none."""
    count = effective_count(keys)
    if count < 2:
        return None
    spread = float(stdtrit(count - 1, 0.975)) * float(scores.std()) / math.sqrt(count - 1)
    return float(scores.mean()) - spread, float(scores.mean()) + spread


def seed_margins(values: Array) -> Array:
    """Return half the width of Student's interval for the mean of each column of [seeds, columns].

    NaN marks a missing value, and a column with fewer than two values has the margin NaN.
    """
    counts = np.isfinite(values).sum(axis=0)
    enough = counts >= 2
    standard_errors = np.nanstd(values[:, enough], axis=0, ddof=1) / np.sqrt(counts[enough])
    margins = np.full(len(counts), np.nan)
    margins[enough] = stdtrit(counts[enough] - 1, 0.975) * standard_errors
    return margins


def seed_interval(
    scores: Sequence[float], over_games: Sequence[Sequence[float] | None], is_share: bool
) -> tuple[float, float] | None:
    """Return the interval for the mean of several seeds' scores. One seed gives none.

    `over_games` holds each score's own interval. Seeds that happen to tie must not look certain, so the result is
    never narrower than the noise of the games.
    """
    if len(scores) < 2:
        return None
    mean = float(np.mean(scores))
    margin = float(seed_margins(np.array(scores, float)[:, None])[0])
    games_low, games_high = interval_of_mean(scores, over_games)
    low, high = min(mean - margin, games_low), max(mean + margin, games_high)
    return (max(0.0, low), min(1.0, high)) if is_share else (low, high)


def interval_of_mean(scores: Sequence[float], intervals: Sequence[Sequence[float] | None]) -> tuple[float, float]:
    """Return the interval for the mean of independent scores, from each one's own. Errors add in squares."""
    known = [(score, interval) for score, interval in zip(scores, intervals, strict=True) if interval]
    below = math.hypot(*(score - interval[0] for score, interval in known)) / len(scores)
    above = math.hypot(*(interval[1] - score for score, interval in known)) / len(scores)
    mean = float(np.mean(scores))
    return mean - below, mean + above
