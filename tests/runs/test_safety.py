"""Never lose a run: each case through the real command."""

import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.learners.dqn import DQN
from dqn_games.runs.folder import RunFolder
from tests.support import bits, small_flags

FLAGS = small_flags("classic", "save.every=40", "log.every=20")


@pytest.fixture
def run(cli, tmp_path_factory):
    """A copy of one that is trained once."""
    if not (trained := tmp_path_factory.getbasetemp() / "safety-run").exists():
        assert cli("dqn-train", *FLAGS, "--run", trained).code == 0
    return Path(shutil.copytree(trained, "run"))


def contents(folder):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"}


def steps_in(run):
    return [int(path.name[5:]) for path in RunFolder(Path(run)).checkpoints()]


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("file", "harm"),
    [
        ("agents.0.q.weights.data-00000-of-00001", flip),
        ("agents.1.replay.fields.board.npy", Path.unlink),
        ("manifest.json", lambda path: path.write_text(path.read_text().replace('"step": 120', '"step": 121'))),
        ("manifest.json", lambda path: path.write_bytes(b"")),
    ],
)
def test_a_damaged_checkpoint_is_named_and_the_one_before_it_is_used(cli, run, file, harm):
    whole = bits(run)
    harm(run / "step-000000000120" / file)
    resumed = cli("dqn-train", "--resume", run)
    assert resumed.code == 0
    assert resumed.err.count(f"step-000000000120 is damaged ({file}") == 1 and "from step 80" in resumed.err
    assert bits(run) == whole


def test_a_run_with_no_whole_checkpoint_never_starts_again_silently(cli, run):
    for path in run.glob("step-*/agents.0.q.weights.index"):
        flip(path)
    before = contents(run)
    cli("dqn-train", "--resume", run).refused("every checkpoint", "damaged")
    cli("dqn-play", "--agent", run).refused("damaged")
    assert contents(run) == before


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_fails_during_a_save_gives_one_line_and_keeps_the_checkpoints(cli, run, monkeypatch, code):
    before, calls = [contents(path) for path in RunFolder(run).checkpoints()], iter(range(1000))

    def fsync(descriptor):
        if next(calls) > 8:
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    result = cli("dqn-train", "--resume", run, "--steps", 200)
    assert result.code == 1 and os.strerror(code) in result.err.splitlines()[-1]
    assert [contents(path) for path in RunFolder(run).checkpoints()] == before
    assert not list(run.glob("*partial*"))


@pytest.mark.parametrize("name", ["run[1]", "my run" if os.name == "nt" else "my run *?", "訓練 $x$ é", "-run"])
def test_a_run_can_be_zipped_and_moved_anywhere_and_touches_nothing_else(cli, run, name):
    shutil.copytree(run, "run1")
    shutil.unpack_archive(shutil.make_archive("packed", "zip", run), name)
    neighbours = contents(run), contents("run1")
    assert cli("dqn-train", f"--resume={name}", "--steps", 240).code == 0
    assert steps_in(name) == [240, 200]
    assert (contents(run), contents("run1")) == neighbours
    assert dqn_games.load_agent(name).steps == 240


def test_a_new_run_never_goes_into_a_used_folder(cli, run):
    before = contents(run)
    cli("dqn-train", *FLAGS, "--run", run).refused("--resume")
    cli("dqn-train", *FLAGS, "--run", ".").refused("holds other files")
    cli("dqn-train", *FLAGS, "--run", run / "config.toml" / "x").refused("a file is in the way")
    assert contents(run) == before


def test_a_second_trainer_is_refused_while_readers_are_not(cli, run):
    before = contents(run)
    with RunFolder(run).locked():
        cli("dqn-train", "--resume", run, "--steps", 200).refused("another trainer")
        assert contents(run) == before
        assert cli("dqn-play", "--agent", run).code == 0
        assert cli("dqn-eval", run, "--games", 2, "--opponent", "random").code == 0
        assert cli("dqn-plot", run).code == 0


@pytest.mark.parametrize(
    ("flags", "setting"),
    [("--gamma 0.5", "learner.gamma"), ("--seed 3", "seed"), ("--threads 1", "threads"), ("--game 2048", "2048")],
)
def test_a_resume_that_would_change_what_is_learned_is_refused(cli, run, flags, setting):
    before = contents(run)
    cli("dqn-train", "--resume", run, *flags.split()).refused(setting)
    assert contents(run) == before


def test_an_edited_config_file_counts_as_a_change(cli, run):
    path = run / "config.toml"
    path.write_text(path.read_text().replace("gamma = 0.9", "gamma = 0.8"))
    cli("dqn-train", "--resume", run).refused("learner.gamma", "config.toml")


def test_an_agent_of_the_wrong_game_or_shape_is_refused(cli, run):
    cli("dqn-eval", run, "--game", "2048").refused("connect4, not 2048")
    cli("dqn-train", *FLAGS, "--set", "network.dense=[8]", "--init", run).refused("another shape", "dense1")
    cli("dqn-train", *FLAGS, "--set", "game.rows=5", "--init", run).refused("game.rows")
    assert not Path("checkpoints").exists()
    cli("dqn-train", *small_flags("tabular"), "--run", "small")
    cli("dqn-eval", run, "--opponent", "small").refused("4x4 board, not 6x7")


def test_a_newer_format_is_refused_and_not_taken_for_damage(cli, run):
    (run / "step-000000000120" / "manifest.json").write_text(json.dumps({"format": 3}))
    before = contents(run)
    cli("dqn-train", "--resume", run).refused("format 3", "upgrade")
    cli("dqn-eval", run).refused("format 3")
    assert contents(run) == before


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_loss_that_is_not_finite_stops_the_run_and_spoils_no_checkpoint(cli):
    result = cli("dqn-train", *FLAGS, "--learning-rate", 1e6, "--run", "run")
    assert result.code == 1 and "step 80" in result.err and "learner.learning_rate" in result.err
    assert steps_in("run") == [40, 0]
    assert np.isfinite(dqn_games.load_agent("run").q_values(np.zeros((1, 6, 7)))).all()


def test_an_exception_in_an_agents_thread_ends_the_run(cli, monkeypatch):
    def update(*_):
        raise MemoryError

    monkeypatch.setattr(DQN, "update", update)
    result = cli("dqn-train", *FLAGS, "--run", "run")
    assert result.code == 1 and "out of memory" in result.err
    assert steps_in("run") == [40, 0]
