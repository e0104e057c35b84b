import json
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dqn_games
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.notation import read_moves
from dqn_games.games.record import Record
from dqn_games.play.review import review
from dqn_games.players.agent import Agent
from tests.small_games import Loot
from tests.support import ROOT, played

STORED = ROOT / "tests" / "stored-games" / "version-1"


@pytest.fixture
def no_solver(monkeypatch):
    monkeypatch.setitem(sys.modules, "bitbully", None)


def reviewed(moves, game=None, agent=None):
    game = game or ConnectFour()
    return review(game, read_moves(game, Record.new(game, 0), moves), agent)


@pytest.mark.parametrize(
    ("moves", "grade", "better"),
    [
        ("121213", "missed the block", 0),
        ("1212127", "missed a win", 0),
        ("1212121", "wins the game", None),
        ("334452", "already lost", None),  # three in the bottom row, open at both ends
    ],
)
def test_the_rules_alone_name_what_happened(no_solver, moves, grade, better):
    verdict = reviewed(moves).verdicts[-1]
    assert (verdict.grade, verdict.better) == (grade, better)


def test_a_disc_under_the_others_winning_cell_is_no_missed_block(no_solver):
    verdict = reviewed("213273714").verdicts[-1]  # the second seat holds the second row of columns 1 to 3
    assert verdict.grade == "allows a win" and verdict.better != 3


def test_a_missed_block_is_named_though_the_game_was_already_lost():
    pytest.importorskip("bitbully")
    graded = reviewed("4142454")
    assert graded.verdicts[5].words == "missed the block: 4 had to be played, though the game was already lost"
    assert [verdict.grade for verdict in graded.verdicts[:2]] == ["sound", "already lost"]  # the centre wins
    assert graded.curve[0] == graded.curve[-1] == 1 and graded.mistakes[-1] == 5


def test_rewards_on_the_way_count_in_the_verdicts_and_the_curve():
    class Ignorant:
        def values(self, state):
            return np.zeros(state.legal.shape)

    game = Loot()
    graded = reviewed("111", game, Agent(game, dqn_games.load_agent("pretrained").config, [Ignorant()], search=50))
    assert [verdict.grade for verdict in graded.verdicts] == ["missed a win", "sound", "already lost"]
    assert graded.curve.tolist() == [0.5, -0.5, -0.5, -0.5]


def test_a_tournaments_random_opening_is_no_players_mistake(no_solver):
    dqn_games.tournament(["random", "negamax:2"], games=10, opening_moves=16, save="games")
    blunders = 0
    for file in Path("games").iterdir():
        moves = dqn_games.analyze("random", load=file)["review"]["moves"]
        assert [(move["grade"], move["better"]) for move in moves[:16]] == [("random opening", None)] * 16
        assert moves[16]["grade"] != "random opening"
        blunders += len(reviewed("".join(move["move"] for move in moves[:16])).mistakes)
    assert blunders, "these openings would have shown no mistake anyway"


def test_a_position_has_each_legal_moves_q_value_proof_and_line(cli):
    answer = json.loads(cli("dqn-analyze", "--agent", "pretrained@200", "--moves", "1111112233", "--json").out)
    assert answer == dqn_games.analyze("pretrained", moves=[1, 1, 1, 1, 1, 1, 2, 2, 3, 3], search=200) | {
        "agent": answer["agent"]
    }
    assert (answer["to_move"], answer["best"], answer["review"]) == (0, "4", None)
    assert [(move["move"], move["action"]) for move in answer["moves"]] == [(str(n + 1), n) for n in range(1, 7)]
    q = dqn_games.load_agent("pretrained").q_values(played(ConnectFour(), "1111112233").board)[0]
    assert [move["q"] for move in answer["moves"]] == pytest.approx(q[1:])
    win = answer["moves"][2]
    assert (win["value"], win["proof"], win["line"]) == (1, {"value": 1, "plies": 1}, ["4"])


def test_a_line_is_in_the_names_that_are_typed_and_can_be_played():
    move = dqn_games.analyze("pretrained", moves="3344", search=300)["moves"][4]
    assert move["proof"] == {"value": 1, "plies": 3}
    assert played(ConnectFour(), "3344" + "".join(move["line"])).rewards.tolist() == [[1, -1]]


@pytest.mark.parametrize("flag", ["--board", "--moves"])
def test_a_2048_board_is_given_as_its_tiles(cli, flag):
    board = "2 4 8 16 / 0 0 0 0 / . . . . / 0,0,0,0"
    answer = json.loads(cli("dqn-analyze", "--game", "2048", flag, board, "--json").out)
    assert answer["best"] == "down" and [move["value"] == move["q"] for move in answer["moves"]] == [True]


def test_a_saved_game_is_reviewed_and_drawn(cli, no_solver):
    out = cli("dqn-analyze", "--load", STORED / "connect4.txt", "-o", "a.png").out
    assert "First won in 7 moves" in out and "Move 6 (Second, column 7): already lost" in out
    with Image.open("a.png") as image:
        assert image.size == (1200, 800)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "one of --moves, --load and --board"),
        (["--moves", "4483"], "move 3, '8'"),
        (["--moves", "4", "-o", "a.doc"], ".png"),
        (["--game", "2048", "--board", "2 2"], "16 whole numbers"),
        (["--game", "2048", "--board", "3 " * 16], "power of two"),
        (["--game", "2048", "--load", STORED / "connect4.txt"], "a game of connect4, not 2048"),
        (["--load", STORED / "pig.txt"], "--game FILE.py:Pig"),
    ],
)
def test_bad_input(cli, flags, words):
    cli("dqn-analyze", "--agent", "random", *flags).refused(words)
    assert not list(Path().iterdir())
