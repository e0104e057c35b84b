"""Colours, text and smooth discs, from which everything in the window is drawn."""

from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import pygame

from dqn_games.support.errors import printable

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
