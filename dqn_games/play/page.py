"""Draws a scene, at any size, and says what can be clicked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pygame
from PIL import Image

from dqn_games.games.notation import move_names
from dqn_games.play import paint, panel
from dqn_games.play.scene import Button, Scene
from dqn_games.play.screen import DEFAULT_SIZE
from dqn_games.play.values import MOST_BARS, draw_bars
from dqn_games.play.views.view import ActionAt, View

Spots = list[tuple[pygame.Rect, int]]

_MOVE_ROW = 34  # the height of a row of move buttons, in units
_MOVES_A_ROW = 6


class Targets(NamedTuple):
    board: ActionAt
    moves: Spots  # each with its action
    buttons: Spots  # each with its key
    positions: Spots  # in a review, each with its cursor

    def action_at(self, point: paint.Point) -> int | None:
        action = spot_at(self.moves, point)
        return self.board(point) if action is None else action


def spot_at(spots: Spots, point: paint.Point) -> int | None:
    return next((number for rect, number in spots if rect.collidepoint(point)), None)


def scale_of(surface: pygame.Surface) -> float:
    return min(have / usual for have, usual in zip(surface.get_size(), DEFAULT_SIZE, strict=True))


def scene_image(view: View, scene: Scene, size: tuple[int, int]) -> Image.Image:
    surface = pygame.Surface(size, depth=32)
    draw_scene(surface, view, scene)
    return Image.frombytes("RGB", size, pygame.image.tobytes(surface, "RGB"))


def draw_scene(surface: pygame.Surface, view: View, scene: Scene) -> Targets:
    unit = scale_of(surface)
    page = surface.get_rect().inflate(-40 * unit, -24 * unit)
    surface.fill(paint.BACKGROUND)
    _scores(surface, scene.scores, pygame.Rect(page.left, page.top, page.width, 30 * unit), unit)
    paint.write(surface, scene.status, 21 * unit, (page.left, page.top + 50 * unit), bold=True, width=page.width)
    at = (page.left, page.top + 76 * unit)
    paint.write(surface, scene.detail, 15 * unit, at, colour=paint.FAINT, width=page.width)
    body = pygame.Rect(page.left, page.top + 92 * unit, page.width, page.height - (140 if scene.buttons else 96) * unit)
    positions, moves = Spots(), Spots()
    if scene.panel:
        body.width -= round(300 * unit)
        area = pygame.Rect(body.right + 20 * unit, body.top, 280 * unit, body.height)
        positions = _panel(surface, view, scene, area, unit)
    if scene.move_buttons and (actions := view.off_board()):
        rows = min(4, 1 + (len(actions) - 1) // _MOVES_A_ROW)
        body.height -= round((rows * _MOVE_ROW + 4) * unit)
        area = pygame.Rect(body.left, body.bottom + 8 * unit, body.width, rows * _MOVE_ROW * unit)
        moves = _move_buttons(surface, view, scene, actions, area, unit) if scene.marks.choosing else []
    board = view.draw(surface, body, scene.moment, scene.marks)
    return Targets(board, moves, _buttons(surface, scene.buttons, page, unit), positions)


def _scores(surface: pygame.Surface, scores: Sequence[str], row: pygame.Rect, unit: float) -> None:
    *seats, shared = scores
    x = float(row.left)
    for seat, words in enumerate(seats):
        if len(seats) == 2:
            paint.piece(surface, (x + 11 * unit, row.centery), 11 * unit, seat)
            x += 30 * unit
        written = paint.write(surface, words, 17 * unit, (x, row.centery), width=row.width * 0.7 / len(seats))
        x = written.right + 36 * unit
    paint.write(surface, shared, 17 * unit, row.midright, "midright", paint.FAINT)


def _buttons(surface: pygame.Surface, buttons: Sequence[Button], page: pygame.Rect, unit: float) -> Spots:
    spots, x = Spots(), float(page.left)
    lengths = [paint.width_of(button.shown_key + button.label, 14 * unit, True) + 30 * unit for button in buttons]
    for button, length in zip(buttons, lengths, strict=True):
        width = (page.width + 6 * unit) * length / sum(lengths)
        rect = pygame.Rect(x, page.bottom - 34 * unit, width - 6 * unit, 34 * unit)
        x += width
        paint.box(surface, rect, paint.CARD, 7 * unit)
        key = paint.write(surface, button.shown_key, 14 * unit, (rect.left + 9 * unit, rect.centery), bold=True)
        paint.write(surface, button.label, 14 * unit, (key.right + 7 * unit, rect.centery), colour=paint.FAINT)
        spots.append((rect, button.key))
    return spots


def _move_buttons(
    surface: pygame.Surface, view: View, scene: Scene, actions: set[int], area: pygame.Rect, unit: float
) -> Spots:
    """If they do not all fit, the page that holds the chosen move or the hint."""
    names, marks = move_names(view.game, scene.moment.state), scene.marks
    legal = [action for action in names if action in actions]
    widest = max((paint.width_of(names[action], 15 * unit) for action in legal), default=0)
    columns = max(1, min(len(legal), int(area.width / (widest + 18 * unit))))
    room, width = columns * round(area.height / (_MOVE_ROW * unit)), min(area.width / columns, widest + 110 * unit)
    left = area.centerx - columns * width / 2
    paged = len(legal) > room
    room -= paged  # the last place says how many more there are
    first = next((legal.index(action) // room * room for action in (marks.hover, marks.hint) if action in legal), 0)
    shown, spots = legal[first : first + room], Spots()
    for n in range(len(shown) + paged):
        row, column = divmod(n, columns)
        rect = pygame.Rect(left + column * width, area.top + row * _MOVE_ROW * unit, width - 4 * unit, 30 * unit)
        if n == len(shown):
            paint.write(surface, f"+{len(legal) - n}", 14 * unit, rect.center, "center", paint.FAINT)
            continue
        colour = paint.GOOD if shown[n] == marks.hint else paint.FAINT if shown[n] == marks.hover else paint.BOARD
        paint.box(surface, rect, colour, 7 * unit)
        ink = paint.INK if colour == paint.BOARD else paint.BACKGROUND
        paint.write(surface, names[shown[n]], 15 * unit, rect.center, "center", ink, width=rect.width - 6 * unit)
        spots.append((rect, shown[n]))
    return spots


def _panel(surface: pygame.Surface, view: View, scene: Scene, area: pygame.Rect, unit: float) -> Spots:
    paint.box(surface, area, paint.CARD, 12 * unit)
    rest, spots = area.inflate(-32 * unit, -26 * unit), Spots()

    def take(height: float) -> pygame.Rect:
        part = pygame.Rect(rest.left, rest.top, rest.width, height * unit)
        rest.update(rest.left, part.bottom + 8 * unit, rest.width, rest.bottom - part.bottom - 8 * unit)
        return part

    title, source = scene.heading
    if title:
        head = take(38)
        paint.write(surface, title, 15 * unit, head.topleft, "topleft", bold=True)
        paint.write(surface, source, 12.5 * unit, head.bottomleft, "bottomleft", paint.FAINT, width=head.width)
    if scene.review and scene.review.curve is not None:
        spots += _curve(surface, view, scene, take(104), unit)
    if scene.marks.value_room and not view.shows_values:
        bars = take(18 + 22 * min(view.game.actions, 4 if scene.review else MOST_BARS))
        if scene.marks.values is not None:
            draw_bars(surface, view.game, view.bar_names(scene.moment.state), scene.marks.values, bars, unit)
    if scene.pixels is not None:
        panel.draw_pixels(surface, scene.pixels, take(202), unit)
    if not (scene.review or view.real_time):
        paint.write(surface, "Moves", 15 * unit, take(20).bottomleft, "bottomleft", bold=True)
    return spots + panel.draw_moves(surface, scene.moves, scene.cursor, view.game.players, rest, unit)


def _curve(surface: pygame.Surface, view: View, scene: Scene, area: pygame.Rect, unit: float) -> Spots:
    """Who stood better in each position, or for one player what the judge expects. Mistakes are dots."""
    assert scene.review and scene.review.curve is not None
    curve, two = scene.review.curve, view.game.players == 2
    reach = max(1.0, float(np.abs(curve).max()))
    ticks = {reach: "first", 0.0: "even", -reach: "second"} if two else panel.span(curve, 0)
    caption = "Who stands better" if two else "The score so far, plus the value"
    paint.write(surface, caption, 12.5 * unit, area.midtop, "midtop", paint.FAINT)
    plot = pygame.Rect(area.left, area.top + 16 * unit, area.width, area.height - 16 * unit)
    points = panel.draw_chart(surface, plot, np.linspace(0, 1, len(curve)), curve, ticks, unit)
    for n in scene.review.mistakes:
        paint.disc(surface, points[n], 4 * unit, paint.BAD)
    x = points[scene.cursor or 0, 0]
    pygame.draw.line(surface, paint.SEATS[1], (x, plot.top), (x, plot.bottom), max(1, round(2 * unit)))
    step = max(1, round(points[1, 0] - points[0, 0] + 0.5))
    return [(pygame.Rect(x - step / 2, plot.top, step, plot.height), n) for n, x in enumerate(points[:, 0].tolist())]
