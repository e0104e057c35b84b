"""Everything in the window is painted from these parts: colours, text, smooth discs, and bars and curves of values."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pygame

from dqn_games.games.game import Game
from dqn_games.support.arrays import Array
from dqn_games.support.errors import printable
from dqn_games.support.quantities import score_text

Colour = tuple[int, int, int]
Point = tuple[float, float]

BACKGROUND = (18, 22, 31)
CARD = (31, 38, 53)
BOARD = (48, 60, 88)
INK = (236, 239, 245)
FAINT = (152, 162, 182)
SEATS = ((230, 159, 0), (86, 180, 233))  # Okabe and Ito's orange and sky blue
GOOD = (0, 190, 140)
BAD = (240, 100, 20)

MOST_BARS = 8
_WORST_LOSS = 0.1  # for one player, a move that gives up this share of the best one's value is fully red


def blend(a: Colour, b: Colour, share: float) -> Colour:
    red, green, blue = (round(x + (y - x) * share) for x, y in zip(a, b, strict=True))
    return red, green, blue


def write(
    surface: pygame.Surface,
    words: str,
    size: float,
    at: Point,
    anchor: str = "midleft",
    colour: Colour = INK,
    bold: bool = False,
    width: float = 10_000,
) -> pygame.Rect:
    """Write one line, whose `anchor` point is `at`. A line wider than `width` loses its middle."""
    image = _line(words, max(9, round(size)), colour, bold, int(width))
    return surface.blit(image, image.get_rect(**{anchor: (round(at[0]), round(at[1]))}))


def width_of(words: str, size: float, bold: bool = False) -> int:
    return _line(words, max(9, round(size)), INK, bold, 10_000).get_width()


def tag(surface: pygame.Surface, word: str, size: float, centre: Point, colour: Colour) -> None:
    """Write a word on a patch of colour."""
    rect = write(surface, word, size, centre, "center", colour, bold=True)
    box(surface, rect.inflate(size * 0.6, 0), colour, size * 0.4)
    write(surface, word, size, centre, "center", BACKGROUND, bold=True)


def block(surface: pygame.Surface, lines: Sequence[str], area: pygame.Rect) -> None:
    """Write lines in letters of one width, as large as will fit."""
    lines = [printable(line)[:200] for line in lines[:100]]
    longest = max(map(len, lines), default=0)
    size = min(area.height / 12, area.height / (1.2 * len(lines) + 0.1), area.width / (0.63 * longest + 0.1))
    font = _font(max(5, int(size)), "SansMono")
    left, top = area.centerx - font.size("m" * longest)[0] / 2, area.centery - 0.6 * size * len(lines)
    for n, line in enumerate(lines):
        surface.blit(font.render(line, True, INK), (left, top + 1.2 * size * n))


def disc(surface: pygame.Surface, centre: Point, radius: float, colour: Colour, ring: float = 0) -> None:
    """Draw a disc, or a ring whose thickness is `ring` of the radius."""
    image = _disc(max(1, round(radius)), colour, ring)
    surface.blit(image, image.get_rect(center=(round(centre[0]), round(centre[1]))))


def piece(surface: pygame.Surface, centre: Point, radius: float, seat: int, fade: float = 0) -> None:
    """The second seat's pieces carry a ring, so that colour is never the only difference."""
    colour = blend(SEATS[seat], BACKGROUND, fade)
    disc(surface, centre, radius, colour)
    if seat:
        disc(surface, centre, radius * 0.66, blend(colour, BACKGROUND, 0.55), ring=0.22)


def box(surface: pygame.Surface, rect: pygame.Rect, colour: Colour, corner: float) -> None:
    pygame.draw.rect(surface, colour, rect, border_radius=round(corner))


@lru_cache(maxsize=64)
def _font(size: int, face: str) -> pygame.font.Font:
    """Return one of matplotlib's fonts, which is found without the wait of importing it."""
    pygame.font.init()
    package = find_spec("matplotlib")
    assert package and package.origin
    return pygame.font.Font(Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / f"DejaVu{face}.ttf", size)


@lru_cache(maxsize=512)
def _line(words: str, size: int, colour: Colour, bold: bool, width: int) -> pygame.Surface:
    font = _font(size, "Sans-Bold" if bold else "Sans")
    shown = words = printable(words)[:300]
    kept = len(words) // 2
    while font.size(shown)[0] > width and kept > 1:
        kept -= 1
        shown = f"{words[:kept]}…{words[-kept:]}"
    return font.render(shown, True, colour)


@lru_cache(maxsize=128)
def _disc(radius: int, colour: Colour, ring: float) -> pygame.Surface:
    """Draw it four times too large and scale it down, since pygame's circles are jagged."""
    large = pygame.Surface((8 * radius, 8 * radius), pygame.SRCALPHA)
    large.fill((*colour, 0))
    pygame.draw.circle(large, colour, (4 * radius, 4 * radius), 4 * radius, round(4 * radius * ring))
    return pygame.transform.smoothscale(large, (2 * radius, 2 * radius))


# Values


def figure(value: float) -> str:
    """Write a value in the little room beside a bar or on a cell."""
    if abs(value) >= 1e7:
        return f"{value:.2e}"
    if abs(value) >= 100:
        return f"{value:,.0f}"
    if abs(value) >= 0.01:
        return f"{value:+.2f}"
    return f"{value:+.1g}" if value else "0.00"


def value_colours(game: Game, values: Array) -> dict[int, Colour]:
    """Colour each legal move: from a loss through gray to a win, or for one player by how much it gives up."""
    legal = np.flatnonzero(np.isfinite(values))
    if not len(legal):
        return {}
    best, largest = values[legal].max(), np.abs(values[legal]).max()
    if game.players > 1:
        shares = values[legal] / max(1.0, largest)
    else:
        given_up = (best - values[legal]) / (_WORST_LOSS * abs(best) + 1e-9)
        shares = 1 - 2 * np.minimum(1, given_up)
    return {
        action: blend(FAINT, GOOD if share > 0 else BAD, abs(share) ** 0.7)
        for action, share in zip(legal.tolist(), shares.tolist(), strict=True)
    }


def draw_bars(
    surface: pygame.Surface, game: Game, names: Mapping[int, str], values: Array, area: pygame.Rect, unit: float
) -> None:
    """Bars grow from zero, so their lengths can be compared. Of many moves, the best are listed."""
    colours = value_colours(game, values)
    room = max(1, min(MOST_BARS, int((area.height - 18 * unit) / (17 * unit))))
    actions = list(colours) if game.actions <= room else sorted(colours, key=lambda a: -values[a])[:room]
    if not actions:
        return
    best, worst = float(values[actions].max()), float(values[actions].min())
    high = max(1.0, best, -worst) if game.players > 1 else max(0.0, best)
    low = -high if game.players > 1 else min(0.0, worst)
    pitch = min(30 * unit, (area.height - 18 * unit) / len(actions))
    label = min(0.36 * area.width, max(width_of(names[a], 14 * unit, bold=True) for a in actions))
    left = area.left + label + 8 * unit
    width = area.right - 72 * unit - left

    def x_of(value: float) -> float:
        return left + width * (value - low) / (high - low or 1)

    for n, action in enumerate(actions):
        y, value = area.top + (n + 0.5) * pitch, float(values[action])
        write(surface, names[action], 14 * unit, (area.left, y), bold=value == best, width=label)
        box(surface, pygame.Rect(left, y - 0.32 * pitch, width, 0.64 * pitch), BACKGROUND, 3 * unit)
        start, end = sorted((x_of(0), x_of(value)))
        box(surface, pygame.Rect(start, y - 0.32 * pitch, max(2, end - start), 0.64 * pitch), colours[action], 2)
        write(surface, figure(value), 14 * unit, (area.right, y), "midright", bold=value == best)
    bottom = area.top + len(actions) * pitch
    pygame.draw.line(surface, FAINT, (x_of(0), area.top), (x_of(0), bottom))
    ticks = [(low, "topleft"), (high, "topright")]
    if low == -high:
        ticks.append((0.0, "midtop"))
    for value, anchor in ticks:
        write(surface, score_text(value), 11 * unit, (x_of(value), bottom + 2 * unit), anchor, FAINT)
    if (more := len(colours) - len(actions)) > 0:
        write(surface, f"{more} more", 11 * unit, (area.right, bottom + 2 * unit), "topright", FAINT)


def draw_chart(
    surface: pygame.Surface, area: pygame.Rect, x: Array, y: Array, ticks: dict[float, str], unit: float
) -> Array:
    """Draw a curve whose `x` runs from 0 to 1, on an axis that spans `ticks`. Return its points [N, 2]."""
    low, high = min(ticks), max(ticks)
    left = area.left + 7 * unit + max(width_of(word, 12 * unit) for word in ticks.values())
    top, height = area.top + 7 * unit, area.height - 14 * unit
    for value, word in ticks.items():
        level = top + height * (high - value) / (high - low)
        pygame.draw.line(surface, BOARD, (left, level), (area.right, level))
        write(surface, word, 12 * unit, (area.left, level), colour=FAINT)
    across = left + (area.right - left) * x
    down = top + height * (high - y.clip(low, high)) / (high - low)
    points = np.column_stack([across, down])
    if len(points) > 1:
        pygame.draw.lines(surface, INK, False, points.tolist(), max(1, round(2 * unit)))
    return points


def span(values: Array, *include: float) -> dict[float, str]:
    """Return ticks at the ends of a range. A constant lies in the middle of one, never along its floor."""
    low, high = min([float(values.min()), *include]), max([float(values.max()), *include])
    if low == high:
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    return {value: score_text(value) for value in (low, high)}
