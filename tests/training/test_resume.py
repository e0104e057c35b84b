import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dqn_games.runs.metrics import read_rows
from tests.support import SMALL, bits, small_config, small_flags


@pytest.mark.parametrize("name", SMALL)
def test_a_run_stopped_twice_ends_with_the_bits_of_an_unbroken_one(cli, name):
    """The first stop is in the warm-up of the presets that have one."""
    steps = small_config(name).steps
    assert cli("dqn-train", *small_flags(name), "--run", "whole").code == 0
    cli("dqn-train", *small_flags(name), "--run", "parts", "--steps", steps // 4)
    cli("dqn-train", "--resume", "parts", "--steps", steps * 3 // 4)
    assert bits("parts") != bits("whole")
    cli("dqn-train", "--resume", "parts", "--steps", steps)
    assert bits("parts") == bits("whole")
    assert bits("whole")["agents"]["0"]["progress"]["updates"] > 5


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


def test_after_a_kill_no_step_is_logged_twice_and_tensorboard_reads_the_events(cli):
    cli("dqn-train", *small_flags("classic", "log.every=20", "save.every=40", "eval.every=40"), "--run", "run")
    shutil.rmtree("run/step-000000000120")
    with Path("run/metrics.csv").open("a") as file:
        file.write("140,8")
    cli("dqn-train", "--resume", "run", "--steps", 160)
    rows = read_rows(Path("run/metrics.csv"))
    assert [row["step"] for row in rows] == list(range(20, 161, 20))
    assert {"updates", "seconds", "loss_0", "loss_1", "epsilon_0", "epsilon_1"} <= set(rows[-1])
    events = EventAccumulator("run").Reload()
    assert [event.step for event in events.Scalars("rollout/exploration_rate")] == list(range(20, 161, 20))
    assert [event.step for event in events.Scalars("eval/mean_reward")] == [80, 120, 160]
    assert events.Scalars("train/loss")[-1].value == pytest.approx(rows[-1]["loss_0"], rel=1e-5)


def test_the_best_evaluation_is_kept_as_run_best(cli):
    cli("dqn-train", *small_flags("tabular-2048", "eval.every=2048", "eval.games=3"), "--run", "run")
    best = max((row["eval_score"], row["step"]) for row in read_rows(Path("run/metrics.csv")) if "eval_score" in row)
    assert f"{best[1]:,.0f} steps" in cli("dqn-eval", "run:best", "--games", 2).out
    assert Path("run/reward.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_that_ends_in_warm_up_is_called_untrained_everywhere(cli):
    result = cli("dqn-train", *small_flags("classic"), "--steps", 30)
    assert "before learning starts" in result.err and "untrained" in result.out and "step 40" in result.out
    run = "checkpoints/connect4-classic-1"
    assert "untrained" in cli("dqn-eval", run, "--games", 2).out
    assert "untrained" in cli("dqn-play", "--agent", run).err
    assert "Agent: pretrained" in cli("dqn-play", "--mode", "use").err


@pytest.mark.parametrize(("end", "words"), [(5000, "before its learning rate has fallen"), (100, "rate is zero")])
def test_a_length_that_does_not_suit_the_schedule_is_pointed_out(cli, end, words):
    err = cli("dqn-train", *small_flags("strong", f"learner.schedule_steps={end}")).err
    assert words in err and "--set learner.schedule_steps=960" in err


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


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_and_prints_the_command_that_resumes(cli, number, code):
    flags, metrics = small_flags("classic", "log.every=20"), Path("my run/metrics.csv")
    command = ["dqn-train", *flags, "--steps", "1e6", "--run", "my run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (metrics.exists() and len(read_rows(metrics)) > 3):
            time.sleep(0.02)
        process.send_signal(number)
        out, err = process.communicate(timeout=60)
    assert process.returncode == code
    assert err.startswith("Training connect4") and "\x1b" not in err
    steps = bits("my run")["step"] + 40
    assert cli(*shlex.split(out.partition("Resume:")[2].splitlines()[0]), "--steps", steps).code == 0
    cli("dqn-train", *flags, "--steps", steps, "--run", "whole")
    assert bits("my run") == bits("whole")


def test_the_printed_commands_work_when_the_environment_is_not_activated(cli, monkeypatch):
    monkeypatch.setattr(sys, "argv", [shutil.which("dqn-train")])
    monkeypatch.setenv("PATH", os.defpath)
    out = cli("dqn-train", *small_flags("tabular"), "--run", "run").out
    subprocess.run(shlex.split(out.partition("Plot:")[2].splitlines()[0]), check=True)
    assert Path("run/plot.png").exists()
    cli("dqn-eval", next(Path("run").glob("step-*"))).refused("name run for its latest weights")
