"""Which runs are seeds of one experiment, in comparisons, plots and resumes."""

import functools
import runpy
import shutil
from pathlib import Path

import pytest

import dqn_games
from dqn_games.own import user_code
from dqn_games.own.checksums import checksums_of
from dqn_games.training import budget
from tests.support import stopped_at

SMALL = {"steps": 64, "eval.every": 0, "log.every": 32, "parallel_games": 16, "threads": 1}
SMALL |= {"learner.batch_size": 16, "learner.moves_per_update": 16, "learner.learning_starts": 0}
MINE = """
import dqn_games

SIGN = 1
calls = []

def signed(rewards):
    return SIGN * rewards

class Mine(dqn_games.DQN):
    def reward(self, before, actions, after):
        calls.append(len(actions))
        return signed(after.rewards)
"""
BAD = MINE.replace("SIGN = 1", "SIGN = -1")


def train(run, seed=0, settings=SMALL, **more):
    return dqn_games.train("connect4", "tabular", run, {**settings, "seed": seed}, **more)


def rows(*runs):
    """The rows of the comparison, which the order of the runs must not change."""
    forward, backward = (dqn_games.compare(order, opponents="random", games=10) for order in (runs, runs[::-1]))
    found = sorted(sorted(group["agents"]) for group in forward["groups"])
    assert found == sorted(sorted(group["agents"]) for group in backward["groups"])
    return found


def legend(*runs):
    return [text.get_text() for text in dqn_games.plot(runs).legends[0].get_texts()]


def in_a_notebook(source, name="Mine"):
    names = {"__name__": "__main__"}
    exec(source, names)
    return names[name]


@pytest.mark.slow
def test_the_code_counts_and_not_its_name_or_place():
    Path("good.py").write_text(MINE)
    Path("moved.py").write_bytes(("# a comment" + MINE).replace("\n", "\r\n").encode())
    Path("bad.py").write_text(BAD)
    notebooks = in_a_notebook(MINE)
    learners = {"good0": "good.py:Mine", "good1": "moved.py:Mine", "good2": notebooks, "good3": notebooks}
    for run, learner in {**learners, "bad0": "bad.py:Mine", "bad4": in_a_notebook(BAD)}.items():
        train(run, int(run[-1]), learner=learner)
    assert rows(*learners, "bad0", "bad4") == [["bad0", "bad4"], list(learners)]
    assert [text.split()[0] for text in legend("good0", "bad0")] == ["good0", "bad0"]

    with pytest.raises(ValueError, match="its code differs in SIGN"):
        dqn_games.train(resume="good0", settings={"steps": 96}, learner="bad.py:Mine")
    assert dqn_games.train(resume="good0", settings={"steps": 96}, learner=notebooks).steps == 96


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return {}",
        "def f(x={}): return x",
        "import types; options = types.SimpleNamespace(x={}); f = lambda: options.x",
        "import argparse; options = argparse.Namespace(x={}); f = lambda: options.x",
        "widths = [8, {}]; f = lambda: [width for width in widths]",
        "import numpy; table = numpy.full(5000, {}); f = lambda: table",
        "import collections; queue = collections.deque([{}]); f = lambda: queue",
        "import pathlib; file = pathlib.Path('level-{}.txt'); f = lambda: file",
        "import os; file = os.path.abspath('level-{}.txt'); f = lambda: file",
        "f = (lambda x: lambda: x)({})",
        "import functools; f = functools.partial(lambda x: x, {})",
        "import functools; g = functools.cache(lambda: {}); f = lambda: g()",
        "class Base:\n @staticmethod\n def g(): return {}\nclass f(Base): pass",
        "class F:\n def __init__(self, x): self.x, self.me = x, self\nf = F({})",
    ],
)
def test_every_value_that_code_reaches_counts(source):
    one, again, two = (checksums_of(in_a_notebook(source.format(value), "f")) for value in (1, 1, 2))
    assert one == again != two


def test_what_code_does_not_use_does_not_count():
    source = "options = dict(x=1, seed={0})\ndef other(): return {0}\ndef f():\n 'Text {0}.'\n return options['x']"
    assert checksums_of(in_a_notebook(source.format(1), "f")) == checksums_of(in_a_notebook(source.format(2), "f"))


def test_a_file_and_a_notebooks_separate_cells_give_the_same_checksums():
    cells, names = ["import numpy as np", "def f(x):\n return np.sum(x) if x else np.ones(1)"], {}
    for cell in cells:
        exec(cell, names)
    assert checksums_of(names["f"]) == checksums_of(in_a_notebook("\n".join(cells), "f"))


@pytest.mark.parametrize(
    "source",
    [
        "import aid\ndef f(): return aid.g()",
        "from aid import g\ndef f(): return g()",
        "def f():\n from aid import g\n return g()",
        "import importlib\ndef f(): return importlib.import_module('aid').g()",
    ],
)
def test_a_helpers_helper_counts_however_it_is_imported(source):
    found = []
    for folder, value in (("one", 1), ("moved", 1), ("two", 2)):
        Path(folder).mkdir()
        files = {"main": source, "aid": "import deeper\ndef g(): return deeper.X", "deeper": f"X = {value}"}
        for name, text in files.items():
            Path(folder, f"{name}.py").write_text(text)
        found.append(checksums_of(user_code.member(Path(folder, "main.py"), "f", "function")))
    assert found[0] == found[1] != found[2]


def test_two_networks_of_one_name_are_two_rows():
    def network(shape, actions, scale):
        import keras

        layers = keras.layers
        return keras.Sequential([keras.Input(shape), layers.Flatten(), layers.Rescaling(scale), layers.Dense(actions)])

    settings = {"steps": 8, "parallel_games": 4, "eval.every": 0, "learner.learning_starts": 99}
    one, two = (functools.partial(network, scale=scale) for scale in (1, 2))
    first = dqn_games.train("connect4", "dqn", "a", settings, network=one)
    second = dqn_games.train("connect4", "dqn", "b", {**settings, "seed": 1}, network=two)
    assert len(dqn_games.compare([first, second], opponents="random", games=2)["groups"]) == 2
    with pytest.raises(ValueError, match="this network is not the one"):
        dqn_games.train(resume="a", network=two)


@pytest.mark.slow
def test_the_start_counts_and_stages_of_one_seed_are_one_experiment():
    train("cold0", 0), train("cold1", 1)
    train("on0", 0, init="cold0"), train("on1", 1, init="cold1"), train("fork2", 2, init="cold0")
    assert rows("cold0", "cold1", "on0", "on1") == [["cold0", "cold1"], ["on0", "on1"]]
    assert rows("on0", "on1", "fork2") == [["fork2", "on0"], ["on1"]]


def test_seeds_under_one_budget_are_one_row_whatever_the_clock_chose(monkeypatch):
    settings = {key: value for key, value in SMALL.items() if key != "steps"}
    for run, seed, seconds, speed in (("a", 0, 100, 1.0), ("b", 1, 100, 0.5), ("longer", 2, 200, 1.0)):
        monkeypatch.setattr(budget, "_seconds_per_step", lambda *_, speed=speed: (speed, speed))
        train(run, seed, settings, budget=seconds)
    assert dqn_games.load_agent("a").steps < dqn_games.load_agent("b").steps
    assert rows("a", "b", "longer") == [["a", "b"], ["longer"]]


def test_a_run_that_stopped_early_has_its_own_row():
    train("whole", 0)
    with stopped_at(32):
        train("cut", 1)
    assert rows("whole", "cut") == [["cut"], ["whole"]]


def test_a_plot_names_every_run_and_draws_one_seed_twice_if_its_curves_differ():
    train("ada/run")
    shutil.copytree("ada/run", "bob/run")
    assert legend("ada/run", "bob/run") == ["ada/run, bob/run"]
    metrics = Path("bob/run/metrics.record")
    metrics.write_text("".join(metrics.read_text().splitlines(keepends=True)[:-1]))
    assert legend("ada/run", "bob/run") == ["ada/run", "bob/run"]


def test_a_long_chain_of_imports_is_read_and_an_installed_package_is_not(monkeypatch):
    for n in range(1100):
        Path(f"link{n}.py").write_text(f"import link{n + 1}")
    for folder in ("placed", "placed-1.dist-info"):
        Path(folder).mkdir()
    Path("placed/__init__.py").write_text("")
    Path("placed-1.dist-info/RECORD").write_text("placed/__init__.py,,\n")
    Path("start.py").write_text("def make():\n    import link0, placed")
    monkeypatch.syspath_prepend(Path.cwd())
    names = checksums_of(runpy.run_path("start.py")["make"])
    assert "link1099.py" in names and "__init__.py" not in names
