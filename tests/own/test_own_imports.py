"""Two users' files may have modules of the same name, and each must get its own."""

import multiprocessing
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import dqn_games
from dqn_games.own import user_code
from tests.support import ROOT

EMPTY = np.zeros((1, 6, 7), int)
HELPER = (
    "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\nclass Choice:\n    n: int = 0\n"
)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture(autouse=True)
def _clean():
    yield
    user_code._module_names.difference_update(user_code._take_modules({"helper", "tools", "deep", "outer"}))


LATE = """\
import importlib, os, pickle, sys

def play(boards):
    import helper, outer, tools.inner
    from tools import relative
    sys.path.append(os.path.dirname(__file__) + "/lib")
    import deep
    columns = {helper.COLUMN, outer.late(), tools.inner.COLUMN, relative.COLUMN, deep.COLUMN}
    columns |= {importlib.import_module("help" + "er").COLUMN, pickle.loads(b"chelper\\nCOLUMN\\n.")}
    return list(columns | {int(open("w.txt").read())})
"""


def folder_with(folder, column, main):
    value = f"COLUMN = {column}"
    files = {
        "me.py": main,
        "helper.py": HELPER + value,
        "outer.py": "def late():\n import helper\n return helper.COLUMN",
        "tools/inner.py": value,
        "tools/relative.py": "from .inner import *",
        "lib/deep.py": value,
        "w.txt": str(column),
    }
    write({f"{folder}/{name}": text for name, text in files.items()})


def test_each_player_gets_its_own_module_however_late_it_asks():
    folder_with("a", 1, LATE)
    folder_with("b", 5, LATE)
    a, b = dqn_games.load_agent("a/me.py:play"), dqn_games.load_agent("b/me.py:play")
    assert [player.act(EMPTY)[0] for player in (a, b, a, b)] == [1, 5, 1, 5]
    assert not list(Path().rglob("__pycache__"))


@pytest.mark.parametrize(
    "lines",
    [
        "import helper as it",
        "import tools.inner as it",
        "from tools import relative as it",
        "import os, sys; sys.path.append(os.path.dirname(__file__) + '/lib'); import deep as it",
    ],
)
def test_two_files_of_one_name_each_keep_their_own_helpers(lines):
    for folder, column in (("a", 1), ("b", 5)):
        folder_with(folder, column, f"{lines}\ndef column(): return it.COLUMN")
    a, b, again = (user_code.load(Path(folder, "me.py")) for folder in "aba")
    assert (a.column(), b.column(), again.column()) == (1, 5, 1)
    assert not list(Path().rglob("__pycache__"))


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_late_import_gets_its_own_module_or_is_refused(order):
    write({"a/me.py": "def column():\n import helper\n return helper.COLUMN", "a/helper.py": "COLUMN = 1"})
    write({"b/me.py": "import helper", "b/helper.py": "COLUMN = 5"})
    first = user_code.load(Path(order[0], "me.py"))
    if order == "ab":
        with pytest.raises(ValueError, match=r"helper.py and .*helper.py have one name.*to the top"):
            user_code.load(Path("b/me.py"))
        assert first.column() == 1
    else:
        assert (user_code.load(Path("a/me.py")).column(), first.helper.COLUMN) == (1, 5)


def test_an_edit_to_a_helper_that_is_imported_late_is_seen():
    write({"a/me.py": "def column():\n import helper\n return helper.COLUMN"})
    for column in (1, 22):
        write({"a/helper.py": f"COLUMN = {column}"})
        assert user_code.load(Path("a/me.py")).column() == column
    assert set(user_code.sources(Path("a/me.py"))) == {"me.py", "helper.py"}


def test_a_new_process_finds_a_file_under_its_own_name():
    write({"a/my_rules.py": "def double(n): return 2 * n", "a/net.py": ""})
    double = user_code.load(Path("a/my_rules.py")).double
    user_code.load(Path("a/net.py"))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(double, 4).result() == 8


def test_a_missing_module_is_not_taken_from_another_user():
    write({"a/me.py": "import helper", "a/helper.py": "", "b/me.py": "import helper"})
    user_code.load(Path("a/me.py"))
    with pytest.raises(ValueError, match="line 1: ModuleNotFoundError: No module named 'helper'"):
        user_code.load(Path("b/me.py"))


def test_the_callers_own_module_is_neither_used_nor_replaced():
    mine = sys.modules["helper"] = ModuleType("helper")
    mine.__file__, mine.COLUMN = "helper.py", 0
    write({"a/me.py": "from helper import COLUMN", "a/helper.py": "COLUMN = 3"})
    assert user_code.member(Path("a/me.py"), "COLUMN", "number") == 3 and sys.modules["helper"] is mine


def test_the_caller_can_still_import_its_own_module_afterwards():
    write({"a/me.py": "import helper", "a/helper.py": HELPER + "COLUMN = 3", "helper.py": "COLUMN = 0"})
    sys.path.insert(0, str(Path.cwd()))
    user_code.load(Path("a/me.py"))
    assert __import__("helper").COLUMN == 0


def test_a_game_and_its_player_each_keep_their_own_module():
    late = "class Late(TicTacToe):\n def position_text(self, state):\n  import helper\n  return helper.TEXT"
    rules = (ROOT / "examples" / "tic_tac_toe.py").read_text()
    write({"a/game.py": f"{rules}\n{late}", "a/helper.py": "TEXT = 'mine'", "b/helper.py": "COLUMN = 4"})
    write({"b/me.py": "import helper\ndef play(boards):\n    return [helper.COLUMN]"})
    player = dqn_games.load_agent("b/me.py:play", "a/game.py:Late")
    assert (player.game.position_text(None), player.act(np.zeros((1, 3, 3), int))[0]) == ("mine", 4)


def test_a_users_classes_are_pickled_under_their_own_names_and_an_edit_is_seen():
    write({"me.py": "import helper, pickle\nDATA = pickle.dumps(helper.Choice(helper.N))", "helper.py": HELPER + "N=1"})
    assert pickle.loads(user_code.member(Path("me.py"), "DATA", "data")).n == 1
    write({"helper.py": HELPER + "N=2"})
    data = user_code.member(Path("me.py"), "DATA", "data")
    assert pickle.loads(data).n == 2 and b"dqn_games" not in data


def test_a_file_hides_no_library_that_is_in_use():
    write({"a/numpy.py": "import numpy, random\nN = numpy.add(1, 2)", "a/random.py": "raise SystemExit"})
    assert user_code.member(Path("a/numpy.py"), "N", "number") == 3


def test_a_network_file_leaves_nothing_for_a_tournaments_players():
    player = "def play(boards):\n import helper\n return [helper.COLUMN]"
    write({"net/net.py": "import helper", "net/helper.py": "COLUMN = 99", "b/me.py": player, "b/helper.py": "COLUMN=9"})
    user_code.load(Path("net/net.py"))
    (fault,) = dqn_games.tournament(["b/me.py:play", "random"], games=2)["faults"]
    assert fault["reason"] == "made an illegal move, action 9"
