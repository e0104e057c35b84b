"""95% intervals that count a replayed game once."""

import math

import numpy as np

from dqn_games.arrays import Array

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
    spread = _t_quantile(count - 1) * float(scores.std()) / math.sqrt(count - 1)
    return float(scores.mean()) - spread, float(scores.mean()) + spread


def _t_quantile(freedom: float) -> float:
    """Student's 97.5% point, by a fit in 1/freedom that is within 2% of it from one degree up."""
    return Z + 2.3723 / freedom + 2.8225 / freedom**2 + 1.0 / freedom**3 + 4.55 / freedom**4
