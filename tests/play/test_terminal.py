import io
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from PIL import Image, ImageSequence

from dqn_games import analyze, load_agent
from dqn_games.players.agent import for_play
from dqn_games.support import progress
from dqn_games.training.observers import ProgressReport
from tests.support import ROOT, small_flags

AGAINST_NEGAMAX = ["--agent", "negamax:4", "--opponent", "human", "--seed", 0]
CURSOR_UP = "\x1b[1A"
OTHELLO, PIG = ROOT / "examples/othello.py:Othello", ROOT / "examples/pig.py:Pig"
SMALL = ROOT / "tests/small_games.py"


def test_use_mode_plays_the_latest_trained_run_else_a_shipped_agent_and_says_which(cli):
    result = cli("dqn-play", "--mode", "use", "--games", 2)
    assert "Agent: pretrained:" in result.err and "plays itself" in result.err
    assert result.code == 0 and "Game 2: " in result.out
    cli("dqn-play", "--mode", "train", *small_flags("tabular"))
    cli("dqn-play", *small_flags("classic"), "--mode=train")
    cli("dqn-train", *small_flags("tabular-2048"))
    assert "connect4-classic-1 (120 steps; ε 0.05; search 0)" in cli("dqn-play", "--mode", "use").err
    assert "ε 0; search 0" in cli("dqn-play", "--level", "hard").err
    for agent, count in (("pretrained", 10_000), ("pretrained:pixels", 600)):
        assert for_play(load_agent(agent), "max").search == count
    for agent, count in (("strong-2048", 400_000), ("classic-2048", 30_000)):
        assert for_play(load_agent(ROOT / "tests/stored/format-1" / agent), "max").search == count
    assert "2048-tabular-1" in cli("dqn-play", "--game", "2048").err


def test_a_whole_game_ends_with_its_result(typed):
    result = typed("1\n2\n3\n4\n5\n6\n7\n" * 30, *AGAINST_NEGAMAX, "--display", "none")
    assert result.code == 0 and "Game 1: negamax:4 won" in result.out and "playing second" in result.out


@pytest.mark.parametrize(
    "noisy", ["\ufeff4\r\n\r\n 4 \r\n", "9\nx\n4\n0\n²\n4\n", b"\xff\n4\n4", "undo\n4\n4\nquit\n1\n"]
)
def test_a_mistyped_move_asks_again_and_the_end_of_input_is_clean(typed, noisy):
    result = typed(noisy, *AGAINST_NEGAMAX)
    assert (result.code, result.out) == (0, typed("4\n4\n", *AGAINST_NEGAMAX).out)
    assert result.out.endswith("Game left unfinished.\n")


def test_hint_values_and_undo(typed):
    out = typed("hint\n1\nundo\n", "--opponent", "human", "--level", "easy", "--seat", "second", "--seed", 1).out
    assert "Hint: " in out and "Q  1: " in out
    first, hinted, _, last = (text[: text.index(" 1  2  3")] for text in out.split("\n\n")[1:])
    column = int(out.partition("Hint: ")[2][0])
    assert " 7 \n" + "   " * (column - 1) + " ! \n" in out
    assert first == hinted == last and first.count("X") == 1


def test_a_person_plays_2048(typed):
    out = typed("w\na\ns\nd\n" * 2000, "--agent", "corner", "--opponent", "human", "--seed", 0).out
    assert "Game 1: You scored" in out


def test_the_arrow_keys_slide_as_the_letters_do(typed):
    flags = ["--agent", "corner", "--opponent", "human", "--seed", 0]
    assert typed("\x1b[A\n\x1b[D\n\x1b[B\n\x1b[C\n", *flags) == typed("w\na\ns\nd\n", *flags)


def test_a_watched_game_is_redrawn_in_place_on_a_terminal(cli, monkeypatch):
    flags = ["--agent", "corner", "--display", "terminal", "--seed", 0]
    piped = cli("dqn-play", *flags).out
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr("time.sleep", lambda _: None)
    shown = cli("dqn-play", *flags).out
    assert shown.count("\n") - shown.count(CURSOR_UP) < 12 < 100 < piped.count("\n")
    assert shown.endswith(piped.splitlines(keepends=True)[-1])


def test_the_progress_bar_has_a_line_to_itself(cli, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    lines = cli("dqn-train", *small_flags("tabular")).err.splitlines()
    bars = [bool(re.search("[━-]{20}", line)) for line in lines]  # an old Windows console gets hyphens
    assert {(bar, "updates/s" in line) for bar, line in zip(bars, lines, strict=True)} == {
        (False, False),
        (True, False),
        (False, True),
    }


def test_the_review_says_who_graded_it(typed, monkeypatch):
    monkeypatch.setitem(sys.modules, "bitbully", None)
    out = typed("1\n7\n1\n7\n2\n6\n" * 9, "--opponent", "human").out
    assert "Review by the agent pretrained:" in out and "(You, column" in out and "which can be wrong" in out


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pty")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_board_and_colour_unless_no_color_is_set(no_color):
    ours, theirs = os.openpty()
    environment = {**os.environ, "NO_COLOR": no_color, "TERM": "xterm"}
    os.write(ours, b"4\nquit\n")
    subprocess.run(["dqn-play", "--agent", "random"], stdin=theirs, stdout=theirs, env=environment, check=True)
    shown = os.read(ours, 100_000)
    assert b"random plays" in shown and (b"\x1b[" in shown) == (not no_color)


def test_othello_is_played_by_name_with_its_legal_moves_marked(typed):
    result = typed("a1\n F5 \n", "--game", OTHELLO, "--agent", "human")
    assert "a1 cannot be played now." in result.err
    start, after = (board.splitlines() for board in result.out.split("\n\n"))
    assert start[-3].split() == list("abcdefgh") and start[-1] == "Legal: d3, c4, f5, e6"
    assert after[3:6] == ["4  .  .  .  O  X  *  .  . ", "5  .  .  .  X [X][X] .  . ", "6  .  .  .  *  .  *  .  . "]


def test_undo_takes_back_one_of_two_turns_running_and_a_drawing_is_the_games_own(typed):
    out = typed("roll\nhold\nundo\n", "--game", PIG, "--agent", "hold:8", "--opponent", "human", "--seed", 1).out
    boards = [line for line in out.splitlines() if line.startswith("Banked")]
    assert len(boards) == 4 and boards[3] == boards[1] not in (boards[0], boards[2])


SECOND_OPENS = """
class Nim:
    moves = ["one", "two"]

    def __init__(self):
        self.board, self.player = [1] * 4, 2

    def legal_moves(self):
        return self.moves[: sum(self.board)]

    def play(self, move):
        for _ in range(1 + self.moves.index(move)):
            self.board[self.board.index(1)] = 0
        self.player = 3 - self.player

    def winner(self):
        return 0 if any(self.board) else 3 - self.player
"""


def test_the_first_seat_is_whoever_opens(typed):
    Path("nim.py").write_text(SECOND_OPENS)
    flags = ["--game", "nim.py:Nim", "--agent", "mcts:50", "--opponent", "human"]
    assert "mcts:50 won in 3 moves, playing first" in typed("two\n", *flags, "--seat", "second").out
    assert "plays" not in typed("", *flags, "--save", "game").out
    assert "plays" not in typed("", *flags, "--load", "game").out
    out = typed("one\none\ntwo\n", "--game", "nim.py:Nim", "--agent", "human").out
    assert "First won in 3 moves, playing first" in out
    review = analyze("random", "one one two", game="nim.py:Nim")["review"]
    assert [move["seat"] for move in review["moves"]] == [0, 1, 0]


@pytest.mark.parametrize(("speed", "frames"), [(4, False), (60, False), (30, True), (120, True)])
def test_a_recording_lasts_as_long_as_the_game_at_its_own_speed(cli, speed, frames):
    base = "Side" if frames else "Numbers"
    Path("paced.py").write_text(
        f"from tests.environments.video_games import {base}\n"
        f"class Paced({base}):\n    metadata = {{'render_modes': ['rgb_array'], 'render_fps': {speed}}}\n"
    )
    out = cli("dqn-play", "--game", "gym:paced.py:Paced", "--agent", "random", "--seed", 0, "--record", "a.gif").out
    moves = int(re.search(r"in (\d+) moves", out)[1])
    with Image.open("a.gif") as gif:
        durations = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert sum(durations[:-1]) == pytest.approx(1000 * moves / speed, abs=15) and min(durations) >= 20


@pytest.mark.parametrize(("score", "text"), [(0.6, "0.6"), (0.004, "0.004"), (-12.34, "-12.3"), (45678.9, "45,679")])
def test_the_progress_line_shows_a_scores_digits(capsys, score, text):
    play = Mock(step=1, updates=1, learners=[])
    run, logger = Mock(play=play, config=Mock(steps=10)), Mock(latest={"score": score, "eval_score": score})
    ProgressReport(run, logger).after_round(play, last=True)
    assert f"score {text}  eval {text}\n" in capsys.readouterr().err


def test_rewards_on_the_way_decide_the_result(typed):
    out = typed("2\n1\n1\n", "--game", f"{SMALL}:Loot", "--agent", "human").out
    assert "Score: +0.75 to the first seat" in out and "First won in 3 moves" in out  # though its last move costs


@pytest.mark.parametrize(
    ("game", "words"), [("Corridor", "random scored 0 in 2 moves, cut short"), ("Loot", "A draw after 2 moves, cut")]
)
def test_play_and_its_recording_stop_at_the_move_limit(cli, game, words):
    Path("cut.py").write_text(f"from tests.small_games import {game}\nclass Cut({game}):\n    move_limit = 2\n")
    assert words in cli("dqn-play", "--game", "cut.py:Cut", "--agent", "random", "--record", "cut.gif").out
    with Image.open("cut.gif") as gif:
        assert gif.n_frames <= 3


def test_each_game_begins_with_the_moves_given_and_prints_all_of_its_own(cli):
    lines = cli("dqn-play", "--agent", "random", "--moves", "4 4 3 5", "--games", 2, "--seed", 0).out.splitlines()
    first, second = (line.removeprefix("Moves: ") for line in lines if line.startswith("Moves: "))
    assert first != second and first[:4] == second[:4] == "4435"
    assert cli("dqn-play", "--agent", "random", "--moves", first).out.splitlines() == lines[:2]


def test_a_search_named_with_the_agent_is_kept_and_shows_its_progress(typed, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress.Meter, "period", 0)
    err = typed("4\n", "--agent", "pretrained@9", "--opponent", "human").err
    assert "search 9" in err and "is thinking: 77%" in err


@pytest.mark.parametrize(("error", "code"), [(KeyboardInterrupt, 130), (OSError, 0), (None, 0)])
def test_ctrl_c_and_a_closed_stdin_end_quietly_and_keep_the_game(cli, monkeypatch, error, code):
    monkeypatch.setattr(sys, "stdin", error and Mock(isatty=lambda: False, readline=Mock(side_effect=error)))
    result = cli("dqn-play", *AGAINST_NEGAMAX, "--moves", "44", "--save", "game")
    assert result.code == code and "Error" not in result.err and Path("game").read_text().endswith("4, 4\n")


@pytest.mark.parametrize(("game", "name"), [("connect4", "game.gif"), ("gym:CartPole-v1", "a [b].GIF")])
def test_record_needs_no_display(cli, monkeypatch, game, name):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")  # no display, but Gymnasium needs some driver to draw with
    assert cli("dqn-play", "--game", game, "--agent", "random", "--seed", 0, "--record", name).code == 0
    with Image.open(name) as gif:
        assert gif.n_frames > 7 and gif.size == (720, 480)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--record game.mp4", ".gif"),
        ("--record absent/game.gif", "no folder"),
        ("--epsilon nan", "0 to 1"),
        ("--search 1e9", "100,000"),
        ("--display window", "needs a display"),
        ("--agent corner --opponent greedy", "one player"),
        ("--agent random --opponent corner", "corner plays 2048"),
        ("--agent random --level easy", "baseline"),
        ("--agent pretraind", "did you mean 'pretrained'"),
        ("--agent negamax:99", "1 to 12"),
        ("--agent human --level easy", "no agent plays"),
        ("--agent random --moves 4444444 --save game", "move 7, '4', cannot be played"),
        ("--moves 44 --load game", "not both"),
        ("--load absent", "cannot read absent"),
        ("--save absent/game", "no folder"),
        ("--save a.gif --record a.gif", "both name"),
        ("--mode train --level easy", "--level"),
    ],
)
def test_bad_input(cli, flags, words):
    cli("dqn-play", *flags.split()).refused(words)
    assert not list(Path().iterdir())


def test_a_saved_game_goes_on_in_the_same_seat(typed):
    first = typed("4\n", *AGAINST_NEGAMAX, "--seat", "second", "--save", "my game").out
    again = typed("", *AGAINST_NEGAMAX, "--load", "my game", "--save", "copy.x").out
    assert again.startswith("\n" + first.split("\n\n")[-1].partition("Game")[0]) and "O: You" in again
    assert "left as it was" in typed("", *AGAINST_NEGAMAX, "--save", "copy.x").err
    assert Path("copy.x").read_bytes() == Path("my game").read_bytes()


def test_a_loaded_game_keeps_the_persons_seat_through_a_pipe(cli, monkeypatch):
    Path("game").write_text("dqn-games record 1\ngame: connect4\nfirst: random\nsecond: You\nmoves: 4")
    monkeypatch.setattr(sys, "stdin", io.StringIO("7\n"))
    assert cli("dqn-play", "--agent", "random", "--load", "game", "--save", "game").code == 0
    assert re.search(r"second: You\nmoves:\n4, 7, \d\n", Path("game").read_text())
