import json

import numpy as np
import pytest

from dqn_games.evaluation.intervals import mean_interval, score_interval
from dqn_games.games.connect4.analysis import Tactics
from dqn_games.games.connect4.rules import ConnectFour
from tests.support import played, small_flags


def card(cli, *args):
    return json.loads(cli("dqn-eval", *args, "--json").out)


def test_the_same_seed_repeats_a_card_and_a_line_does_not_depend_on_the_others(cli):
    first = card(cli, "negamax:2", "--games", 20)
    assert first == card(cli, "negamax:2", "--games", 20)
    assert first["matches"] != card(cli, "negamax:2", "--games", 20, "--seed", 1)["matches"]
    assert first["matches"][2:3] == card(cli, "negamax:2", "--games", 20, "--opponent", "negamax:4")["matches"]
    assert [match["opponent"] for match in first["matches"]] == ["random", "negamax:2", "negamax:4", "negamax:6"]
    for match in first["matches"]:
        assert match["score"] == (match["wins"] + match["draws"] / 2) / 20
        assert sum(match["first"].values()) == sum(match["second"].values()) == 10
    assert first["wins_in_one"]["share"] == first["blocks"]["share"] == 1


def test_baselines_score_as_they_are_known_to(cli):
    assert card(cli, "negamax:2", "--opponent", "random", "--games", 1000)["matches"][0]["score"] == pytest.approx(
        0.95, abs=0.02
    )
    alone = card(cli, "random", "--game", "2048", "--games", 2000, "--opponent", "random")
    assert alone["mean"] == pytest.approx(1070, abs=45)
    assert alone["tiles"]["4"] == 1 > alone["tiles"]["128"] > alone["tiles"]["2048"] == 0


def test_one_game_replayed_counts_once(cli):
    cli("dqn-train", *small_flags("strong"), "--run", "run")
    (match,) = card(cli, "run", "--opponent", "run", "--opening-moves", 0)["matches"]
    assert (match["games"], match["distinct"]) == (200, 2)
    assert match["interval"][1] - match["interval"][0] > 0.8
    assert card(cli, "run", "--opponent", "run")["matches"][0]["distinct"] > 70


def test_the_table_shows_what_the_json_holds(cli):
    (match,) = card(cli, "negamax:2", "--opponent", "random")["matches"]
    table = cli("dqn-eval", "negamax:2", "--opponent", "random").out
    assert f"{match['score']:.3f}" in table and "{wins}/{draws}/{losses}".format(**match["second"]) in table
    assert "reaches 256" in cli("dqn-eval", "corner", "--games", 20).out


def test_tactics_count_wins_and_single_threats_only():
    game = ConnectFour()
    tactics = Tactics(game)
    for moves, column in [("121212", 1), ("121212", 2), ("12121", 1), ("12121", 5), ("33445", 2), ("4", 4)]:
        tactics.moves(played(game, moves), np.array([column - 1]))
    assert (tactics.wins_offered, tactics.wins_taken, tactics.threats_faced, tactics.threats_blocked) == (2, 1, 2, 1)


@pytest.mark.parametrize(("win", "draw"), [(0.5, 0), (0.9, 0), (0.97, 0.01), (0.3, 0.3)])
@pytest.mark.parametrize("kinds", [10**9, 49, 8])
def test_score_intervals_cover_the_truth_also_when_games_repeat(win, draw, kinds):
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        distinct, keys = np.unique(rng.integers(kinds, size=200), return_inverse=True)
        points = rng.choice([1, 0.5, 0], len(distinct), p=[win, draw, 1 - win - draw])[keys]
        low, high = score_interval(points, keys)
        covered.append(low <= win + draw / 2 <= high)
    assert np.mean(covered) >= 0.92
    assert draw or np.mean(covered) <= 0.98


@pytest.mark.parametrize(("count", "shape"), [(2, 1000), (3, 1000), (10, 1000), (200, 4)])
def test_mean_intervals_cover_the_truth(count, shape):
    samples = np.random.default_rng(0).gamma(shape, size=(3000, count))
    intervals = np.array([mean_interval(sample, np.arange(count)) for sample in samples])
    assert ((intervals[:, 0] <= shape) & (shape <= intervals[:, 1])).mean() == pytest.approx(0.95, abs=0.015)
