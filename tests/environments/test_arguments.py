"""What follows `gym:`: keyword arguments, and ids that are wrong or not yet registered."""

import shlex
import sys
from pathlib import Path

import gymnasium
import pytest

import dqn_games
from dqn_games.runs.games import load_game
from tests.environments.test_gym_as_written import TABLE

PAYS = """
import gymnasium
from gymnasium.spaces import Discrete

class Pays(gymnasium.Env):
    observation_space = action_space = Discrete(2)

    def __init__(self, pay=1, note=""):
        self.pay = pay

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay, True, False, {}
"""
SHORT = {**TABLE, "steps": 40}


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    before = set(gymnasium.registry)
    yield
    for name in set(gymnasium.registry) - before:
        del gymnasium.registry[name]
    sys.modules.pop("far_away", None)


def test_a_run_keeps_its_arguments():
    dqn_games.train("gym:CartPole-v1( max_episode_steps = 3 )", run="run", settings={"steps": 64})
    assert dqn_games.evaluate("run", games=2)["mean"] == 3
    assert dqn_games.train(resume="run", settings={"steps": 128}).game.move_limit == 3
    with pytest.raises(ValueError, match="max_episode_steps=3"):
        dqn_games.train("gym:CartPole-v1", resume="run")


def test_equal_arguments_give_one_name_and_others_another():
    def name(arguments):
        return load_game(f"gym:env (1)/pays.py:Pays({arguments})").name

    Path("env (1)").mkdir()
    Path("env (1)/pays.py").write_text(PAYS)
    assert name("pay=2, note='a.py:B(c)'") == name('note="a.py:B(c)",pay=2')
    long = "x" * 200
    assert len({name(one) for one in ["", "pay=1", "pay=-1", f"note='{long}a'", f"note='{long}b'"]}) == 5


def test_a_files_arguments_are_printed_and_need_not_be_typed_again(cli):
    Path("pays.py").write_text(PAYS)
    game = "gym:pays.py:Pays(pay=7, note='a b')"
    flags = [f"--set={key}={value}" for key, value in SHORT.items()]
    [line] = [
        one for one in cli("dqn-train", "--game", game, "--run", "run", *flags).out.splitlines() if "Measure" in one
    ]
    assert shlex.split(line)[-1] == game
    assert dqn_games.train("gym:pays.py:Pays", resume="run", settings={"steps": 80}).game.gym_id.endswith("pay=7)")
    assert dqn_games.evaluate("run", "gym:pays.py:Pays", games=2)["mean"] == 7
    assert dqn_games.evaluate("run", "gym:pays.py:Pays()", games=2)["mean"] == 1


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("FrozenLake-v1(False)", "by its name"),
        ("FrozenLake-v1(map_name=8x8)", "map_name='8x8'"),
        ("FrozenLake-v1(is_slippery=false)", "True, False"),
        ("FrozenLake-v1(desc=open('ran', 'w'))", "the value of desc"),
        ("FrozenLake-v1(slippery=False)", "unexpected keyword argument 'slippery'"),
        ("cartpole", "gym:CartPole-v1?"),
        ("CartPole-v7", "gym:CartPole-v1?"),
        ("MountainCarr-v0", "gym:MountainCar-v0?"),
        ("Taxi-v3", "gym:Taxi-v4?"),
        ("Hopper-v3", "gym:Hopper-v5?"),
        ("Zzz-v0", "gym:MODULE:Zzz-v0"),
    ],
)
def test_a_wrong_name_gets_what_to_type(cli, name, words):
    cli("dqn-train", "--game", f"gym:{name}").refused(words)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "module", "line"),
    [
        ("MiniGrid-DoorKey-5x5-v0", "minigrid", "pip install minigrid"),
        ("MinAtar/Breakout-v1", "minatar", "pip install minatar"),
        ("highway-fast-v0", "highway_env", "pip install highway-env"),
        ("LunarLander-v3", "Box2D", "gymnasium[box2d]"),
        ("Hopper-v5", "mujoco", "gymnasium[mujoco]"),
        ("PongNoFrameskip-v4", "ale_py", ".[atari]"),
    ],
)
def test_a_missing_package_gets_the_line_that_installs_it(cli, monkeypatch, name, module, line):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(gymnasium.registry, "PongNoFrameskip-v4", raising=False)
    cli("dqn-train", "--game", f"gym:{name}").refused(line)


def test_an_installed_package_that_has_the_id_is_named_and_then_works(cli, registry):
    """It registers in a function that it lists as a plugin, as MinAtar does."""
    info = Path("site/far_away-1.dist-info")
    info.mkdir(parents=True)
    Path("site/far_away.py").write_text(PAYS + "def ids():\n    gymnasium.register('Far-v0', Pays)\n")
    (info / "METADATA").write_text("Name: far-away\nVersion: 1\nRequires-Dist: gymnasium>=1\n")
    (info / "RECORD").write_text("far_away.py,,\n")
    (info / "entry_points.txt").write_text("[gymnasium.envs]\nFar = far_away:ids\n")
    sys.path.append(str(Path("site").absolute()))
    cli("dqn-train", "--game", "gym:Far-v0").refused("gym:far_away:Far-v0")
    assert dqn_games.evaluate("random", "gym:far_away:Far-v0(pay=3)", games=2)["mean"] == 3
