"""Nothing on the side may cost the training."""

import errno
import io
import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from dqn_games.runs.folder import RunFolder, step_of
from dqn_games.runs.metrics import read_metrics
from dqn_games.support import process
from tests.support import bits, small_flags

FLAGS = [*small_flags("tabular", "save.every=1280", "log.every=640", "eval.every=1920", "eval.games=2"), "--run", "run"]

# Training plays 7 games side by side, and an evaluation 3.
GAME = """
import signal, sys, time
from pathlib import Path
import numpy as np
from dqn_games import Game, State

class Walk(Game):
    players, actions, shape, cell_values, calls = 1, 2, (1,), 8, 0

    def start(self, count, rng):
        return self.state_of(np.zeros((count, 1), np.int8))

    def step(self, state, actions, rng):
        if Path("run/config.toml").exists():
            self.calls += 1
            if {when}:
                {then}
        return self.state_of(state.board + 1)

    def state_of(self, boards):
        done = boards[:, 0] == 7
        return State(boards, np.zeros(len(boards), int), np.repeat(~done[:, None], 2, 1), done[:, None] * 1.0, done)
"""
EVALUATING = "len(state) == 3"


@pytest.fixture
def walk(cli):
    def train(when, then, *more):
        Path("walk.py").write_text(GAME.format(when=when, then=then))
        settings = "parallel_games=7 eval.every=140 eval.games=3 learner.batch_size=4 learner.moves_per_update=7"
        flags = [
            f"--set={setting}"
            for setting in (*settings.split(), "network.dense=[4]", "steps=280", "save.every=1e6", "log.every=1e6")
        ]
        return cli("dqn-train", "--game", "walk.py:Walk", *flags, "--learning-starts", 0, "--run", "run", *more)

    return train


def saved_steps():
    return [step_of(path) for path in RunFolder(Path("run")).checkpoints()]


def refusing(monkeypatch, owner, method, when):
    """Make `method` fail as Windows does for a file that another program holds, whenever `when(*its arguments)`."""
    real = getattr(owner, method)

    def refuse(*args, **kwargs):
        if when(*args):
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        return real(*args, **kwargs)

    monkeypatch.setattr(owner, method, refuse)


def test_an_evaluation_comes_after_its_checkpoint_and_its_failure_is_a_notice(walk):
    result = walk(EVALUATING, "raise KeyError(max(Path('run').glob('step-*')).name)")
    assert result.code == 0 and saved_steps() == [280, 140]
    assert "at step 140 failed (walk.py, line 17: KeyError: 'step-000000000140')" in result.err


@pytest.mark.parametrize(("number", "code"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_cuts_an_evaluation_short(walk, number, code):
    result = walk(EVALUATING, f"signal.raise_signal(signal.{number})")
    assert (result.code, saved_steps()) == (code, [140, 0]) and "cut short" in result.err
    assert [(row["step"], "eval_score" in row) for row in read_metrics(Path("run"))] == [(140, False)]


def test_max_time_cuts_an_evaluation_short(walk, monkeypatch):
    monkeypatch.setattr(time, "monotonic", time.monotonic)  # restored afterwards
    result = walk(EVALUATING, "time.monotonic = lambda real=time.monotonic: real() + 3600", "--max-time", "1h")
    assert (result.code, saved_steps()) == (0, [140, 0]) and "cut short" in result.err


def test_a_long_evaluation_shows_its_progress(walk, cli, monkeypatch):
    monkeypatch.setattr(time, "monotonic", time.monotonic)
    assert "evaluating 0%" in walk(EVALUATING, "time.monotonic = lambda real=time.monotonic: real() + 11").err
    result = cli("dqn-eval", "run", "--game", "walk.py:Walk", "--games", 3)
    assert "Evaluating: 50% after" in result.err and "Evaluating" not in result.out
    assert re.search(r"50% after \S+ and [1-9][\d,]* moves", result.err)


@pytest.mark.parametrize("failure", ["1 / 0", "sys.exit(3)", "open('no such file')"])
def test_a_failure_in_a_users_game_is_one_line_and_keeps_what_was_learned(walk, failure):
    result = walk("self.calls == 16", failure)
    assert result.code == 1 and result.err.splitlines()[-1].startswith("Error: walk.py, line 17: ")
    assert saved_steps() == [105, 0] and bits("run")["agents"]["0"]["progress"]["updates"] > 10


def test_a_later_ctrl_c_escapes_from_a_game_that_hangs(walk, monkeypatch):
    monkeypatch.setattr(process, "_SECONDS_BEFORE_FORCING", 0.05)
    result = walk("self.calls == 16", "while True: signal.raise_signal(signal.SIGINT); time.sleep(0.01)")
    assert (result.code, saved_steps()) == (130, [105, 0])
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_rows_wait_while_excel_holds_the_metrics_file(cli, monkeypatch):
    cli("dqn-train", *FLAGS, "--steps", 1280)
    with monkeypatch.context() as patch:
        refusing(patch, Path, "open", lambda path, mode="r", *_: path.name == "metrics.csv" and "r" not in mode)
        result = cli("dqn-train", "--resume", "run", "--steps", 2560)
    assert result.code == 0 and result.err.count("metrics.csv failed") == 1
    assert [row["step"] for row in read_metrics(Path("run"))] == [640, 1280, 1920, 2560]
    cli("dqn-train", "--resume", "run")
    assert [path.name for path in Path("run").glob("*.csv")] == ["metrics.csv"]
    lines = Path("run/metrics.csv").read_text().splitlines()
    assert [line.partition(",")[0] for line in lines] == ["step", "640", "1280", "1920", "2560"]


def test_a_rename_that_an_antivirus_refuses_for_a_moment_is_tried_again(cli, monkeypatch):
    answers = iter([True, False] * 100)
    for method in ("rename", "replace"):
        refusing(monkeypatch, os, method, lambda source, _: "run" in Path(source).parts[:1] and next(answers))
    result = cli("dqn-train", *FLAGS)
    assert (result.code, saved_steps()) == (0, [3840, 2560]) and "failed" not in result.err


@pytest.mark.parametrize(
    ("method", "pattern", "words"),
    [
        ("open", "events.out.*", "TensorBoard's file failed"),
        ("replace", "step-*", "Removing an old checkpoint from run failed"),
        ("open", "metrics*", "metrics.csv failed"),
    ],
)
def test_a_side_file_that_fails_is_one_notice(cli, monkeypatch, method, pattern, words):
    refusing(monkeypatch, Path, method, lambda path, *_: path.match(pattern))
    result = cli("dqn-train", *FLAGS)
    assert (result.code, saved_steps()[0], result.err.count(words)) == (0, 3840, 1)


def test_a_window_that_fails_is_one_notice(cli, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    refusing(monkeypatch, pytest.importorskip("pygame").display, "flip", lambda: True)
    result = cli("dqn-train", *FLAGS, "--render")
    assert (result.code, saved_steps()[0], result.err.count("Showing the run failed")) == (0, 3840, 1)


def test_training_outlives_the_reader_of_its_output(cli, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with io.TextIOWrapper(io.FileIO(writer, "w")) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        patch.setattr(sys, "stderr", pipe)
        assert cli("dqn-train", *FLAGS).code == 0
    assert saved_steps()[0] == 3840
