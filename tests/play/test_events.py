"""The window on SDL's dummy driver, given clicks and keys in this process."""

import time
from dataclasses import replace

import numpy as np
import pygame
import pytest

import dqn_games
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.notation import played_names, read_moves
from dqn_games.games.record import Record
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.play import paint, screen, window
from dqn_games.play.paint import draw_bars, value_colours
from dqn_games.play.session import PlaySession, Side
from dqn_games.play.views import view_of
from dqn_games.play.window import Window
from dqn_games.runs.games import load_game
from tests.support import ROOT

BEFORE_A_PASS = "d3 c3 b3 b2 f5 a3 a1 c1"  # black then has no move


@pytest.fixture(autouse=True)
def _dummy_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    screen.open_window("")
    yield
    pygame.display.quit()


@pytest.fixture(scope="module")
def othello():
    return load_game(f"{ROOT}/examples/othello.py:Othello")


class Desk:
    def __init__(self, game, moves="", player=None):
        sides = [Side("A"), Side("B", player)]
        self.session = PlaySession(game, sides, 0, lambda seed: read_moves(game, Record.new(game, seed), moves))
        self.window = Window(self.session, view_of(game), None)
        self.window.tick()

    @property
    def played(self):
        return played_names(self.session.game, self.session.record)

    def send(self, kind, **details):
        pygame.event.post(pygame.event.Event(kind, **details))
        self.window.tick()
        while self.window.busy:
            self.window.tick()
        self.window.tick()

    def type(self, text, mod=0):
        for character in text:
            self.send(pygame.KEYDOWN, key=ord(character), unicode=character, mod=mod)

    def click(self, point):
        self.send(pygame.MOUSEBUTTONDOWN, button=pygame.BUTTON_LEFT, pos=point)


def where(colour):
    """The box around this colour, left of the panel and between the heading and the buttons."""
    x, y = np.nonzero((pygame.surfarray.array3d(pygame.display.get_surface())[:650, 100:585] == colour).all(axis=2))
    return pygame.Rect(x.min(), 100 + y.min(), np.ptp(x), np.ptp(y))


def test_a_click_plays_the_cell_under_it_and_a_hint_is_drawn_on_its_cell(othello):
    desk = Desk(othello)
    board = where(paint.BOARD)
    for column, row in ((0, 0), (5, 4)):
        desk.click((board.left + (column + 0.5) * board.width / 8, board.top + (row + 0.5) * board.height / 8))
    assert desk.played == ["f5"]
    desk.type("h", pygame.KMOD_LCTRL)
    hint = desk.window.scene().detail
    desk.click(where(paint.GOOD).center)
    assert hint == f"Hint: {desk.played[1]}"


def test_typed_names_are_not_commands_and_a_pass_has_a_button(othello):
    desk = Desk(othello)
    desk.type("h\x08zf5d6u")
    assert desk.played == ["f5"]
    desk = Desk(othello, BEFORE_A_PASS)
    ((button, _),) = desk.window.targets.moves
    desk.click(button.center)
    assert desk.played[-1] == "pass"


def test_a_wide_board_takes_numbers_of_two_digits():
    desk = Desk(ConnectFour(4, 12, 5))
    desk.type("12" + "1\r" + "9" + "13\r" + "10")
    assert desk.played == ["12", "1", "9", "10"]


def test_a_game_that_cannot_be_stepped_twice_has_no_undo():
    desk = Desk(load_game("gym:CartPole-v1"))
    desk.type("01u")
    assert desk.played == ["0", "1"] and "cannot be taken back" in desk.session.undo()


def test_a_new_game_stops_the_search_of_the_old_one():
    desk = Desk(ConnectFour(), player=dqn_games.load_agent("pretrained", search=100_000))
    pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_4, unicode="4", mod=0))
    desk.window.tick()
    assert desk.window.busy
    started = time.process_time()
    desk.type("n")
    assert desk.played == [] and time.process_time() - started < 20  # the whole search takes minutes


def test_the_review_goes_to_a_mistake_and_to_a_move_that_is_clicked():
    desk = Desk(ConnectFour(), "1212131")
    desk.type("rm")
    assert desk.window.scene().status in ("Move 6 (column 3): missed the block", "Move 1 (column 1): missed a win")
    desk.click(next(rect for rect, n in reversed(desk.window.targets.positions) if n == 5).center)
    scene = desk.window.scene()
    assert (scene.status, scene.marks.played, scene.marks.hint) == ("Move 6 (column 3): missed the block", 2, 0)


def test_bars_of_scores_grow_from_zero_and_only_legal_moves_have_one():
    surface, values = pygame.Surface((472, 200)), np.array([98_164, np.nan, 72_120, np.nan])
    draw_bars(surface, Twenty48(), {0: "a", 2: "b"}, values, surface.get_rect(), 1)
    pixels = pygame.surfarray.array3d(surface)
    best, worse = ((pixels == colour).all(axis=2).sum() for colour in (paint.GOOD, paint.BAD))
    assert worse / best == pytest.approx(72_120 / 98_164, abs=0.01)


def test_the_best_of_losing_moves_is_not_coloured_as_good():
    assert value_colours(ConnectFour(), np.array([-1, -1, np.nan])) == {0: paint.BAD, 1: paint.BAD}
    assert value_colours(ConnectFour(), np.array([1, 1, 0])) == {0: paint.GOOD, 1: paint.GOOD, 2: paint.FAINT}


@pytest.mark.parametrize(("include", "height"), [((0, 1), 7), ((), 50)])
def test_a_constant_epsilon_of_one_is_not_drawn_along_the_floor(include, height):
    surface, ones = pygame.Surface((200, 100)), np.ones(5)
    points = paint.draw_chart(surface, surface.get_rect(), np.linspace(0, 1, 5), ones, paint.span(ones, *include), 1)
    assert points[:, 1] == pytest.approx(height)


def test_a_double_click_between_two_people_plays_one_disc(monkeypatch):
    desk = Desk(ConnectFour())
    monkeypatch.setattr(window, "_DOUBLE_CLICK_SECONDS", 60)  # however busy the machine is
    board = where(paint.BOARD)
    for point in (board.center, board.center, (board.left + 30, board.centery)):
        desk.click(point)
        desk.send(pygame.MOUSEBUTTONUP, button=pygame.BUTTON_LEFT, pos=point)
    assert desk.played == ["4", "1"]


@pytest.mark.parametrize("opening", ["", "12"])
@pytest.mark.parametrize("keys", ["n", "nn", "x", "n7u"])
def test_undo_brings_back_a_game_that_a_new_one_replaced(opening, keys):
    desk = Desk(ConnectFour(), opening)
    desk.type("443" + keys + "u")
    assert (desk.played, desk.session.names) == ([*opening, *"443"], ["A", "B"])
    desk.type("u")
    assert desk.played == [*opening, *"44"]


def test_a_random_move_and_a_hint_against_the_bars_are_explained():
    agent = dqn_games.load_agent("pretrained")
    session = PlaySession(agent.game, [Side("A"), Side("B", replace(agent, epsilon=0.15))], 0)
    session.play(2)
    best = agent.act(session.state)[0]
    assert [bool(session.remark_on(action)) for action in range(7)] == [action != best for action in range(7)]
    desk = Desk(ConnectFour(), "3")
    desk.session.sides[1].player = replace(agent, epsilon=0.15)
    desk.window._move((best + 1) % 7)
    assert desk.window.scene().detail == "B chose that move at random, as it does 15% of the time."
    assert [session.overrules_q(action) for action in range(7)] == [action != best for action in range(7)]


def test_a_piece_moves_by_a_click_on_it_and_one_on_its_new_cell():
    desk = Desk(load_game(f"{ROOT}/tests/games/plain_games.py:Pawns"))
    board = where(paint.BOARD)
    for row, column in ((1, 1), (0, 0), (1, 1), (0, 1), (1, 1)):  # only the last two clicks are a legal move
        desk.click((board.left + (column + 0.5) * board.width / 3, board.top + (row + 0.5) * board.height / 4))
    assert desk.played == ["b1-b2"]
