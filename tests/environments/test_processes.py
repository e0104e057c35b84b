"""Copies that are slow, or that share their state, run in processes."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import dqn_games
from dqn_games.environments import placement
from tests.environments.test_gym_as_written import TABLE
from tests.environments.test_gym_traps import TRAPS
from tests.support import bits, stopped_at

SLOW = """
import os, random, sys, time
import gymnasium
from gymnasium.spaces import Discrete
unused = random.Random(0)
TRAINER = int(os.environ.setdefault("TRAINER", str(os.getpid())))

class Slow(gymnasium.Env):
    '''Its pay grows with each copy's own episodes, so the weights show which game got which copy.'''
    observation_space = action_space = Discrete(2)

    def __init__(self, fault="pass"):
        self.episodes, self.fault = 0, fault
        with open("processes.log", "a") as log:
            print(os.getpid(), "tensorflow" in sys.modules, file=log)

    def reset(self, seed=None, options=None):
        self.episodes += 1
        return 0, {}

    def step(self, action):
        time.sleep(0.001)
        if self.episodes > 45 and os.getpid() != TRAINER:
            exec(self.fault)
        return random.randrange(2), self.episodes * action, random.random() < 0.5, False, {"pid": os.getpid()}
"""


@pytest.fixture
def slow(monkeypatch):
    monkeypatch.setenv("TRAINER", str(os.getpid()))
    monkeypatch.setattr(placement, "cores", lambda: 2)
    Path("slow.py").write_text(SLOW)
    return "gym:slow.py:Slow"


def workers(trainer):
    """Return each worker's id, and whether it had loaded TensorFlow."""
    lines = [line.split() for line in Path("processes.log").read_text().splitlines()]
    return {int(pid): loaded == "True" for pid, loaded in lines if int(pid) != trainer}


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_slow_copies_use_the_cores_and_learn_the_same(slow, monkeypatch):
    settings = {**TABLE, "eval.every": 200, "eval.games": 6}
    dqn_games.train(slow, run="two", settings=settings)
    used = workers(os.getpid())
    assert list(used.values()) == [False, False] and not any(map(is_running, used))
    monkeypatch.setattr(placement, "cores", lambda: 1)
    dqn_games.train(slow, run="one", settings=settings)
    assert workers(os.getpid()) == used and bits("one") == bits("two")


@pytest.mark.parametrize(("fault", "line"), [("1 / 0", r"slow.py, line 24: ZeroDiv"), ("os._exit(7)", "with code 7")])
def test_a_fault_in_a_worker_is_one_line_and_the_run_is_kept(slow, fault, line):
    with pytest.raises(RuntimeError, match=line):
        dqn_games.train(f"{slow}(fault='{fault}')", run="run", settings={**TABLE, "steps": 4000})
    assert dqn_games.load_agent("run", f"{slow}(fault='{fault}')").steps > 100


def test_a_script_needs_no_guard_and_its_workers_end_when_it_is_killed(slow, monkeypatch):
    monkeypatch.delenv("TRAINER")
    hang = "open('hangs', 'w').close(); time.sleep(99)"
    Path("script.py").write_text(
        f"{SLOW}\nimport dqn_games\nfrom dqn_games.environments import placement\nplacement.cores = lambda: 2\n"
        f"open('trainer', 'a').write(str(TRAINER))\n"
        f"dqn_games.train(Slow({hang!r}), run='run', settings={ ({**TABLE, 'steps': 40_000}) })"
    )
    with subprocess.Popen([sys.executable, "script.py"]) as script:
        deadline = time.monotonic() + 60
        while not Path("hangs").exists() and script.poll() is None and time.monotonic() < deadline:
            time.sleep(0.1)
        trainer = psutil.Process(int(Path("trainer").read_text()))
        children = [child.pid for child in trainer.children()]
        trainer.kill()
    assert Path("hangs").exists() and len(children) >= 2
    deadline = time.monotonic() + 20
    while any(map(is_running, children)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize("name", ["SharedList", "SharedGlobal", "SharedDefault", "SharedAndSeedless"])
@pytest.mark.slow
def test_copies_that_share_their_state_do_not_mix_their_games(name, monkeypatch):
    monkeypatch.setattr(placement, "GAMES_APART", 2)
    agent = dqn_games.train(TRAPS + name, run="run", settings={**TABLE, "eval.every": 150})
    assert agent.config.parallel_games == (1 if name == "SharedAndSeedless" else 2)
    assert dqn_games.evaluate(agent, games=10)["mean"] == 5


@pytest.mark.slow
def test_shared_state_resumes_exactly():
    settings = {**TABLE, "parallel_games": 64, "eval.every": 150}
    assert dqn_games.train(TRAPS + "SharedList", run="whole", settings=settings).config.parallel_games == 8
    with stopped_at(100):
        dqn_games.train(TRAPS + "SharedList", run="parts", settings=settings)
    dqn_games.train(TRAPS + "SharedList", resume="parts")
    assert bits("parts") == bits("whole")


def test_state_that_processes_would_share_too_gets_one_copy():
    from tests.environments.trap_envs import Echo

    class InAFile(Echo):
        def seen(self):
            Path("sign").write_text(str(self.sign))
            return self.sign

        def pay(self, action):
            return float(action == int(Path("sign").read_text()))

    assert dqn_games.evaluate(lambda seen: seen, InAFile, games=10)["mean"] == 5
