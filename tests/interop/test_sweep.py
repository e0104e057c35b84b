import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dqn_games.interop.sweep_file import read_sweep
from tests.support import ROOT, bits

SWEEP = """game = "connect4"
seeds = [0, 1]
games = 10
[set]
steps = 600
learner.learning_starts = 60
learner.batch_size = 4
threads = 1
[grid]
"learner.gamma" = [0.5, 0.9]
"""


def trials_of(text):
    Path("grid.toml").write_bytes(text.encode())
    return read_sweep(Path("grid.toml"))[1]


def test_a_sweep_file_as_people_save_it_gives_the_same_trials():
    clean = trials_of(SWEEP)
    assert [(t.config.learner.gamma, t.config.seed) for t in clean] == [(0.5, 0), (0.5, 1), (0.9, 0), (0.9, 1)]
    untidy = SWEEP.replace("connect4", "Connect4").replace('"learner.gamma"', "learner.gamma").replace("600", "6e2")
    assert trials_of("\ufeff" + untidy.replace("\n", "\r\n\r\n")) == clean
    assert len(read_sweep(ROOT / "examples" / "sweep.toml")[1]) == 6


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("0.9]", "1.9]", "learner.gamma"),
        ("seeds", "seed", "did you mean 'seeds'"),
        ("[0.5, 0.9]", "0.5", "must be a list"),
        ("[0, 1]", str(list(range(6000))), "limit is 10,000"),
        ("", "", 'pip install ".[ray]"'),
    ],
    ids=["value", "key", "list", "size", "extra"],
)
def test_everything_is_checked_before_anything_starts(cli, monkeypatch, right, wrong, words):
    monkeypatch.setitem(sys.modules, "ray", None)
    Path("grid.toml").write_text(SWEEP.replace(right, wrong))
    cli("dqn-sweep", "grid.toml").refused(words)
    assert not Path("checkpoints").exists()


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("unshare") and shutil.which("ip")), reason="needs Linux's unshare and ip")
def test_a_sweep_on_two_nodes_survives_a_killed_worker(cli):
    """Ray looks up outside addresses as it starts, so it runs in a network namespace with only loopback."""
    trials = trials_of(SWEEP)
    script = 'ip link set lo up && exec "$0" "$1" grid.toml'
    command = ["unshare", "-rn", "sh", "-c", script, sys.executable, Path(__file__).with_name("two_nodes.py")]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0 and "killed a worker" in result.stdout, result.stderr

    again = cli("dqn-sweep", "grid.toml")
    assert "4 trials, 4 already finished" in again.err
    assert "learner.gamma=0.5" in again.out and Path("checkpoints/sweep-grid/sweep.png").is_file()
    for trial in trials:
        stored = Path("checkpoints/sweep-grid", trial.name)
        cli("dqn-train", "--config", stored / "config.toml", "--run", trial.name)
        assert bits(trial.name) == bits(stored)
