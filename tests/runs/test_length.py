"""A run's `steps` size its schedules, however they are given."""

from pathlib import Path

import pytest

import dqn_games
from dqn_games.runs.config import for_game, from_preset
from dqn_games.runs.metrics import read_metrics
from dqn_games.training.sweep_file import read_sweep
from tests.support import ROOT, small_flags

SCHEDULES = ("learner.schedule_steps", "learner.epsilon_updates", "learner.learning_starts", "eval.every")
DQN = 'preset = "dqn"\ngame = "connect4"\n'


def from_file(text, overrides={}):  # noqa: B006
    Path("config.toml").write_text(text)
    return for_game(None, Path("config.toml"), overrides)


def test_schedules_keep_their_share_from_a_flag_a_file_or_a_sweep():
    full, tenth = from_preset("connect4", "dqn"), from_preset("connect4", "dqn", {"steps": 260_000})
    for key in SCHEDULES:
        assert tenth.flat()[key] == round(full.flat()[key] / 10)
    Path("sweep.toml").write_text(DQN + "[set]\nsteps = 260_000")
    assert tenth == from_file(DQN + "steps = 2.6e5") == read_sweep(Path("sweep.toml"))[1][0].config
    assert tenth == from_file(full.to_toml(), {"steps": 260_000})


def test_a_long_run_has_no_longer_warm_up_and_saves_as_often():
    full, long = from_preset("connect4", "dqn"), from_preset("connect4", "dqn", {"steps": 26_000_000})
    assert (long.learner.schedule_steps, long.learner.epsilon_updates) == (26_000_000, 5000)
    assert (long.learner.learning_starts, long.save) == (full.learner.learning_starts, full.save)


@pytest.mark.parametrize(("steps", "every"), [(8000, 8000), (100_000, 50_000), (240_000, 60_000), (512_000, 128_000)])
def test_a_short_run_of_an_environment_is_evaluated_less_often(steps, every):
    assert from_preset("gym", "dqn", {"game.id": "CartPole-v1", "steps": steps}).eval.every == every


def test_the_users_values_and_a_stored_config_stay():
    mine = from_file(DQN + "steps = 1e6\nlearner.epsilon_updates = 77", {"steps": 1000, "eval.every": 9})
    assert (mine.learner.schedule_steps, mine.learner.epsilon_updates, mine.eval.every) == (1000, 77, 9)
    edited = from_preset("connect4", "dqn", {"learner.epsilon_updates": 77}).to_toml()
    mine = from_file(edited, {"steps": 1000})
    assert (mine.learner.schedule_steps, mine.learner.epsilon_updates) == (1000, 77)
    assert from_file(DQN + "steps = 500\nlearner.schedule_steps = 500", {"steps": 1000}).learner.schedule_steps == 500
    unfitted = from_preset("connect4", "dqn").model_copy(update={"steps": 1000})
    assert from_file(unfitted.to_toml()) == unfitted


@pytest.mark.parametrize("game", ["connect4", "2048"])
def test_a_published_recipe_keeps_its_values(game):
    assert from_preset(game, "classic", {"steps": 1000}).learner == from_preset(game, "classic").learner
    assert from_preset(game, "classic", {"steps": 10**7}).learner.rate_at(9 * 10**6) > 0


def test_a_resume_past_the_end_learns_again_and_leaves_epsilon_low(cli):
    cli("dqn-train", *small_flags("tabular-2048"), "--run", "run")
    before = dqn_games.load_agent("run").config.learner
    assert cli("dqn-train", "--resume", "run", "--steps", 40_960).code == 0
    assert dqn_games.load_agent("run").config.learner == before.model_copy(update={"schedule_steps": 40_960})
    later = [row for row in read_metrics(Path("run")) if row["step"] > 12_288]
    assert later[0]["learning_rate"] > 0 == later[-1]["learning_rate"]
    assert {row["epsilon_0"] for row in later} == {before.epsilon_final}


def test_a_very_short_run_of_strong_plays_fewer_games_and_so_learns():
    agent = dqn_games.train(
        f"{ROOT}/examples/pig.py:Pig", "strong", run="run", settings={"steps": 4000, "eval.every": 0, "threads": 1}
    )
    assert agent.config.parallel_games * agent.config.learner.horizon * 8 <= 4000
    assert read_metrics(Path("run"))[-1]["updates"] >= 8
    assert from_preset("connect4", "strong", {"steps": 4000, "parallel_games": 99}).parallel_games == 99
