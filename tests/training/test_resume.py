import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dqn_games.runs.metrics import read_metrics
from tests.support import SMALL, bits, small_config, small_flags, stopped_at


@pytest.mark.parametrize("name", SMALL)
def test_a_run_stopped_twice_ends_with_the_bits_of_an_unbroken_one(cli, name):
    """The first stop is in the warm-up of the presets that have one."""
    steps = small_config(name).steps
    assert cli("dqn-train", *small_flags(name), "--run", "whole").code == 0
    with stopped_at(steps // 4):
        cli("dqn-train", *small_flags(name), "--run", "parts")
    cli("dqn-train", "--resume", "parts", "--steps", steps * 3 // 4)
    assert bits("parts") != bits("whole")
    cli("dqn-train", "--resume", "parts", "--steps", steps)
    assert bits("parts") == bits("whole")
    assert bits("whole")["agents"]["0"]["progress"]["updates"] > 5


@pytest.mark.slow
def test_the_recipe_at_its_full_size_resumes_exactly(cli):
    flags = ["--learning-starts", 100, "--set", "eval.every=0"]
    cli("dqn-train", *flags, "--steps", 200, "--run", "whole")
    cli("dqn-train", *flags, "--steps", 160, "--run", "parts")
    cli("dqn-train", "--resume", "parts", "--steps", 200)
    assert bits("parts") == bits("whole") and bits("whole")["agents"]["0"]["progress"]["updates"] > 5


@pytest.mark.parametrize(
    ("name", "change", "same"),
    [
        ("classic", "network.encoder=pixels_drawn", True),
        ("classic", "threads=1", True),
        ("strong-2048", "threads=1", True),
        ("classic", "eval.every=40", True),
        ("strong", "eval.every=300", True),
        ("classic", "seed=1", False),
    ],
)
def test_what_changes_the_weights(cli, name, change, same):
    cli("dqn-train", *small_flags(name), "--run", "a")
    cli("dqn-train", *small_flags(name, change, "eval.games=4"), "--run", "b")
    assert (bits("a") == bits("b")) == same


def test_the_best_evaluation_is_kept_as_run_best(cli):
    cli("dqn-train", *small_flags("tabular-2048", "eval.every=2048", "eval.games=3"), "--run", "run")
    best = max((row["eval_score"], row["step"]) for row in read_metrics(Path("run")) if "eval_score" in row)
    assert f"{best[1]:,.0f} steps" in cli("dqn-eval", "run:best", "--games", 2).out
    assert Path("run/reward.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_that_ends_in_warm_up_is_called_untrained_everywhere(cli):
    result = cli("dqn-train", *small_flags("classic"), "--steps", 30)
    assert "before learning starts" in result.err and "untrained" in result.out and "step 40" in result.out
    run = Path("checkpoints/connect4-classic-1")
    assert "untrained" in cli("dqn-eval", run, "--games", 2).out
    assert "untrained" in cli("dqn-play", "--agent", run).err
    assert "Agent: pretrained" in cli("dqn-play", "--mode", "use").err


def test_init_starts_from_an_agents_weights(cli):
    cli("dqn-train", *small_flags("classic"), "--run", "old")
    result = cli("dqn-train", *small_flags("classic"), "--init", "old", "--steps", 20, "--seed", 5, "--run", "new")
    assert "untrained" not in result.out
    assert [a["q"]["weights"] for a in bits("new")["agents"].values()] == [
        a["q"]["weights"] for a in bits("old")["agents"].values()
    ]


def test_max_time_stops_and_saves(cli):
    result = cli("dqn-train", *small_flags("tabular"), "--steps", 1e12, "--max-time", "0.2s", "--run", "run")
    assert result.code == 0 and "dqn-train --resume run" in result.out
    assert 0 < bits("run")["step"] < 1e12


@pytest.mark.parametrize("setting", ["network.input_scale=0.5", "network.output=tanh"])
def test_init_is_refused_when_the_weights_would_mean_something_else(cli, setting):
    flags = small_flags("transfer", "steps=1")
    cli("dqn-train", *flags, "--run", "old")
    cli("dqn-train", *flags, "--set", setting, "--init", "old").refused(f"learned with {setting.partition('=')[0]}")


def test_steps_below_the_current_step_change_nothing(cli):
    cli("dqn-train", *small_flags("tabular-2048"), "--steps", 1e9, "--max-time", "0.001s", "--run", "run")
    before = bits("run"), Path("run/config.toml").read_bytes(), Path("run/metrics.csv").read_bytes()
    result = cli("dqn-train", "--resume", "run", "--steps", 10)
    assert result.code == 0 and "already past step 10" in result.err
    assert (bits("run"), Path("run/config.toml").read_bytes(), Path("run/metrics.csv").read_bytes()) == before


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals to another process")
def test_a_signal_saves_and_prints_the_command_that_resumes(cli):
    flags, metrics = small_flags("classic", "log.every=20"), Path("my run/metrics.csv")
    command = ["dqn-train", *flags, "--steps", "1e6", "--run", "my run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (metrics.exists() and metrics.read_bytes().count(b"\n") > 4):
            time.sleep(0.02)
        process.terminate()
        out, err = process.communicate(timeout=60)
    assert process.returncode == 143
    assert err.startswith("Training connect4") and "\x1b" not in err
    steps = bits("my run")["step"] + 40
    assert cli(*shlex.split(out.partition("Resume:")[2].splitlines()[0]), "--steps", steps).code == 0
    cli("dqn-train", *flags, "--steps", steps, "--run", "whole")
    assert bits("my run") == bits("whole")


def test_a_checkpoint_is_not_taken_for_a_run(cli):
    cli("dqn-train", *small_flags("tabular"), "--run", "run")
    cli("dqn-eval", next(Path("run").glob("step-*"))).refused("name run for its latest weights")


def test_another_run_can_be_the_opponent_and_may_vanish(cli):
    cli("dqn-train", *small_flags("tabular"), "--run", "Rival")
    cli("dqn-train", *small_flags("tabular", "eval.every=1920", "eval.opponent=Rival"), "--run", "run")
    assert "eval_score" in read_metrics(Path("run"))[-1]
    Path("Rival").rename("gone")
    result = cli("dqn-train", "--resume", "run", "--steps", 5760)
    assert result.code == 0 and "without evaluations" in result.err and bits("run")["step"] == 5760


def test_a_config_file_never_runs_an_opponents_code(cli):
    Path("rival.py").write_text("open('ran', 'w').close()")
    Path("config.toml").write_text('game = "connect4"\neval.opponent = "rival.py:play"')
    cli("dqn-train", "--config", "config.toml").refused("--set eval.opponent=rival.py:play")
    assert not Path("ran").exists()
