from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.runs.config import for_game
from dqn_games.runs.games import load_game
from dqn_games.runs.metrics import read_metrics
from dqn_games.runs.own_code import NO_OWN_CODE
from dqn_games.support.errors import InputError
from dqn_games.training import budget
from dqn_games.training.evaluations import performance
from tests.support import ROOT, bits, small_flags, stopped_at


def test_a_budget_sets_the_steps_from_the_trials_speed(monkeypatch, cli):
    monkeypatch.setattr(budget, "_seconds_per_step", lambda *_: (0.001, 0.001))
    printed = cli("dqn-train", "--preset", "strong", "--budget", "1h", "--print-config").out
    assert "\nsteps = 3200000\n" in printed and "schedule_steps = 3200000\n" in printed


def test_a_budget_covers_the_horizon_or_is_refused(monkeypatch):
    """100 games of 24 moves come before the first update. At 10 ms a step, they take 24 seconds."""
    game = load_game(f"{ROOT}/examples/tic_tac_toe.py:TicTacToe")
    config = for_game(game, None, {"preset": "strong", "parallel_games": 100, "learner.horizon": 24})
    monkeypatch.setattr(budget, "_seconds_per_step", lambda *_: (0.01, 0.01))
    assert budget.within_budget(config, game, NO_OWN_CODE, 25, ()).steps == 2400
    with pytest.raises(InputError, match="give it more time"):
        budget.within_budget(config, game, NO_OWN_CODE, 23, ())


@pytest.mark.slow
def test_the_trial_does_not_wait_for_the_horizon(monkeypatch):
    game = load_game(f"{ROOT}/examples/tic_tac_toe.py:TicTacToe")
    config = for_game(game, None, {"preset": "strong", "parallel_games": 512, "learner.horizon": 24})
    steps_before_timing = []
    monkeypatch.setattr(budget, "_timed", lambda play, *_: steps_before_timing.append(play.step) or 1e-6)
    assert budget.within_budget(config, game, NO_OWN_CODE, 600, ()).learner.horizon == 24
    assert steps_before_timing[0] < 512 * 24 / 2


@pytest.mark.parametrize("flags", [["--steps", 10], ["--resume", "run"]])
def test_a_budget_is_for_a_new_run_of_no_set_length(cli, flags):
    outcome = cli("dqn-train", "--budget", "1m", *flags)
    assert (outcome.code, "--budget" in outcome.err) == (2, True)


@pytest.mark.slow
def test_a_run_with_a_budget_ends_and_repeats_from_its_config(monkeypatch, cli):
    # On a busy machine, compiling alone may outlast a short budget, so the trial gets no deadline.
    trial = budget._seconds_per_step
    monkeypatch.setattr(budget, "_seconds_per_step", lambda *given: trial(*given[:-1], deadline=np.inf))
    flags = [flag for flag in small_flags("strong", "learner.schedule_steps=0") if not flag.startswith("--set=steps=")]
    assert "Finished" in cli("dqn-train", *flags, "--budget", "2s", "--run", "timed").out
    assert cli("dqn-train", "--config", "timed/config.toml", "--run", "again").code == 0
    assert bits("timed") == bits("again")


def test_a_performance_follows_elos_table():
    """A score of 76% is a lead of 200 points."""
    assert performance(np.array([100.0]), np.array([7597.0]), 10_000) == pytest.approx(300, abs=1)
    assert performance(np.array([0.0, 400.0]), np.array([76.0, 24.0]), 100) == pytest.approx(200)
    assert 500 < performance(np.array([0.0]), np.array([40.0]), 40) < 1000


@pytest.mark.slow
def test_the_elo_curve_starts_early_rises_and_survives_a_resume():
    game = f"{ROOT}/examples/tic_tac_toe.py:TicTacToe"
    settings = {"eval.every": 40_960, "learner.schedule_steps": 81_920}
    dqn_games.train(game, "strong", "whole", {**settings, "steps": 81_920})
    with stopped_at(40_960):
        dqn_games.train(game, "strong", "parts", {**settings, "steps": 81_920})
    dqn_games.train(game, resume="parts", settings={"steps": 81_920})
    whole, parts = (
        {row["step"]: row["elo"] for row in read_metrics(Path(run)) if "elo" in row} for run in ("whole", "parts")
    )
    assert whole == parts
    assert min(whole) < 40_960 and whole[81_920] > 100
