import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.players.names import imports_code, open_player
from dqn_games.support.files import PRETRAINED
from tests.support import played, random_states

GAME = ConnectFour()
PLAYERS = """\
import sys

def leftmost(boards):
    return (boards[:, 0] == 0).argmax(axis=1)

class Scribbler:
    def act(self, boards):
        moves = leftmost(boards).tolist()
        boards[:] = 1
        return moves

def raises(boards):
    raise Exception("oh")

def exits(boards):
    sys.exit(3)

def scalar(boards):
    return 3

def stubborn(boards):
    return [0] * len(boards)

def negative(boards):
    return [-1] * len(boards)

def halves(boards):
    return [0.5] * len(boards)

class Idle:
    pass
"""


@pytest.fixture(autouse=True)
def _players(tmp_path):
    (tmp_path / "me.py").write_text(PLAYERS)


def card(cli, agent, *flags):
    return json.loads(cli("dqn-eval", agent, "--games", 6, "--opponent", "random", "--json", *flags).out)


def test_a_function_and_a_class_that_spoils_its_boards_play_the_same_games(cli):
    assert card(cli, "me.py:leftmost")["matches"] == card(cli, "me.py:Scribbler")["matches"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("me.py:raises", ["me.py, line 13", "Exception: oh"]),
        ("me.py:exits", ["exited", "me.py, line 16"]),
        ("me.py:scalar", ["me.py:scalar returned 3"]),
        ("me.py:stubborn", ["illegal move: action 0"]),
        ("me.py:negative", ["illegal move: action -1"]),
        ("me.py:halves", ["whole number"]),
        ("me.py:Idle", ["act(boards)"]),
        ("me.py:leftmots", ["did you mean 'leftmost'"]),
        ("me.py", ["me.py:Name"]),
        ("you.py:leftmost", ["no file you.py"]),
        ("me.py:leftmost@5", ["search needs a trained agent"]),
        ("random@5", ["search needs a trained agent"]),
        ("pretrained@1000000", ["from 0 to 100,000"]),
        ("nowhere+me.py:leftmost", ["unknown agent or run folder 'nowhere'"]),
        ("pretrained+me.py:leftmost", ["not trained with a network of your own"]),
    ],
)
def test_a_fault_is_one_line(cli, name, words):
    cli("dqn-eval", name, "--games", 20, "--opponent", "random").refused(*words)


def test_a_player_finds_its_files_wherever_it_is_used(cli):
    Path("ada").mkdir()
    Path("ada/w.txt").write_text("5")
    Path("w.txt").write_text("99")
    Path("ada/me.py").write_text(
        "import numpy\nFIRST = int(numpy.loadtxt('w.txt'))\n"
        "def play(boards):\n    return [max(range(7), key=lambda c: (b[0, c] == 0, c == FIRST)) for b in boards]"
    )
    assert dqn_games.load_agent("ada/me.py").act(np.zeros((1, 6, 7), int)).tolist() == [5]
    Path("w.txt").unlink()
    assert card(cli, "ada/me.py")["matches"][0]["games"] == 6


def test_what_a_player_prints_is_shown_and_its_crash_is_one_line(capfd):
    Path("me.py").write_text("import os\ndef play(boards):\n    print('thinking', flush=True)\n    os._exit(7)")
    with pytest.raises(ValueError, match="play ended its process, with code 7"):
        dqn_games.load_agent("me.py:play").act(np.zeros((1, 6, 7), int))
    assert tuple(text.strip() for text in capfd.readouterr()) == ("", "thinking")


def test_a_player_of_2048_sees_tiles():
    seen = []
    board = [[[2, 0, 0, 0], [0, 0, 0, 0], [0, 64, 0, 0], [0, 0, 0, 0]]]
    agent = dqn_games.load_agent(lambda boards: seen.append(boards.tolist()) or [1], "2048")
    assert agent.act(board).tolist() == [1] and seen == [board]


def test_baselines_and_players_have_act():
    boards = played(GAME, "121212").board
    assert dqn_games.load_agent("negamax:2").act(boards).tolist() == [0]
    assert dqn_games.load_agent("me.py:leftmost", GAME).act(boards).tolist() == [0]
    assert dqn_games.load_agent("random").act(boards[:0]).shape == (0,)
    assert dqn_games.load_agent("greedy").game.name == "2048"
    with pytest.raises(ValueError, match="finished"):
        dqn_games.load_agent("random").act(played(GAME, "1212121").board)
    with pytest.raises(ValueError, match="no Q-values"):
        dqn_games.load_agent("random").q_values(boards)
    with pytest.raises(ValueError, match="Needy, made with no arguments"):
        dqn_games.load_agent(type("Needy", (), {"act": None, "__init__": lambda self, depth: None}))
    with pytest.raises(ValueError, match="a player is a function"):
        dqn_games.load_agent(7)


def test_a_loaded_baseline_follows_its_opponent_to_another_board():
    small = ConnectFour(4, 4)
    state = random_states(small, 9)
    opponent = open_player(dqn_games.load_agent("negamax:2"), small)
    assert state.legal[np.arange(9), opponent.choose(state, np.random.default_rng(0))].all()


def test_at_n_is_search(cli):
    searched = card(cli, "pretrained:strong", "--search", 8)
    assert card(cli, "pretrained:strong@8") == {**searched, "agent": "pretrained:strong@8"}
    cli("dqn-eval", "pretrained@8", "--search", 9).refused("already says how far it searches")


@pytest.mark.parametrize("name", ["run@8", "~nouser", "a+b", "random", "run.py"])
def test_a_folder_of_the_very_name_wins(name):
    shutil.copytree(PRETRAINED / "connect4-strong", name)
    assert open_player(Path(name)).search == 0
    assert open_player(f"./{name}@3").search == 3


def test_a_plus_in_a_players_path_is_no_network():
    Path("c++").mkdir()
    shutil.copy("me.py", "c++")
    assert open_player("c++/me.py:leftmost").name == "c++/me.py:leftmost"


def test_every_name_that_runs_a_file_is_known_to():
    assert all(map(imports_code, ["me.py:a", " ME.PY:a@4 ", "run:best+net.py:f", "run+net.py:f@600"]))
    assert not any(map(imports_code, ["negamax:4", "run:best@4", "pretrained:long"]))
