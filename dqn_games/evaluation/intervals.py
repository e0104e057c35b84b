"""How sure a result is: 95% intervals over games and over seeds, and Elo ratings with theirs.

A game that is replayed counts once. SciPy is slow to import, so it waits until it is needed.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dqn_games.support.arrays import Array

Z = 1.959964  # a 95% interval reaches so many standard errors to either side
ELO = 400 / math.log(10)  # a lead of 400 points means odds of ten to one
_PRIOR_SPREAD = 4  # until about 16 rounds say otherwise, games are taken to vary as independent wins and losses


def effective_count(keys: Array) -> float:
    """Return Kish's effective sample size: games that share a key are one game, weighted by its repeats.

    It is the number of games when all differ, and never more than the number of distinct ones.
    """
    repeats = np.unique(keys, return_counts=True)[1]
    return float(repeats.sum() ** 2 / (repeats**2).sum())


def score_interval(points: Array, keys: Array) -> tuple[float, float]:
    """Return Wilson's interval for a mean of points from 0 to 1. Draws only make it cautious."""
    share, count = float(points.mean()), effective_count(keys)
    pull = Z**2 / count
    spread = Z * math.sqrt(share * (1 - share) / count + pull / (4 * count))
    low = (share + pull / 2 - spread) / (1 + pull)
    high = (share + pull / 2 + spread) / (1 + pull)
    return max(0.0, min(low, share)), min(1.0, max(high, share))


def mean_interval(scores: Array, keys: Array) -> tuple[float, float] | None:
    """Return Student's interval for a mean. One game, however often it is replayed, gives none."""
    count = effective_count(keys)
    if count < 2:
        return None
    spread = float(_student(count)) * float(scores.std()) / math.sqrt(count - 1)
    return float(scores.mean()) - spread, float(scores.mean()) + spread


def seed_margins(values: Array) -> Array:
    """Return half the width of Student's interval for the mean of each column of [seeds, columns].

    NaN marks a missing value, and a column with fewer than two values has the margin NaN.
    """
    counts = np.isfinite(values).sum(axis=0)
    enough = counts >= 2
    standard_errors = np.nanstd(values[:, enough], axis=0, ddof=1) / np.sqrt(counts[enough])
    margins = np.full(len(counts), np.nan)
    margins[enough] = _student(counts[enough]) * standard_errors
    return margins


def _student(count: Array | float) -> Array:
    """Return how many standard errors a 95% interval reaches to either side, for a mean of `count` values."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(count - 1, 0.975))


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


class Pairing(NamedTuple):
    """Rounds are independent of each other. The games of one, such as an opening from both seats, need not be."""

    points: Array  # [rounds, games in a round], the first agent's: 1, a half or 0
    keys: Array  # [rounds], equal for rounds that went the same way


def rate(count: int, pairings: Mapping[tuple[int, int], Pairing], widening: float = 1) -> tuple[Array, Array]:
    """Return Bradley-Terry ratings [count], whose mean is 0, and how far each one's interval reaches to either side.

    Each agent is credited with one drawn game, shared among its opponents, so a perfect score has a finite rating.
    A replayed round counts once. Variances are multiplied by `widening`.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit

    sides = np.zeros((len(pairings), count))  # for each pair, 1 at the first agent and -1 at the second
    for row, pair in zip(sides, pairings, strict=True):
        row[list(pair)] = 1, -1
    shares = np.array([pairing.points.mean() for pairing in pairings.values()])
    games = np.array([effective_count(pairing.keys) * pairing.points.shape[1] for pairing in pairings.values()])
    drawn = 1 / (count - 1)
    won, lost = games * shares + drawn / 2, games * (1 - shares) + drawn / 2
    centre = np.full((count, count), 1 / count)  # only differences matter, so the mean is pinned

    def surprise(ratings: Array) -> tuple[float, Array]:
        leads = sides @ ratings
        value = ratings @ centre @ ratings / 2 - won @ log_expit(leads) - lost @ log_expit(-leads)
        return value, centre @ ratings + sides.T @ (lost * expit(leads) - won * expit(-leads))

    def curvature(ratings: Array) -> Array:
        leads = sides @ ratings
        return np.asarray(centre + (sides.T * (won + lost) * expit(leads) * expit(-leads)) @ sides)

    ratings = minimize(surprise, np.zeros(count), jac=True, hess=curvature, method="Newton-CG", tol=1e-9).x
    variances = np.diag(np.linalg.inv(curvature(ratings)) - centre) * _dispersion(pairings) * widening
    return ELO * (ratings - ratings.mean()), ELO * Z * np.sqrt(variances)


def _dispersion(pairings: Mapping[tuple[int, int], Pairing]) -> float:
    """Return how much the rounds varied, as a multiple of what independent wins and losses would.

    Draws, and openings that favour one seat, bring it below 1.
    """
    seen = expected = float(_PRIOR_SPREAD)
    for points, keys in pairings.values():
        rounds, share = effective_count(keys), points.mean()
        seen += rounds * points.shape[1] * points.mean(axis=1).var()
        expected += (rounds - 1) * share * (1 - share)
    return seen / expected
