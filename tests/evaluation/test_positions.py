import contextlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dqn_games.evaluation.card import read_positions
from dqn_games.games.connect4.analysis import Solver
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.support.errors import InputError
from tests.support import played

GAME = ConnectFour()


def line(moves, scores):
    return json.dumps({"board": played(GAME, moves).board.ravel().tolist(), "score": max(scores), "move score": scores})


# negamax:2 plays column 1 in all four. It is told that this is best, a slower win, a draw for a win, and lost anyway.
LINES = [line("121212", s) for s in ([9] + [-1] * 6, [2] + [9] * 6, [0] + [1] * 6)] + [line("12121", [-5] + [-1] * 6)]
CLEAN = "\n".join(LINES) + "\n"


def graded(cli, data):
    Path("set").write_bytes(data)
    return cli("dqn-eval", "negamax:2", "--opponent", "random", "--games", 2, "--positions", "set", "--json")


@pytest.mark.parametrize(
    "text", [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), "\n" + CLEAN.replace("\n", " \n\n"), CLEAN.strip()]
)
def test_only_a_worse_outcome_is_an_error_however_the_file_was_saved(cli, text):
    assert json.loads(graded(cli, text.encode()).out)["positions"] == [{"file": "set", "count": 4, "error": 0.25}]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (LINES[0][:-9], "not JSON"),
        ('{"board": [0]}', "42 numbers"),
        (LINES[0].replace("move score", "moves"), "move score"),
        (LINES[0].replace("[0,", "[1,", 1), "floats"),
        (line("1212121", [0] * 7), "already over"),
        (line("4", [-99] + [0] * 6), "full column"),
    ],
)
def test_a_bad_line_is_reported_with_its_number(cli, bad, cause):
    graded(cli, f"{CLEAN}\n{bad}\n".encode()).refused("line 6", cause)


def test_other_encodings_and_empty_files_are_named(cli):
    graded(cli, CLEAN.encode("utf-16")).refused("UTF-8")
    graded(cli, b"\n").refused("no positions")


def test_pons_text_without_the_solver_names_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "bitbully", None)
    graded(cli, b"4435 -2\n").refused('pip install ".[solver]"')
    graded(cli, b"4435 -2\n1111111 3\n").refused("line 2", "column 1 is full")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(
    st.integers(0, 200),
    st.integers(0, 8),
    st.text(max_size=5) | st.sampled_from(["1e999", "null", "[", "-1", "9" * 400]),
)
def test_any_edit_gives_positions_or_a_clear_error(start, length, text):
    Path("set").write_text(CLEAN[:start] + text + CLEAN[start + length :], encoding="utf-8")
    with contextlib.suppress(InputError):
        assert len(read_positions(Path("set"), GAME).state) >= 3


@pytest.mark.slow
def test_the_solver_gives_the_known_scores_and_wins_moving_first(cli):
    assert Solver(GAME).scores(GAME.start(1, np.random.default_rng(0))).tolist() == [[-2, -1, 0, 1, 0, -1, -2]]
    Path("set").write_text("121212 18\n3344 18\n12121 0\n")
    flags = ["--opponent", "negamax:4", "--games", 6, "--opening-moves", 0, "--positions", "set", "--json"]
    card = json.loads(cli("dqn-eval", "solver", *flags).out)
    assert card["matches"][0]["first"] == {"wins": 3, "draws": 0, "losses": 0}
    assert card["positions"][0]["error"] == 0
