"""Two users' files may have modules of the same name, and each must get its own."""

import pickle
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import dqn_games
from dqn_games.support import user_code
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
def _clean(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("helper", "tools", "deep", "outer")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    "lines",
    [
        "import helper; column = helper.COLUMN",
        "from helper import COLUMN as column",
        "import outer; column = outer.late()",
        "import tools.inner; column = tools.inner.COLUMN",
        "from tools import relative; column = relative.COLUMN",
        "column = __import__('helper').COLUMN",
        "column = importlib.import_module('helper').COLUMN",
        "column = importlib.import_module('tools.inner').COLUMN",
        "column = pickle.loads(b'chelper\\nCOLUMN\\n.')",
        "column = pickle._loads(b'chelper\\nCOLUMN\\n.')",
        "sys.path.append(os.path.dirname(__file__) + '/lib'); import deep; column = deep.COLUMN",
        "column = int(open('w.txt').read())",
    ],
)
def test_each_player_gets_its_own_module_however_late_it_asks(lines):
    for folder, column in (("a", 1), ("b", 5)):
        value = f"COLUMN = {column}"
        write(
            {
                f"{folder}/me.py": f"import importlib, os, pickle, sys\ndef play(boards):\n {lines}\n return [column]",
                f"{folder}/helper.py": HELPER + value,
                f"{folder}/outer.py": "def late():\n import helper\n return helper.COLUMN",
                f"{folder}/tools/inner.py": value,
                f"{folder}/tools/relative.py": "from .inner import *",
                f"{folder}/lib/deep.py": value,
                f"{folder}/w.txt": str(column),
            }
        )
    a, b = dqn_games.load_agent("a/me.py:play"), dqn_games.load_agent("b/me.py:play")
    assert [player.act(EMPTY)[0] for player in (a, b, a, b)] == [1, 5, 1, 5]
    assert not list(Path().rglob("__pycache__"))


def test_a_missing_module_is_not_taken_from_another_user():
    write({"a/me.py": "import helper", "a/helper.py": "", "b/me.py": "import helper"})
    user_code.run_file(Path("a/me.py"))
    with pytest.raises(ValueError, match="line 1: ModuleNotFoundError: No module named 'helper'"):
        user_code.run_file(Path("b/me.py"))


def test_the_callers_own_module_is_neither_used_nor_replaced():
    mine = sys.modules["helper"] = ModuleType("helper")
    mine.__file__, mine.COLUMN = "helper.py", 0
    write({"a/me.py": "from helper import COLUMN", "a/helper.py": "COLUMN = 3"})
    assert user_code.member(Path("a/me.py"), "COLUMN", "number") == 3 and sys.modules["helper"] is mine


def test_the_caller_can_still_import_its_own_module_afterwards():
    write({"a/me.py": "import helper", "a/helper.py": HELPER + "COLUMN = 3", "helper.py": "COLUMN = 0"})
    sys.path.insert(0, str(Path.cwd()))
    user_code.run_file(Path("a/me.py"))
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
    user_code.run_file(Path("net/net.py"))
    (fault,) = dqn_games.tournament(["b/me.py:play", "random"], games=2)["faults"]
    assert fault["reason"] == "made an illegal move, action 9"
