import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games import Game, State
from dqn_games.games.notation import played_names, read_board
from dqn_games.play.saved_game import SavedGame
from dqn_games.runs.games import load_game
from dqn_games.support.errors import InputError
from tests.support import ROOT, played

STORED = ROOT / "tests" / "stored-games"
OTHELLO = f"{ROOT}/examples/othello.py:Othello"
PGN = (STORED / "othello.pgn").read_text()
CELLS = [cell.lower() for cell in re.findall("[A-H][1-8]", PGN)]  # of both games, 60 each
EPISODE = (STORED / "kaggle-episode.json").read_text()
loaded_once = cache(load_game)


def opened(text, game="connect4", number=None):
    Path("game").write_text(text, encoding="utf-8")
    saved = SavedGame.read(Path("game"), number)
    rules = saved.game() or loaded_once(game)
    record, players = saved.opened(rules)
    return played_names(rules, record), record, players


@pytest.mark.parametrize("game", [OTHELLO, pytest.param("openspiel:othello", marks=pytest.mark.slow)])
@pytest.mark.parametrize("text", [PGN, "".join(CELLS[:60]) + "\n" + "".join(CELLS[60:]), re.sub(r"\[.*\n", "", PGN)])
def test_forced_passes_are_put_back_in_each_game_of_a_file(game, text, capsys):
    first, second = opened(text, game), opened(text, game, 2)
    assert capsys.readouterr().err.count("holds 2 games") == 1
    assert [name for name in first[0] + second[0] if name != "pass"] == CELLS
    assert "pass" in first[0] + second[0] and first[1].over and second[1].over
    with pytest.raises(InputError, match="no game 3"):
        opened(text, game, 3)


def test_a_written_pass_and_the_order_of_the_tags_change_nothing():
    names = next(names for n in (1, 2) if "pass" in (names := opened(PGN, OTHELLO, n)[0]))
    for word in ("pass", "--", "PA"):
        moves = " ".join(names).replace("pass", word)
        again, _, players = opened(f'[White "W"] [Black "B"]\n{moves} 40-24', OTHELLO)
        assert (again, players) == (names, ["B", "W"])


@pytest.mark.parametrize(
    "text",
    [
        "1. 4 4 2. 3 5",
        "1.4 1...4 2.3 2... 5 *",
        "1) 4, 4\n2) 3, 5 1-0",
        'Club night\n[Event "a {b"]\n[Result "2-0"]\n\n'
        "1. 4! {a\ncomment} 4 $1 (1... 3 (1... 2) 2. 3) ; so\n2. 3?! 5 2-0",
    ],
)
def test_numbers_tags_and_comments_are_no_moves(text):
    assert opened(text)[0] == dqn_games.analyze("random", text)["played"] == list("4435")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1. 4 4 3. 3 5", "'3.' is out of order; expected 2"),
        ("4.4.3.5", "is out of order; expected 1"),
        ("1. 4 4 2. 3 5-6", "move 5"),
        ("1. 4 pass", "move 2, 'pass'"),
        ('[FEN "x"]\n1. 4', "FEN"),
        ('[Event "x"]', "no moves"),
        (PGN, "nor a transcript of connect4"),
        (EPISODE.replace("connectx", "halite"), "episode of halite"),
        (EPISODE.replace('"action": 3', '"action": 2', 1), "step 1: its board"),
        (EPISODE[:-9], "not valid JSON"),
        ('{"a": 1}', "lacks 'steps'"),
    ],
    ids=lambda value: value[:20],
)
def test_what_could_be_misread_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        opened(text)


HEX, TIC_TAC_TOE = f"{ROOT}/examples/hex.py:Hex", f"{ROOT}/examples/tic_tac_toe.py:TicTacToe"


@pytest.mark.parametrize(
    ("game", "text", "words"),
    [
        (HEX, "1 d4 2 c5", "'1' could be a move or a move number"),
        (HEX, "1 d4 c5\n2 e3 f2", "a move or a move number"),
        (HEX, "1d4 2c5", "a move or a move number"),
        (HEX, "d4 c5 2 e3", "a move or a move number"),
        (TIC_TAC_TOE, "1 b2 2 c3", "a move or a move number"),
        (HEX, "d4 c5\ne3 f2", "could be 2 games, or one game"),
        ("connect4", "4435\n\n3321\n7", "could be 3 games, or one game"),
        ("connect4", "1. 4 4\n1. 3 5", "could be 2 games, or one game"),
        ("connect4", "1. 4 4 1. 3 5", "'1.' is out of order"),
        ("connect4", "4 4\n1. 3 5", "could be moves or a title"),
        ("connect4", "1. 4 4 ; 2. 3 5", "could begin a comment or part two moves"),
        ("2048", "left up", "has chance events"),
    ],
    ids=lambda value: value[-12:],
)
def test_a_text_with_two_readings_is_refused(game, text, words):
    with pytest.raises(InputError, match=words):
        opened(text, game)
    with pytest.raises(InputError, match=words):
        dqn_games.analyze("random", text, game=loaded_once(game))


@pytest.mark.parametrize(
    ("game", "text", "number", "moves"),
    [
        (HEX, "1. d4 2. c5", None, "d4 c5"),
        (HEX, "1 2", None, "a1 b1"),
        (HEX, "d4 c5\ne3 f2", 2, "e3 f2"),
        (HEX, "d4\nc5\ne3", None, "d4 c5 e3"),
        (OTHELLO, "f5 f6\nf7 f4", None, "f5 f6 f7 f4"),  # no game can begin with f7
        ("connect4", "1 1 2 2 3 3", None, "1 1 2 2 3 3"),
        ("connect4", '[Result "1"]\n1. 4 1', None, "4 1"),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_a_text_with_one_reading_is_read(game, text, number, moves):
    assert opened(text, game, number)[0] == moves.split()


def test_names_are_not_given_to_seats_by_the_order_of_their_tags():
    assert opened('[White "W"] [Black "B"] 1. d4', HEX)[2] == ["First", "Second"]


@pytest.mark.parametrize(
    ("game", "board"),
    [
        ("2048", "2 4 0 / 0 8 0 0 0 / 0 0 0 0 / 0 0 0 2"),
        ("2048", "2 4 0\n" * 4 + "0 0 0 2"),
        ("connect4", np.zeros((7, 6), int)),
    ],
)
def test_a_boards_rows_must_have_its_width(game, board):
    with pytest.raises(InputError, match=r"a row of a .* board has"):
        dqn_games.analyze("random", board=board, game=game)


def test_a_kaggle_episode_ends_on_its_own_last_board():
    _, record, players = opened(EPISODE.replace("First", "Ada"))
    assert record.states[-1].board.ravel().tolist() == json.loads(EPISODE)["steps"][-1][0]["observation"]["board"]
    assert (record.winner, players) == (0, ["Ada", "Second"])


def test_an_episode_on_another_board_that_ends_in_a_fault_opens_with_no_agent_named(cli):
    def step(board, *agents):
        return [{"action": action, "status": status, "observation": {"board": board}} for action, status in agents]

    board = [0] * 16 + [1, 0, 0, 0]
    steps = [step([0] * 20, (0, "ACTIVE"), (0, "INACTIVE")), step(board, (1, "INACTIVE"), (0, "ACTIVE"))]
    steps.append(step(board, (0, "DONE"), (None, "TIMEOUT")))
    episode = {"name": "connectx", "configuration": {"rows": 4, "columns": 5, "inarow": 3}, "steps": steps}
    Path("episode.json").write_text(json.dumps(episode))
    result = cli("dqn-analyze", "--load", "episode.json", "--json")
    analysis = json.loads(result.out)
    assert (analysis["played"], len(analysis["moves"])) == (["2"], 5) and "TIMEOUT" in result.err


@pytest.mark.parametrize("between", ["", "/", "\n", " "])
@pytest.mark.parametrize("empty", "0.")
def test_a_boards_cells_may_be_run_together(between, empty):
    game = load_game("connect4")
    text = between.join(["0000000"] * 4 + ["0002000", "0011200"]).replace("0", empty)
    assert np.array_equal(read_board(game, text).board, played(game, "4435").board)


def test_tiles_are_not_taken_apart_to_fill_a_board():
    with pytest.raises(InputError, match="this has 13"):
        read_board(load_game("2048"), "2048" + " 0" * 12)


class Wide(Game):
    """Take a free cell. The second player wins by taking the last one, and four moves are a draw."""

    players, actions, shape, cell_values, steps, labels = 2, 200, (200,), 3, 0, 0

    def start(self, count, rng):
        return self.state_of(np.zeros((count, 200), np.int8))

    def step(self, state, actions, rng):
        self.steps += len(state)
        return self.state_of(np.where(np.eye(200)[actions], 1 + state.to_move[:, None], state.board))

    def state_of(self, boards):
        taken, first = np.count_nonzero(boards, axis=1), -1.0 * (boards[:, -1] == 2)
        done = (first < 0) | (taken > 3)
        return State(boards, taken % 2, (boards == 0) & ~done[:, None], np.stack([first, -first], axis=1), done)

    def legal_move_labels(self, state):
        self.labels += 1
        return {action: str(action + 1) for action in np.flatnonzero(state.legal[0]).tolist()}


def test_an_analysis_takes_work_in_proportion_to_the_legal_moves():
    game = Wide()
    assert len(dqn_games.analyze("random", "", game=game)["moves"]) == 200 and game.labels < 50
    game.steps = 0
    review = dqn_games.analyze("random", "1 200", game=game)["review"]["moves"]
    assert [(move["grade"], move["better"]) for move in review] == [
        ("missed the block", "200"),
        ("wins the game", None),
    ]
    assert game.steps < 30 * 200
