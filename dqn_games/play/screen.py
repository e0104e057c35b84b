"""This module opens a window where there is a display, and draws a scene on it or on an image.

Lengths are in units. One unit is one pixel in a window of the default size, so a scene can be drawn at any size.
"""

import math
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pygame
from PIL import Image

from dqn_games.games.notation import move_names
from dqn_games.play import paint
from dqn_games.play.review import Verdict
from dqn_games.play.scene import Button, Scene
from dqn_games.play.views.view import ActionAt, View
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError, printable

Spots = list[tuple[pygame.Rect, int]]
"""Places that can be clicked, each with the number that it stands for."""

DEFAULT_SIZE = (960, 640)
SMALLEST_SIZE = (660, 440)
_LIST_ROW = 20  # the height of a row in the list of moves
_MOVE_ROW = 34  # and of a row of move buttons
_MOVES_A_ROW = 6


def has_display() -> bool:
    if sys.platform == "linux":
        if not any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY")):
            return False
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")  # Mesa's LLVM can clash with TensorFlow's
    try:
        _start_display()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("dummy", "offscreen")


def require_display(flag: str) -> None:
    """SDL's `dummy` driver counts when it is asked for by name."""
    if not has_display() and os.environ.get("SDL_VIDEODRIVER") not in ("dummy", "offscreen"):
        raise InputError(f"{flag} needs a display, and there is none")


def open_window(title: str) -> None:
    _start_display()
    pygame.display.set_caption(printable(title))
    pygame.display.set_mode(DEFAULT_SIZE, pygame.RESIZABLE)


def _start_display() -> None:
    """A user's pygame game may have been given SDL's `dummy` driver, to keep its windows off the screen."""
    if pygame.display.get_init() and pygame.display.get_driver() == "dummy" != os.environ.get("SDL_VIDEODRIVER"):
        pygame.display.quit()
    pygame.display.init()


def keep_large_enough(event: pygame.event.Event) -> None:
    if event.type == pygame.VIDEORESIZE and (event.w < SMALLEST_SIZE[0] or event.h < SMALLEST_SIZE[1]):
        pygame.display.set_mode((max(event.w, SMALLEST_SIZE[0]), max(event.h, SMALLEST_SIZE[1])), pygame.RESIZABLE)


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
    """Return the pixels of one unit."""
    return min(have / usual for have, usual in zip(surface.get_size(), DEFAULT_SIZE, strict=True))


def scene_image(view: View, scene: Scene, size: tuple[int, int]) -> Image.Image:
    surface = pygame.Surface(size, depth=32)
    draw_scene(surface, view, scene)
    return Image.frombytes("RGB", size, pygame.image.tobytes(surface, "RGB"))


def draw_scene(surface: pygame.Surface, view: View, scene: Scene) -> Targets:
    """Draw the scene on the whole surface, and return what can be clicked."""
    unit = scale_of(surface)
    page = surface.get_rect().inflate(-40 * unit, -24 * unit)
    surface.fill(paint.BACKGROUND)
    _scores(surface, scene.scores, pygame.Rect(page.left, page.top, page.width, 30 * unit), unit)
    paint.write(surface, scene.status, 21 * unit, (page.left, page.top + 50 * unit), bold=True, width=page.width)
    at = (page.left, page.top + 76 * unit)
    paint.write(surface, scene.detail, 15 * unit, at, colour=paint.FAINT, width=page.width)
    margins = 140 if scene.buttons else 96
    body = pygame.Rect(page.left, page.top + 92 * unit, page.width, page.height - margins * unit)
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
        if len(seats) > 1:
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
    """If the buttons do not all fit, draw the page of them that holds the chosen move or the hint."""
    names, marks = move_names(view.game, scene.moment.state), scene.marks
    legal = [action for action in names if action in actions]
    widest = max((paint.width_of(names[action], 15 * unit) for action in legal), default=0)
    columns = max(1, min(len(legal), int(area.width / (widest + 18 * unit))))
    width = min(area.width / columns, widest + 110 * unit)
    left = area.centerx - columns * width / 2
    room = columns * round(area.height / (_MOVE_ROW * unit))
    paged = len(legal) > room
    if paged:
        room -= 1  # the last place says how many more there are
    marked = next((legal.index(action) for action in (marks.hover, marks.hint) if action in legal), 0)
    first = marked // room * room if marked else 0
    shown, spots = legal[first : first + room], Spots()
    for n in range(len(shown) + paged):
        row, column = divmod(n, columns)
        rect = pygame.Rect(left + column * width, area.top + row * _MOVE_ROW * unit, width - 4 * unit, 30 * unit)
        if n == len(shown):
            paint.write(surface, f"+{len(legal) - n}", 14 * unit, rect.center, "center", paint.FAINT)
            continue
        colour = {marks.hover: paint.FAINT, marks.hint: paint.GOOD}.get(shown[n], paint.BOARD)
        paint.box(surface, rect, colour, 7 * unit)
        ink = paint.INK if colour == paint.BOARD else paint.BACKGROUND
        paint.write(surface, names[shown[n]], 15 * unit, rect.center, "center", ink, width=rect.width - 6 * unit)
        spots.append((rect, shown[n]))
    return spots


def _panel(surface: pygame.Surface, view: View, scene: Scene, area: pygame.Rect, unit: float) -> Spots:
    paint.box(surface, area, paint.CARD, 12 * unit)
    rest, spots = area.inflate(-32 * unit, -26 * unit), Spots()

    def take(height: float) -> pygame.Rect:
        """Cut a part off the top of what is left of the panel."""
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
        bars = take(18 + 22 * min(view.game.actions, 4 if scene.review else paint.MOST_BARS))
        if scene.marks.values is not None:
            paint.draw_bars(surface, view.game, view.bar_names(scene.moment.state), scene.marks.values, bars, unit)
    if scene.pixels is not None:
        draw_pixels(surface, scene.pixels, take(202), unit)
    if not (scene.review or view.real_time):
        paint.write(surface, "Moves", 15 * unit, take(20).bottomleft, "bottomleft", bold=True)
    return spots + _move_list(surface, scene, view.game.players, rest, unit)


def _curve(surface: pygame.Surface, view: View, scene: Scene, area: pygame.Rect, unit: float) -> Spots:
    """Plot who stood better in each position, or for one player what the judge expects. Mistakes are dots."""
    assert scene.review and scene.review.curve is not None
    curve, two = scene.review.curve, view.game.players > 1
    reach = max(1.0, float(np.abs(curve).max()))
    ticks = {reach: "first", 0.0: "even", -reach: "second"} if two else paint.span(curve, 0)
    caption = "Who stands better" if two else "The score so far, plus the value"
    paint.write(surface, caption, 12.5 * unit, area.midtop, "midtop", paint.FAINT)
    plot = pygame.Rect(area.left, area.top + 16 * unit, area.width, area.height - 16 * unit)
    points = paint.draw_chart(surface, plot, np.linspace(0, 1, len(curve)), curve, ticks, unit)
    for n in scene.review.mistakes:
        paint.disc(surface, points[n], 4 * unit, paint.BAD)
    x = points[scene.cursor or 0, 0]
    pygame.draw.line(surface, paint.SEATS[1], (x, plot.top), (x, plot.bottom), max(1, round(2 * unit)))
    step = max(1, round(points[1, 0] - points[0, 0] + 0.5))
    return [(pygame.Rect(x - step / 2, plot.top, step, plot.height), n) for n, x in enumerate(points[:, 0].tolist())]


def _move_list(surface: pygame.Surface, scene: Scene, seats: int, area: pygame.Rect, unit: float) -> Spots:
    """List the moves around the cursor, or else the last ones."""
    lines, spots = scene.moves, Spots()
    room = max(0, int(area.height / (_LIST_ROW * unit)))
    current = next((n for n, line in enumerate(lines) if line.number == scene.cursor), len(lines))
    first = max(0, min(current - room // 2, len(lines) - room))
    indent = paint.width_of(f"{lines[-1].number + 1:,}", 13 * unit) if lines else 0
    for n, line in enumerate(lines[first : first + room]):
        row = pygame.Rect(area.left, area.top + n * _LIST_ROW * unit, area.width, _LIST_ROW * unit)
        if line.number == scene.cursor:
            paint.box(surface, row.inflate(12 * unit, 0), paint.BOARD, 4 * unit)
        x = float(row.left + indent)
        paint.write(surface, f"{line.number + 1:,}", 13 * unit, (x, row.centery), "midright", paint.FAINT)
        if seats > 1:
            paint.piece(surface, (x + 14 * unit, row.centery), 6 * unit, line.seat)
        verdict = scene.review.verdicts[line.number] if scene.review else Verdict("")
        is_mistake = verdict.better is not None
        colour = paint.BAD if is_mistake else paint.FAINT
        grade = paint.write(surface, verdict.grade, 13 * unit, row.midright, "midright", colour, bold=is_mistake)
        x += 14 * unit * seats
        paint.write(surface, line.name, 14 * unit, (x, row.centery), width=grade.left - x - 6 * unit)
        spots.append((row, line.number))
    return spots


def draw_pixels(surface: pygame.Surface, pixels: Array, area: pygame.Rect, unit: float) -> None:
    """Draw the frames in a square, under a caption. One alone is enlarged a whole number of times."""
    count, height, width, _ = pixels.shape
    caption = f"What it sees: {width}×{height} pixels" if count == 1 else f"It sees {count} frames of {width}×{height}"
    paint.write(surface, caption, 13 * unit, area.midtop, "midtop", paint.FAINT)
    across = math.ceil(math.sqrt(count))
    gap = 2 * unit if count > 1 else 0
    zoom = min((area.width / across - gap) / width, ((area.height - 20 * unit) / across - gap) / height)
    if count == 1 and zoom >= 1:
        zoom = int(zoom)
    for n, frame in enumerate(pixels):
        image = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        image = pygame.transform.scale_by(image, zoom)
        row, column = divmod(n, across)
        x = area.centerx + (column - (across - 1) / 2) * (image.get_width() + gap)
        surface.blit(image, image.get_rect(midtop=(x, area.top + 20 * unit + row * (image.get_height() + gap))))
