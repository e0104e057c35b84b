import itertools

import numpy as np
import pytest

from dqn_games.evaluation.intervals import Pairing, rate

TRUE = np.array([-300, -100, -20, 120, 300])


def simulated(strengths, rounds, rng, draws=0.0, bias=0.0, repeats=1):
    """Each game's expected points are Elo's. An opening's `bias` helps each player in one of its two games."""
    pairings = {}
    for a, b in itertools.combinations(range(len(strengths)), 2):
        expected = 1 / (1 + 10 ** ((strengths[b] - strengths[a]) / 400))
        room = min(expected, 1 - expected)
        chance = expected + bias * room * rng.choice([-1, 1], (rounds, 1)) * [1, -1]
        drawn, luck = draws * np.minimum(chance, 1 - chance), rng.random((rounds, 2))
        points = ((luck < chance - drawn) * 1.0 + (luck < chance + drawn)) / 2
        pairings[a, b] = Pairing(points.repeat(repeats, axis=0), np.arange(rounds).repeat(repeats))
    return pairings


def test_two_agents_differ_by_elos_formula():
    points = np.repeat([1.0, 0.0], [30_000, 10_000]).reshape(-1, 2)
    ratings, _ = rate(2, {(0, 1): Pairing(points, np.arange(len(points)))})
    assert ratings == pytest.approx([200 * np.log10(3), -200 * np.log10(3)], abs=0.05)


def test_known_strengths_are_recovered():
    assert rate(5, simulated(TRUE, 20_000, np.random.default_rng(0)))[0] == pytest.approx(TRUE, abs=4)


@pytest.mark.parametrize(
    "games", [{"rounds": 50}, {"rounds": 5}, {"rounds": 50, "draws": 0.6, "bias": 0.7}, {"rounds": 10, "repeats": 5}]
)
def test_intervals_cover_about_95_in_100(games):
    rng = np.random.default_rng(0)
    trials = [rate(5, simulated(TRUE, rng=rng, **games)) for _ in range(200)]
    assert 0.93 <= np.mean([np.abs(ratings - TRUE) <= reach for ratings, reach in trials]) <= 0.975


def test_replaying_every_game_changes_nothing():
    once, often = (rate(5, simulated(TRUE, 10, np.random.default_rng(0), repeats=n)) for n in (1, 7))
    assert np.array(often) == pytest.approx(np.array(once))


@pytest.mark.parametrize(("count", "rounds"), [(2, 1), (3, 50), (20, 5000)])
def test_winning_or_losing_everything_stays_finite(count, rounds):
    sweep = Pairing(np.ones((rounds, 2)), np.arange(rounds))
    ratings, reach = rate(count, dict.fromkeys(itertools.combinations(range(count), 2), sweep))
    assert (np.diff(ratings) < 0).all() and np.isfinite([ratings, reach]).all() and (reach > 0).all()
