"""95% intervals that count a replayed game once."""

import math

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
    """Student's interval for a mean. One game, however often replayed, gives none."""
    count = effective_count(keys)
    if count < 2:
        return None
    spread = float(stdtrit(count - 1, 0.975)) * float(scores.std()) / math.sqrt(count - 1)
    return float(scores.mean()) - spread, float(scores.mean()) + spread
