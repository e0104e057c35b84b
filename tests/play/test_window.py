"""The real window, under Xvfb, with real mouse and key events."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageGrab

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.play import paint

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("xdotool"), reason="needs Xvfb and xdotool")]
GAME = ConnectFour()


@pytest.fixture
def display(monkeypatch):
    # By default a server resets whenever its last client leaves, and meanwhile turns the next one away.
    command = ["Xvfb", "-noreset", "-displayfd", "1", "-screen", "0", "1280x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        monkeypatch.setenv("SDL_VIDEO_WINDOW_POS", "0,0")
        yield
        server.terminate()


def xdotool(*args):
    return subprocess.run(["xdotool", *map(str, args)], capture_output=True, text=True).stdout.strip()


def until(condition):
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


class Desk:
    """Plays as a person does: by looking at the screen."""

    def __init__(self, *flags):
        self.process = subprocess.Popen(["dqn-play", "--mode", "use", *flags], stdout=subprocess.PIPE, text=True)
        try:
            self.window = until(lambda: xdotool("search", "--onlyvisible", "--class", "dqn-play"))
            self.measure((960, 640))
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def measure(self, size):
        """Finds the board, once the window has been drawn at this size."""

        def frame():
            image = np.asarray(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]))
            rows, columns = np.nonzero((image[:, : int(0.68 * size[0])] == paint.BOARD).all(axis=2))
            whole = len(rows) and abs((np.ptp(columns) + 1) / 7.16 - (np.ptp(rows) + 1) / 6.16) < 1
            return whole and tuple(image[size[1] - 2, size[0] - 2]) == paint.BACKGROUND and (rows, columns)

        rows, columns = until(frame)
        self.cell = (np.ptp(columns) + 1) / 7.16
        self.left, self.top = columns.min() + 0.08 * self.cell, rows.min() + 0.08 * self.cell

    def pixel(self, image, row, column):
        return image.getpixel((int(self.left + column * self.cell), int(self.top + row * self.cell)))

    def discs(self):
        image = ImageGrab.grab(xdisplay=os.environ["DISPLAY"])
        colours = [self.pixel(image, row + 0.36, column + 0.5) for row, column in np.ndindex(6, 7)]
        return np.reshape([paint.SEATS.index(c) + 1 if c in paint.SEATS else 0 for c in colours], (6, 7))

    def click(self, column):
        xdotool("mousemove", int(self.left + (column + 0.5) * self.cell), int(self.top + 3 * self.cell), "click", 1)

    def wait_for(self, count):
        """Until `count` discs have come to rest, or the game is over."""

        def settled():
            before, _, now = self.discs(), time.sleep(0.25), self.discs()
            return np.array_equal(before, now) and (np.count_nonzero(now) == count or GAME.state_of(now[None]).done[0])

        until(settled)
        return self.discs()


def test_a_whole_game_with_undo_a_full_column_and_a_resize(display):
    with Desk("--agent", "negamax:4", "--seed", "1") as desk:
        desk.click(3)
        assert desk.wait_for(2)[5, 3] == 1
        xdotool("key", "u")
        board = desk.wait_for(0)
        while not board[0, 0]:
            xdotool("key", "1")
            board = desk.wait_for(np.count_nonzero(board) + 2)
        desk.click(0)
        time.sleep(1)
        assert np.array_equal(desk.discs(), board)

        xdotool("windowsize", desk.window, 700, 800)
        desk.measure((700, 800))
        assert np.array_equal(desk.discs(), board)
        while not (state := GAME.state_of(board[None])).done[0]:
            desk.click(np.flatnonzero(state.legal[0])[0])
            board = desk.wait_for(np.count_nonzero(board) + 2)
        assert desk.process.stdout.readline().startswith("Game 1: negamax:4 won")
        xdotool("key", "n")
        until(lambda: not desk.discs().any())
        xdotool("key", "Escape")
        assert desk.process.wait(10) == 0


def test_closing_while_the_agent_thinks_takes_under_a_second(display):
    with Desk("--agent", "pretrained", "--search", "100000") as desk:
        desk.click(3)
        desk.wait_for(1)
        time.sleep(1)
        assert np.count_nonzero(desk.discs()) == 1
        started = time.monotonic()
        xdotool("key", "Escape")
        assert desk.process.wait(10) == 0
        assert time.monotonic() - started < 1


def test_ctrl_c_while_the_agent_thinks_keeps_the_game(display):
    with Desk("--agent", "pretrained@100000", "--save", "game") as desk:
        desk.click(3)
        desk.wait_for(1)
        desk.process.send_signal(signal.SIGINT)
        assert desk.process.wait(10) == 130 and Path("game").read_text().endswith("moves:\n4\n")
