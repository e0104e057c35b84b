import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from dqn_games.training import sweeps
from dqn_games.training.sweep_file import read_sweep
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
        ("games = 10", 'network = "absent.py:build"', "absent.py"),
    ],
    ids=["value", "key", "list", "size", "network"],
)
def test_everything_is_checked_before_anything_starts(cli, monkeypatch, right, wrong, words):
    monkeypatch.setitem(sys.modules, "ray", None)
    Path("grid.toml").write_text(SWEEP.replace(right, wrong))
    cli("dqn-sweep", "grid.toml").refused(words)
    assert not Path("checkpoints").exists()


NAMED = """game = "connect4"
preset = "dqn"
[[trials]]
name = "plain"
[[trials]]
name = "+ double"
learner.double = true
[[trials]]
name = "+ n-step"
extends = "+ double"
[trials.learner]
n_step = 3
"""


def test_named_trials_build_on_each_other_and_are_crossed_with_the_grid():
    found = [(t.label, t.config.learner.double, t.config.learner.n_step) for t in trials_of(NAMED)]
    assert found == [("plain", False, 1), ("+ double", True, 1), ("+ n-step", True, 3)]
    crossed = trials_of(NAMED + "[grid]\nlearner.gamma = [0.5, 0.9]")
    assert (len(crossed), crossed[3].label) == (6, "+ double, learner.gamma=0.9")


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ('name = "plain"', "", "needs a name"),
        ("plain", "+ double", "two trials are named"),
        ('extends = "+ double"', 'extends = "double"', "no earlier trial"),
        ("n_step = 3", "n_step = 0", "trial '+ n-step': learner.n_step"),
        ("n_step = 3", "n_step = 1", "same settings"),
        ("n_step = 3", "n_step = 3\n[grid]\nlearner.n_step = [1]", "both under [grid]"),
        ("learner.double = true", "seed = 1", "seeds as a list"),
    ],
)
def test_a_faulty_named_trial_is_refused(cli, right, wrong, words):
    Path("grid.toml").write_text(NAMED.replace(right, wrong))
    cli("dqn-sweep", "grid.toml").refused(words)


def test_a_worker_gets_the_modules_beside_a_users_game():
    Path("mine").mkdir()
    shutil.copy(ROOT / "examples" / "tic_tac_toe.py", "mine/rules_beside.py")
    Path("mine/game.py").write_text("from rules_beside import TicTacToe")
    (trial,) = trials_of('game = "mine/game.py:TicTacToe"')
    shutil.rmtree("mine")
    assert trial.request(Path("worker")).game.name == "TicTacToe"


def test_a_cluster_with_another_version_of_ray_is_one_line(cli, monkeypatch):
    def init(*args, **options):
        raise RuntimeError("Version mismatch: The cluster was started with:\n    Ray: 2.49.0\n")

    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(init=init))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    Path("grid.toml").write_text('game = "gym:CartPole-v1"')
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = cli("dqn-sweep", "grid.toml", "--address", f"127.0.0.1:{server.getsockname()[1]}")
    assert result.code == 1 and result.err.splitlines()[-1].endswith("started with: Ray: 2.49.0")


def test_only_a_cluster_needs_ray(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    Path("grid.toml").write_text(SWEEP)
    cli("dqn-sweep", "grid.toml", "--address", "127.0.0.1:1").refused('pip install ".[ray]"')
    assert not Path("checkpoints").exists()


def test_a_trial_is_done_again_after_its_learners_helper_is_edited_but_not_for_line_endings():
    learner = "import dqn_games\nclass Mine(dqn_games.DQN):\n    def reward(self, before, actions, after):\n"
    learner += "        import sweep_helper\n        return after.rewards + sweep_helper.BONUS\n"
    names = []
    for line_end, bonus in (("\n", 0), ("\r\n", 0), ("\n", 1)):
        Path("mine.py").write_bytes(learner.replace("\n", line_end).encode())
        Path("sweep_helper.py").write_bytes(f"BONUS = {bonus}{line_end}".encode())
        names.append(trials_of('game = "2048"\npreset = "tabular"\nlearner = "mine.py:Mine"')[0].name)
    assert names[0] == names[1] != names[2]


@pytest.mark.parametrize(
    ("lines", "words", "best"),
    [
        ("steps = 64\nlearner.learning_starts = 1e6\n[grid]\nlearner.gamma = [0.5, 0.9]", "seed 0: ", False),
        ("steps = 640\n[grid]\neval.opponent = ['random', 'negamax:1']", "different games or opponents", False),
        ("steps = 640\n[grid]\nlearner.learning_starts = [1e6, 0]", "untrained", True),
    ],
    ids=["untrained", "unlike", "mixed"],
)
def test_the_best_is_named_only_among_trained_runs_with_like_scores(cli, monkeypatch, lines, words, best):
    def in_this_process(function, items, at_once):
        yield from ((item, function(item)) for item in items)

    monkeypatch.setattr(sweeps, "in_processes", in_this_process)
    monkeypatch.setattr("dqn_games.evaluation.plots.plot_labelled", lambda *_: None)
    small = "parallel_games = 16\nlearner.batch_size = 16\nlearner.moves_per_update = 16\neval.every = 0"
    trials = trials_of(f'game = "connect4"\npreset = "tabular"\ngames = 4\n[set]\n{small}\n{lines}')
    result = cli("dqn-sweep", "grid.toml")
    assert result.code == 0 and words in result.out and ("Best:" in result.out) == best, result
    assert not best or trials[1].name in result.out.partition("Best:")[2]


def unreliable(task):
    if task == "raises":
        raise ValueError("no good")
    if task == "dies" or not Path("died").exists():
        Path("died").touch()
        os._exit(7)
    return task.upper()


@pytest.mark.slow
def test_a_worker_that_dies_starts_again_and_one_that_raises_does_not():
    outcomes = sweeps.in_processes(unreliable, ["dies once", "raises", "dies"], at_once=1)
    assert {item: repr(outcome) for item, outcome in outcomes} == {
        "dies once": "'DIES ONCE'",
        "raises": "ValueError('no good')",
        "dies": "RunError('its process died 4 times')",
    }


OWN_PARTS = """
import dqn_games
import keras

class Generous(dqn_games.DQN):
    bonus = 0.0

    def reward(self, before, actions, after):
        return after.rewards + self.bonus

def tiny(input_shape, actions):
    return keras.Sequential([keras.Input(input_shape), keras.layers.Dense(actions)])
"""
OWN_SWEEP = """game = "gym:envs.py:Toll"
seeds = [3]
games = 4
[set]
steps = 640
threads = 1
eval.every = 0
learner.learning_starts = 100
[[trials]]
name = "plain"
[[trials]]
name = "mine"
network = "parts.py:tiny"
learner = "parts.py:Generous"
own.bonus = 0.5
"""


@pytest.mark.slow
def test_a_sweep_without_ray_trains_what_dqn_train_does_with_parts_of_ones_own(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    Path("lab").mkdir()
    shutil.copy(ROOT / "tests" / "environments" / "beginners_envs.py", "lab/envs.py")
    Path("lab/parts.py").write_text(OWN_PARTS)
    Path("lab/own.toml").write_text(OWN_SWEEP)
    result = cli("dqn-sweep", "lab/own.toml")
    assert result.code == 0 and "too few seeds" in result.out, result

    stored = Path("checkpoints/sweep-own", read_sweep(Path("lab/own.toml"))[1][1].name)
    own = ["--game", "gym:lab/envs.py:Toll", "--network", "lab/parts.py:tiny", "--learner", "lab/parts.py:Generous"]
    assert "bonus = 0.5" in (stored / "config.toml").read_text()
    assert cli("dqn-train", "--config", stored / "config.toml", *own, "--run", "alone").code == 0
    assert bits("alone") == bits(stored)

    assert "2 already finished" in cli("dqn-sweep", "lab/own.toml").err
    Path("lab/parts.py").write_text(OWN_PARTS + "# edited")
    assert read_sweep(Path("lab/own.toml"))[1][1].name != stored.name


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
