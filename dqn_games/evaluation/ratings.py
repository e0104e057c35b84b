"""Bradley-Terry ratings on the Elo scale: a lead of 400 points is odds of ten to one."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from dqn_games.evaluation.intervals import Z, effective_count
from dqn_games.support.arrays import Array

ELO = 400 / math.log(10)
_PRIOR_SPREAD = 4  # until about 16 rounds say otherwise, games are taken to vary as independent wins and losses


class Pairing(NamedTuple):
    """Rounds are independent of each other. The games of one, such as an opening from both seats, need not be."""

    points: Array  # [rounds, games in a round], the first agent's: 1, a half or 0
    keys: Array  # [rounds], equal for rounds that went the same way


def rate(count: int, pairings: Mapping[tuple[int, int], Pairing], widening: float = 1) -> tuple[Array, Array]:
    """Ratings [count], whose mean is 0, and how far each one's 95% interval reaches to either side.

    Each agent is credited with one drawn game, shared among its opponents, so a perfect score has a finite rating.
    A replayed round counts once. Variances are multiplied by `widening`.
    """
    sides = np.zeros((len(pairings), count))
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
    """How much rounds varied, as a multiple of what independent wins and losses would. Draws, and openings that
    favour one seat, bring it below 1."""
    seen = expected = float(_PRIOR_SPREAD)
    for points, keys in pairings.values():
        rounds, share = effective_count(keys), points.mean()
        seen += rounds * points.shape[1] * points.mean(axis=1).var()
        expected += (rounds - 1) * share * (1 - share)
    return seen / expected
