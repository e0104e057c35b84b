import io
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.support import small_flags

AGAINST_NEGAMAX = ["--agent", "negamax:4", "--opponent", "human", "--seed", 0]
CURSOR_UP = "\x1b[1A"


@pytest.fixture
def typed(cli, monkeypatch):
    def play(text, *flags):
        data = text if isinstance(text, bytes) else text.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return cli("dqn-play", "--mode", "use", *flags)

    return play


def test_use_mode_plays_the_latest_trained_run_else_a_shipped_agent_and_says_which(cli):
    result = cli("dqn-play", "--mode", "use", "--games", 2)
    assert "Agent: pretrained:" in result.err and "plays itself" in result.err
    assert result.code == 0 and "Game 2: " in result.out
    cli("dqn-play", "--mode", "train", *small_flags("strong"))
    cli("dqn-play", *small_flags("classic"), "--mode=train")
    cli("dqn-train", *small_flags("tabular-2048"))
    assert "connect4-classic-1 (120 steps; ε 0.05; search 0)" in cli("dqn-play", "--mode", "use").err
    assert "ε 0; search 0" in cli("dqn-play", "--level", "hard").err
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
    first, _, last = (text[: text.index(" 1  2  3")] for text in out.split("\n\n")[1:])
    assert first == last and first.count("X") == 1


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
    assert {("━" in line, "updates/s" in line) for line in lines} == {(False, False), (True, False), (False, True)}


def test_the_review_says_who_graded_it(typed, monkeypatch):
    monkeypatch.setitem(sys.modules, "bitbully", None)
    out = typed("1\n7\n1\n7\n2\n6\n" * 9, "--opponent", "human").out
    assert "Review by the agent pretrained:" in out and "(You, column" in out and "was better" in out


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_board_and_colour_unless_no_color_is_set(no_color):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "NO_COLOR": no_color, "TERM": "xterm"}
    os.write(ours, b"4\nquit\n")
    subprocess.run(["dqn-play", "--agent", "random"], stdin=theirs, stdout=theirs, env=environment, check=True)
    shown = os.read(ours, 100_000)
    assert b"random plays" in shown and (b"\x1b[" in shown) == (not no_color)


@pytest.mark.parametrize(("agent", "name"), [("negamax:2", "game.gif"), ("corner", "a [b].GIF")])
def test_record_needs_no_display(cli, agent, name):
    assert cli("dqn-play", "--agent", agent, "--seed", 0, "--record", name).code == 0
    with Image.open(name) as gif:
        assert gif.n_frames > 20 and gif.size == (720, 480)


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
        ("--mode train --level easy", "--level"),
    ],
)
def test_bad_input(cli, flags, words):
    cli("dqn-play", *flags.split()).refused(words)
    assert not list(Path().iterdir())
