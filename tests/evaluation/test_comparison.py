"""`dqn-eval A B` and `dqn_games.compare`, against SciPy and against counting."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import dqn_games
from dqn_games.evaluation.compare import compare_seeds
from dqn_games.evaluation.intervals import seed_interval

SMALL = {"steps": 1536, "eval.every": 0, "log.every": 768}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Three seeds of one recipe, and two of another, as Q-tables for 2x2 2048."""
    folder = tmp_path_factory.mktemp("runs")
    recipes = {"a0": {}, "b0": {"learner.gamma": 0.5}, "a1": {"threads": 1}, "a2": {}, "b1": {"learner.gamma": 0.5}}
    for name, changes in recipes.items():
        dqn_games.train("2048", "tabular", folder / name, {**SMALL, **changes, "seed": int(name[1])})
    return {name: str(folder / name) for name in recipes}


def test_runs_that_differ_only_in_seed_are_one_row(cli, runs):
    result = json.loads(cli("dqn-eval", "corner", *runs.values(), "--games", 30, "--json").out)
    assert result == dqn_games.compare(["corner", *runs.values()], games=30)
    assert result["cards"][2] == dqn_games.evaluate(runs["b0"], games=30)
    corner, a, b = result["groups"]
    assert (corner["agents"], corner["interval"]) == (["corner"], None)
    assert (a["agents"], b["agents"]) == ([runs["a0"], runs["a1"], runs["a2"]], [runs["b0"], runs["b1"]])
    assert b["settings"] == ["learner.gamma=0.5"]

    means = {card["agent"]: card["mean"] for card in result["cards"]}
    ours, theirs = ([means[name] for name in group["agents"]] for group in (a, b))
    low, high = stats.ttest_1samp(ours, 0).confidence_interval()
    assert a["mean"] == pytest.approx(np.mean(ours))
    assert a["interval"][0] <= low + 1e-9 and high - 1e-9 <= a["interval"][1]
    chance = pytest.approx(stats.mannwhitneyu(ours, theirs).statistic / 6)
    assert result["pairs"][2] == {"groups": [1, 2], "chance": chance, "verdict": "too few seeds"}


def test_a_seed_counts_once(runs):
    result = dqn_games.compare({"one": runs["a0"], "same": runs["a0"], "searching": runs["a0"] + "@20"}, games=4)
    assert [group["agents"] for group in result["groups"]] == [["one", "same"], ["searching"]]
    assert result["groups"][0]["seeds"] == [0] and "same has the settings and the seed of one" in str(result)


def test_scores_under_different_move_limits_are_not_compared():
    settings = {"steps": 8, "parallel_games": 4, "eval.every": 0, "learner.learning_starts": 99}
    runs = [dqn_games.train("gym:CartPole-v1", settings={**settings, "game.move_limit": limit}) for limit in (3, 6)]
    result = dqn_games.compare(runs, games=2)
    assert [group["mean"] for group in result["groups"]] == [3, 6] and not result["pairs"]
    assert "not compared" in str(result)


def test_an_agent_that_fails_gets_a_row_with_the_reason(cli, runs):
    Path("=bad.py").write_text("def act(boards):\n    raise SystemExit('tired')\n")
    agents = ["=bad.py:act", runs["a0"], "absent", "negamax:2", "pretrained:classic"]
    result = cli("dqn-eval", *agents, "--games", 2, "-o", "scores.csv")
    assert result.code == 0 and result.out.count("failed") == 2 * 4
    with open("scores.csv", newline="", encoding="utf-8-sig") as file:  # noqa: PTH123
        good, bad, absent, _, other_board = csv.DictReader(file)
    assert float(good["mean"]) == dqn_games.evaluate(runs["a0"], games=2)["mean"] and not good["error"]
    assert bad["agents"] == "'=bad.py:act" and "tired" in bad["error"]
    assert "unknown agent" in absent["error"] and "4x4 board" in other_board["error"]


def test_what_no_agent_can_meet_is_refused(cli):
    cli("dqn-eval", "absent", "missing").refused("absent")
    cli("dqn-eval", "random", "negamax:1", "--opponent", "nobody").refused("nobody")
    cli("dqn-eval", "random", "negamax:1", "-o", "scores.xlsx").refused("csv")
    with pytest.raises(ValueError, match="no agent"):
        dqn_games.compare([])


def test_with_two_players_the_score_is_the_mean_over_the_opponents():
    result = dqn_games.compare(["negamax:2", "random"], opponents=["random", "negamax:1"], games=30)
    assert result["groups"][0]["mean"] == np.mean([match["score"] for match in result["cards"][0]["matches"]])
    assert result["pairs"] == [{"groups": [0, 1], "chance": 1.0, "verdict": "clear"}]


@pytest.mark.parametrize(
    ("ours", "theirs", "chance", "verdict"),
    [
        ([4, 5, 6], [1, 2, 3], 1, "too few seeds"),
        ([1, 1, 1], [0, 0, 0], 1, "too few seeds"),
        ([1, 2, 3, 4], [5, 6, 7, 8], 0, "clear"),
        ([1, 6, 7, 8], [2, 3, 4, 6], 11.5 / 16, "unclear"),
        ([0, 0, 0, 1], [1, 1, 2, 2], 1 / 16, "unclear"),  # 6 of the 70 orders are as uneven
        ([0] * 4, [1] * 4, 0, "clear"),
        (list(range(30)), list(range(20, 50)), 50 / 900, "clear"),
        ([500] * 5, [500] * 5, 0.5, "unclear"),
        ([99], list(range(50)), 1, "too few seeds"),
    ],
)
def test_the_chance_and_its_verdict(ours, theirs, chance, verdict):
    assert compare_seeds(ours, theirs) == {"chance": pytest.approx(chance), "verdict": verdict}


def test_an_interval_over_three_seeds_holds_the_truth_95_times_in_100():
    samples = np.random.default_rng(0).normal(size=(1000, 3))
    intervals = [seed_interval(scores, [None] * 3, is_share=False) for scores in samples]
    assert np.mean([low < 0 < high for low, high in intervals]) == pytest.approx(0.95, abs=0.02)


def test_seeds_that_tie_keep_the_noise_of_their_games():
    assert seed_interval([1.0] * 4, [(0.9, 1.0)] * 4, is_share=True) == pytest.approx((0.95, 1.0))


def test_a_plots_band_is_the_interval_over_seeds(runs):
    seeds = [runs[name] for name in ("a0", "a1", "a2")]
    last_rows = [list(csv.DictReader(Path(run, "metrics.csv").read_text().splitlines()))[-1] for run in seeds]
    expected = stats.ttest_1samp([float(row["score"]) for row in last_rows], 0).confidence_interval()
    (axes,) = [
        axes for axes in dqn_games.plot([*seeds, seeds[0]]).axes if axes.get_title() == "Score per training game"
    ]
    steps, heights = axes.collections[0].get_paths()[0].vertices.T
    band = heights[steps == steps.max()]
    assert (band.min(), band.max()) == pytest.approx(tuple(expected))
