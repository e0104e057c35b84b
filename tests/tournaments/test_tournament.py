import contextlib
import csv
import importlib
import json
import sys
import threading
import time
from pathlib import Path

import cloudpickle
import numpy as np
import psutil
import pytest
from PIL import Image

from dqn_games import load_agent, tournament
from dqn_games.runs.games import load_game
from dqn_games.tournaments import referee
from dqn_games.tournaments.round_robin import hold_tournament
from dqn_games.tournaments.standings import Standings
from tests.support import ROOT, small_flags

# Each of these plays as `leftmost` does, but for the second board that it is shown after its warm-up.
FAULTY = """\
import os, re, sys
print("loading")
calls = 0

def once(fault):
    def act(boards):
        global calls
        calls += 1
        print("thinking", flush=True)
        os.write(1, b"aloud")
        if calls == 3 and not os.path.exists("failed"):
            open("failed", "w").close()
            return fault(boards)
        return (boards[:, 0] == 0).argmax(axis=1)
    return act

crashes = once(lambda boards: os._exit(7))
hangs_in_c = once(lambda boards: re.match("(a+)+b", "a" * 99))
reads = once(lambda boards: input())
"""


@pytest.fixture(autouse=True, scope="module")
def _as_in_a_notebook():
    """This file's functions are copied to a player's process, which then need not import the tests."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])


def leftmost(boards):
    return (boards[:, 0] == 0).argmax(axis=1)


def once(fault):
    calls = []

    def act(boards):
        calls.append(None)
        if len(calls) == 3 and not Path("failed").exists():
            Path("failed").touch()
            return fault(boards)
        return (boards[:, 0] == 0).argmax(axis=1)

    return act


def spin(boards):
    while True:
        pass


def line(standings, agent):
    return next(line for line in standings["ranking"] if line["agent"] == agent)


def test_the_command_ranks_by_strength_and_its_figures_agree(cli):
    agents = ["random", "pretrained:strong", "Pretrained:Classic"]
    result = json.loads(cli("dqn-tournament", *agents, "--games", 20, "--json", "-o", "table.png").out)
    assert [line["agent"] for line in result["ranking"]] == [agents[1], agents[2], agents[0]]
    assert result == hold_tournament(agents[::-1], games=20) != hold_tournament(agents, games=20, seed=1)
    assert all(m["distinct"] == m["wins"] + m["draws"] + m["losses"] == 20 for m in result["matches"])
    assert all(line["games"] == 40 and line["interval"][0] < line["elo"] for line in result["ranking"])
    assert sum(line["score"] for line in result["ranking"]) == pytest.approx(1.5)
    assert Image.open("table.png").width > 500


def test_each_opening_differs_and_is_played_from_both_seats():
    (match,) = hold_tournament({"a": leftmost, "b": leftmost}, games=120)["matches"]
    assert (match["score"], match["distinct"]) == (0.5, 120) and match["wins"] > 0


def test_one_opening_is_no_more_evidence_for_being_replayed():
    few, many = (hold_tournament({"a": leftmost, "b": leftmost}, games=n, opening_moves=0) for n in (1, 20))
    assert few["games"] == many["matches"][0]["distinct"] == 2
    assert few["ranking"][0]["interval"] == many["ranking"][0]["interval"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda boards: 1 / 0, "ZeroDivisionError"),
        (lambda boards: sys.exit(), "exited"),
        (lambda boards: [7], "illegal move"),
        (lambda boards: [-1], "illegal move"),
        (lambda boards: None, "returned None"),
        (lambda boards: boards.fill(1) or [3], "changed the boards"),
        (spin, "more than 0.5 s"),
    ],
)
def test_a_functions_fault_forfeits_that_game_alone(fault, reason):
    result = hold_tournament({"bad": once(fault), "good": leftmost}, games=6, move_time=0.5)
    assert (line(result, "bad")["forfeits"], line(result, "good")["forfeits"]) == (1, 0)
    assert [(f["agent"], f["games"]) for f in result["faults"]] == [("bad", 1)]
    assert reason in result["faults"][0]["reason"]


@pytest.mark.parametrize(("name", "reason"), [("crashes", "code 7"), ("hangs_in_c", "than 1 s"), ("reads", "EOFError")])
def test_a_files_fault_forfeits_that_game_alone(cli, name, reason):
    Path("my players.py").write_text(FAULTY)
    Path("random.py").write_text("raise SystemExit")  # which must not hide Python's own
    before = psutil.Process().children()
    out = cli("dqn-tournament", f"my players.py:{name}", "random", "--games", 4, "--move-time", "1s", "--json").out
    (fault,) = json.loads(out)["faults"]
    assert fault["games"] == 1 and reason in fault["reason"]
    assert psutil.Process().children() == before


def test_nobody_elses_match_changes():
    others = ["random", "pretrained:strong", "mcts:2"]
    alone = hold_tournament(others, games=4)
    joined = hold_tournament([once(lambda boards: 1 / 0), *others, "nowhere", "corner", "no.py:x"], games=4)
    assert [match for match in joined["matches"] if "act" not in match["agents"]] == alone["matches"]
    assert [entry["agent"] for entry in joined["left_out"]] == ["nowhere", "corner", "no.py:x"]


@pytest.mark.parametrize("kind", ["file", "object"])
def test_a_player_with_its_own_generator_meets_each_opponent_afresh(kind):
    code = (
        "import random\nclass Mine:\n    def __init__(self): self.rng = random.Random(1)\n"
        "    def act(self, boards): return [self.rng.choice((b[0] == 0).nonzero()[0]) for b in boards]"
    )
    Path("me.py").write_text(code)
    exec(code, notebook := {"__name__": "__main__"})
    mine = "me.py" if kind == "file" else notebook["Mine"]()
    hold_tournament({"me": mine, "z": "random"}, games=4, save=Path("alone"))
    hold_tournament({"a": "random", "me": mine, "z": "random"}, games=4, save=Path("joined"))
    alone, joined = ([file.read_text() for file in sorted(Path(one).glob("me-vs-z*"))] for one in ("alone", "joined"))
    assert alone == joined and len(alone) == 4


def test_a_function_plays_with_the_values_that_its_module_has_now(monkeypatch):
    Path("tuned.py").write_text("COLUMN = 0\ndef play(boards): return [COLUMN]")
    monkeypatch.syspath_prepend(Path.cwd())
    tuned = importlib.import_module("tuned")
    tuned.COLUMN = 9
    (fault,) = hold_tournament([tuned.play, "random"], games=2)["faults"]
    assert fault["reason"] == "made an illegal move, action 9"


def test_a_player_that_cannot_be_copied_is_left_out_with_the_cause():
    lock = threading.Lock()
    (entry,) = hold_tournament({"a": "random", "b": "random", "c": lambda boards: lock}, games=2)["left_out"]
    assert "lock" in entry["reason"] and "put it in a file" in entry["reason"]


def test_compiling_is_not_timed():
    slept = []

    def compiles(boards):
        slept.append(time.sleep(0 if slept else 0.7))
        return leftmost(boards)

    assert not hold_tournament([compiles, "random"], games=2, move_time=0.5)["faults"]


def stuck(boards):
    with Path("calls").open("a") as calls:
        calls.write(".")
    time.sleep(60)


def test_a_player_that_always_hangs_is_not_waited_for_in_every_game_or_match(monkeypatch):
    monkeypatch.setattr(referee, "COMPILE_SECONDS", 0.01)
    monkeypatch.setattr(referee, "PATIENCE", 2)
    result = hold_tournament({"stuck": stuck, **dict.fromkeys("abc", "random")}, games=20, move_time=0.2)
    assert line(result, "stuck")["forfeits"] == 60
    assert len(Path("calls").read_text()) <= 3  # the warm-up, and two moves


def test_an_agent_for_another_board_is_the_one_left_out(cli):
    cli("dqn-train", *small_flags("tabular", "steps=64"), "--run", "small")
    result = hold_tournament(["small", "pretrained:strong", load_agent("pretrained:strong@2")], games=2)
    assert [entry["agent"] for entry in result["left_out"]] == ["small"]


def test_a_field_trained_on_a_game_of_ones_own_plays_no_other_game(cli):
    cli("dqn-train", "--game", f"{ROOT}/examples/tic_tac_toe.py:TicTacToe", "--steps", 64, "--run", "own")
    cli("dqn-tournament", "own", "random", "negamax:1").refused("--game FILE.py:TicTacToe")
    result = hold_tournament(["own", "pretrained:strong", "random"], games=2)
    assert [entry["agent"] for entry in result["left_out"]] == ["own"]


def test_one_player_games_are_ranked_on_shared_seeds():
    result = hold_tournament({"a": "corner", "b": "corner", "c": "random", "d": lambda boards: [9]}, games=12)
    assert result["game"] == "2048" and [line["agent"] for line in result["ranking"]] == [*"abcd"]
    assert result["matches"][0]["draws"] == 12
    assert (line(result, "d")["score"], line(result, "d")["forfeits"]) == (0, 12)


def test_a_game_whose_boards_are_states():
    def changes(state):
        state.extra[:] += 1
        return [0]

    pig = load_game(f"{ROOT / 'examples' / 'pig.py'}:Pig")
    result = hold_tournament({"fair": lambda state: state.legal.argmax(axis=1), "changes": changes}, pig, games=2)
    assert [(fault["agent"], fault["games"]) for fault in result["faults"]] == [("changes", 2)]


def test_a_plain_class_from_a_notebook_is_played_by_files_and_functions():
    class Row:
        moves = (0, 1, 2)

        def __init__(self):
            self.board, self.player = [[0, 0, 0]], 1

        def legal_moves(self):
            return [n for n in range(3) if not self.board[0][n]]

        def play(self, move):
            self.board[0][move], self.player = self.player, 3 - self.player

        def winner(self):
            return self.board[0][1]

    Path("me.py").write_text("def play(games): return [game.legal_moves()[0] for game in games]")
    players = {"file": "me.py", "function": lambda games: [game.legal_moves()[0] for game in games]}
    result = tournament(players, Row, games=2)
    assert (result["matches"][0]["score"], result["faults"]) == (0.5, [])


@pytest.mark.slow
def test_equal_results_share_a_rank_and_the_picture_explains_forfeits():
    agents = {"a": leftmost, "b": leftmost, "c": lambda boards: [7]}
    standings = Standings(hold_tournament(agents, games=2))
    standings.save("table.csv")
    with Path("table.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["rank"] for row in csv.DictReader(file)] == ["1", "1", "3"]
    assert "tied, and in the order of their names: 1 to 2." in str(standings)
    texts = [text.get_text() for text in standings.figure().axes[-1].texts]
    assert texts == ["c", "Forfeited 4 games: it made an illegal move, action 7"]


def test_names_stay_text():
    names = ["=1+1", '<b>"$x^$",[red]\x1b[2J\n', "Zoë 李"]
    standings = Standings(hold_tournament(dict.fromkeys(names, "random"), games=2))
    standings.save("table.csv")
    standings.save("table.svg")
    with Path("table.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["agent"] for row in rows} == {"'=1+1", '<b>"$x^$",[red]\\x1b[2J\\n', "Zoë 李"}
    assert np.sum([float(row["v Zoë 李"] or 0) for row in rows]) == pytest.approx(
        2 - 2 * line(standings, names[2])["score"]
    )
    assert "<b>" not in standings._repr_html_()
    assert "[red]\\x1b" in str(standings)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["random"], "from 2 to 200"),
        (["random", "random"], "2 agents are named random"),
        (["random", "nowhere"], "nowhere: unknown agent"),
        (["random", "mcts:2", "-o", "table.txt"], ".csv"),
        (["random", "mcts:2", "--move-time", "0s"], "not a time"),
    ],
)
def test_bad_input_is_one_line(cli, flags, words):
    cli("dqn-tournament", *flags).refused(words)


@pytest.mark.parametrize("options", ["", "start_new_session=True"])
def test_what_a_crashed_player_started_is_ended(options):
    Path("me.py").write_text(
        "import os, subprocess, sys\n"
        "def play(boards):\n"
        "    if not os.path.exists('pid'):\n"
        f"        child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'], {options})\n"
        "        print(child.pid, file=open('pid', 'w'), flush=True)\n"
        "        os._exit(1)\n"
        "    return (boards[:, 0] == 0).argmax(axis=1)\n"
    )
    hold_tournament(["me.py:play", "random"], games=2)
    deadline = time.monotonic() + 10
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(int(Path("pid").read_text())).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)
