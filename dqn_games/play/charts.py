"""How values are shown: as digits, as colours, as a list of bars, and as a curve."""

from collections.abc import Mapping

import numpy as np
import pygame

from dqn_games.games.game import Game
from dqn_games.play import paint
from dqn_games.support.arrays import Array
from dqn_games.support.quantities import score_text

MOST_BARS = 8
_WORST_LOSS = 0.1  # for one player, a move that gives up this share of the best one's value is fully red


def figure(value: float) -> str:
    """Write a value in the little room beside a bar or on a cell."""
    if abs(value) >= 1e7:
        return f"{value:.2e}"
    if abs(value) >= 100:
        return f"{value:,.0f}"
    if abs(value) >= 0.01:
        return f"{value:+.2f}"
    return f"{value:+.1g}" if value else "0.00"


def value_colours(game: Game, values: Array) -> dict[int, paint.Colour]:
    """Colour each legal move: from a loss through gray to a win, or for one player by how much it gives up."""
    legal = np.flatnonzero(np.isfinite(values))
    if not len(legal):
        return {}
    best, largest = values[legal].max(), np.abs(values[legal]).max()
    if game.players == 2:
        shares = values[legal] / max(1.0, largest)
    else:
        shares = 1 - 2 * np.minimum(1, (best - values[legal]) / (_WORST_LOSS * abs(best) + 1e-9))
    return {
        action: paint.blend(paint.FAINT, paint.GOOD if share > 0 else paint.BAD, abs(share) ** 0.7)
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
    high = max(1.0, best, -worst) if game.players == 2 else max(0.0, best)
    low = -high if game.players == 2 else min(0.0, worst)
    pitch = min(30 * unit, (area.height - 18 * unit) / len(actions))
    label = min(0.36 * area.width, max(paint.width_of(names[a], 14 * unit, bold=True) for a in actions))
    left = area.left + label + 8 * unit
    width = area.right - 72 * unit - left

    def x_of(value: float) -> float:
        return left + width * (value - low) / (high - low or 1)

    for n, action in enumerate(actions):
        y, value = area.top + (n + 0.5) * pitch, float(values[action])
        paint.write(surface, names[action], 14 * unit, (area.left, y), bold=value == best, width=label)
        paint.box(surface, pygame.Rect(left, y - 0.32 * pitch, width, 0.64 * pitch), paint.BACKGROUND, 3 * unit)
        start, end = sorted((x_of(0), x_of(value)))
        paint.box(surface, pygame.Rect(start, y - 0.32 * pitch, max(2, end - start), 0.64 * pitch), colours[action], 2)
        paint.write(surface, figure(value), 14 * unit, (area.right, y), "midright", bold=value == best)
    bottom = area.top + len(actions) * pitch
    pygame.draw.line(surface, paint.FAINT, (x_of(0), area.top), (x_of(0), bottom))
    ticks = [(low, "topleft"), (high, "topright")]
    if low == -high:
        ticks.append((0.0, "midtop"))
    for value, anchor in ticks:
        paint.write(surface, score_text(value), 11 * unit, (x_of(value), bottom + 2 * unit), anchor, paint.FAINT)
    if (more := len(colours) - len(actions)) > 0:
        paint.write(surface, f"{more} more", 11 * unit, (area.right, bottom + 2 * unit), "topright", paint.FAINT)


def draw_chart(
    surface: pygame.Surface, area: pygame.Rect, x: Array, y: Array, ticks: dict[float, str], unit: float
) -> Array:
    """Draw a curve whose `x` runs from 0 to 1, on an axis that spans `ticks`. Return its points [N, 2]."""
    low, high = min(ticks), max(ticks)
    left = area.left + 7 * unit + max(paint.width_of(word, 12 * unit) for word in ticks.values())
    top, height = area.top + 7 * unit, area.height - 14 * unit
    for value, word in ticks.items():
        level = top + height * (high - value) / (high - low)
        pygame.draw.line(surface, paint.BOARD, (left, level), (area.right, level))
        paint.write(surface, word, 12 * unit, (area.left, level), colour=paint.FAINT)
    across = left + (area.right - left) * x
    down = top + height * (high - y.clip(low, high)) / (high - low)
    points = np.column_stack([across, down])
    if len(points) > 1:
        pygame.draw.lines(surface, paint.INK, False, points.tolist(), max(1, round(2 * unit)))
    return points


def span(values: Array, *include: float) -> dict[float, str]:
    """Return ticks at the ends of a range. A constant lies in the middle of one, never along its floor."""
    low, high = min([float(values.min()), *include]), max([float(values.max()), *include])
    if low == high:
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    return {value: score_text(value) for value in (low, high)}
