"""What surrounds a run, in a notebook or on a full disk, must not change it or lose it."""

import errno
import json
import math
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import dqn_games
from dqn_games.runs.games import load_game
from dqn_games.runs.metrics import read_metrics
from dqn_games.training import observers
from dqn_games.training.sweep_file import read_sweep
from tests.support import ROOT, bits, small_flags

TABULAR = {"steps": 3840, "parallel_games": 64, "eval.every": 0, "log.every": 640, "save.every": 640}


def test_a_callback_that_changes_the_working_directory_loses_nothing(tmp_path, capsys):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    agent = dqn_games.train("2048", "tabular", "run", TABULAR, callback=lambda row: os.chdir(elsewhere))
    assert "failed" not in capsys.readouterr().err and not list(elsewhere.iterdir())
    assert bits(tmp_path / "run")["step"] == agent.steps == read_metrics(tmp_path / "run")[-1]["step"] == 3840
    assert Path(agent.name) == tmp_path / "run"


def test_an_agent_still_finds_its_run_from_another_directory_and_init_adds_up_the_moves(tmp_path):
    first = dqn_games.train("2048", "tabular", "run", TABULAR)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    os.chdir(elsewhere)
    assert dqn_games.plot(first).axes
    dqn_games.train("2048", "tabular", "run", {**TABULAR, "steps": 640}, init=first)
    second = dqn_games.train(resume="run", settings={"steps": 1280})
    third = dqn_games.train("2048", "tabular", "third", {**TABULAR, "steps": 640}, init=second)
    assert (second.steps, third.steps) == (3840 + 1280, 3840 + 1280 + 640)


def test_the_shipped_long_agent_counts_the_moves_of_all_its_stages(cli):
    assert "18,600,000 steps" in cli("dqn-play", "--mode", "use", "--agent", "pretrained:long").err
    assert cli("dqn-export", "pretrained:long", "--format", "html", "-o", "long.html").code == 0
    (about,) = re.findall(r'<script id="about"[^>]*>(.*?)</script>', Path("long.html").read_text(encoding="utf-8"))
    assert json.loads(about)["steps"] == 18_600_000


def test_init_with_another_network_names_the_flags_that_fit(cli):
    cli("dqn-train", "--preset", "tabular", "--init", "pretrained:pixels").refused("fit --preset pixels")
    assert cli("dqn-train", *small_flags("strong", "steps=32"), "--run", "small").code == 0
    outcome = cli("dqn-train", *small_flags("strong"), "--init", "pretrained")
    outcome.refused("another shape", "fit --preset long")
    flags = cli("dqn-train", "--preset", "tabular", "--init", "small").err.partition("weights fit ")[2].split()
    assert flags == ["--preset", "strong", "--set", "network.width=8", "--set", "network.blocks=1"]


def test_the_time_left_is_no_more_than_max_time_allows(cli):
    err = cli("dqn-train", *small_flags("tabular"), "--steps", 1e12, "--max-time", "0.2s").err
    assert re.findall(r"(\S+) left", err)[-1] == "0:00:00"


@pytest.mark.parametrize(("deadline", "left"), [(math.inf, "0:15:00"), (400, "0:05:00"), (5000, "0:15:00")])
def test_the_time_left_runs_to_the_last_step_or_to_max_time(monkeypatch, capsys, deadline, left):
    """A tenth of the steps took 100 seconds."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(observers, "time", clock)
    play = SimpleNamespace(step=0, updates=0, learners=[])
    run = SimpleNamespace(play=play, config=SimpleNamespace(steps=1000))
    report = observers.ProgressReport(run, SimpleNamespace(latest={}), deadline)
    clock.now, play.step = 100, 100
    report.after_round(play, last=False)
    assert f" {left} left" in capsys.readouterr().err


def test_sys_exit_in_an_environment_is_an_error_and_the_run_is_saved():
    Path("env.py").write_text(
        "import os, sys, gymnasium\n"
        "class Leaving(gymnasium.Wrapper):\n"
        "    def step(self, action):\n"
        "        return sys.exit(0) if os.path.exists('leave') else super().step(action)\n"
        "def make():\n"
        "    return Leaving(gymnasium.make('FrozenLake-v1'))\n"
    )
    with pytest.raises(RuntimeError, match=r"sys\.exit"):
        settings = {"log.every": 100, "eval.every": 0}
        dqn_games.train("gym:env.py:make", run="run", settings=settings, callback=lambda row: Path("leave").touch())
    assert bits("run")["step"] >= 100


LEAVING = """
import os, sys
class Leaving:
    def __init__(self):
        self.board, self.player = [[0, 0, 0]], 1
    def legal_moves(self):
        return [(0, c) for c in range(3) if not self.board[0][c]]
    def play(self, move):
        if os.path.exists("leave"):
            sys.exit(0)
        self.board[0][move[1]], self.player = self.player, 3 - self.player
    def winner(self):
        return self.board[0][0]
"""
WARM_UP_ONLY = {"steps": 2000, "log.every": 100, "eval.every": 0, "learner.learning_starts": 2000}


def test_sys_exit_in_a_game_is_an_error_and_in_a_callback_it_exits():
    Path("game.py").write_text(LEAVING)
    with pytest.raises(RuntimeError, match=r"sys\.exit.*game.py, line 10"):
        dqn_games.train("game.py:Leaving", "dqn", "run", WARM_UP_ONLY, callback=lambda row: Path("leave").touch())
    assert bits("run")["step"] >= 100
    with pytest.raises(SystemExit, match="7"):
        dqn_games.train("2048", "tabular", "other", TABULAR, callback=lambda row: sys.exit(7))
    assert bits("other")["step"] >= 640


def test_a_file_that_changes_the_working_directory_as_it_loads_is_pointed_out(tmp_path, capsys):
    Path("games").mkdir()
    Path("games/game.py").write_text(LEAVING + "os.chdir(os.path.dirname(__file__))")
    game = load_game("games/game.py:Leaving")
    assert f"now start in {tmp_path / 'games'}" in capsys.readouterr().err
    assert game.source == (tmp_path / "games/game.py", "Leaving")

    os.chdir(tmp_path)
    Path("sweep.toml").write_text('game = "games/game.py:Leaving"\npreset = "dqn"\nseeds = [0]')
    (trial,) = read_sweep(Path("sweep.toml"))[1]
    assert list(trial.code["game"].files) == ["game.py"]


def test_a_full_disk_or_a_damaged_file_in_numbas_cache_stops_nothing(monkeypatch):
    from numba import config
    from numba.core import caching

    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    def doubled(number):
        return runpy.run_path("loop.py", run_name="builtins")["double"](number)

    monkeypatch.setattr(config, "CACHE_DIR", str(Path("cache").absolute()))
    Path("loop.py").write_text("from dqn_games.support.arrays import compiled\n@compiled\ndef double(x): return 2 * x")
    with monkeypatch.context() as patch:
        patch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
        assert doubled(2) == 4
    assert doubled(3) == 6
    (index,) = Path("cache").rglob("*.nbi")
    index.write_bytes(b"")
    assert doubled(4) == 8 and index.stat().st_size > 0


NOTEBOOK = """
import {first}, {second}, numpy
keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])(numpy.ones((2, 4)))
dqn_games.train(resume="parts", settings={{"steps": 140}})
"""


@pytest.mark.slow
@pytest.mark.parametrize("order", [("dqn_games", "keras"), ("keras", "dqn_games")])
def test_a_notebook_that_has_used_keras_resumes_exactly_or_is_told_why_not(cli, order):
    flags = ["--learning-starts", 100, "--learning-rate", 1e-3, "--set", "eval.every=0"]
    cli("dqn-train", *flags, "--steps", 140, "--run", "whole")
    cli("dqn-train", *flags, "--steps", 120, "--run", "parts")
    fresh = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    script = NOTEBOOK.format(first=order[0], second=order[1])
    if order[0] == "keras":
        script = "import keras; keras.ops.ones(2) + 1" + script
    result = subprocess.run(
        [sys.executable, "-c", script], env={**fresh, "PYTHONPATH": str(ROOT)}, capture_output=True, check=True
    )
    told = b"TensorFlow was started before dqn_games" in result.stderr
    assert told == (order[0] == "keras")
    assert told or bits("parts") == bits("whole")


KERAS_AFTERWARDS = """
import gc, sys, dqn_games
settings = {"steps": 128, "learner.learning_starts": 0, "learner.batch_size": 8}
dqn_games.train("gym:CartPole-v1", run="ours", settings=settings)
assert "keras" not in sys.modules and gc.isenabled()

import tensorflow as tf
from tensorflow.keras import layers

def network(shape, actions):
    return tf.keras.Sequential([layers.Input(shape), layers.Dense(actions)])

assert dqn_games.train("gym:CartPole-v1", run="theirs", settings=settings, network=network).trained
model = network((4,), 1)
model.compile(tf.optimizers.Adam(), "mse")
model.fit(tf.ones([2, 4]), tf.ones([2, 1]))
"""


@pytest.mark.slow
def test_training_loads_no_keras_which_still_works_afterwards():
    subprocess.run([sys.executable, "-c", KERAS_AFTERWARDS], env={**os.environ, "PYTHONPATH": str(ROOT)}, check=True)
