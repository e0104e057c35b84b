"""The parts of the panel beside the board: what a pixel agent sees, a chart, and the list of moves."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import pygame

from dqn_games.games.game import State
from dqn_games.networks.neural import NeuralKind
from dqn_games.play import paint
from dqn_games.play.views.view import View
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import Array
from dqn_games.support.quantities import score_text

ROW = 20  # of the list of moves, in units


class MoveLine(NamedTuple):
    number: int  # from 0
    seat: int
    name: str
    grade: str = ""
    mistake: bool = False


def seen_pixels(view: View, agent: Agent | None, state: State) -> Array | None:
    """uint8 [F, height, width]: the frames that the network is given, oldest first, if it is given any."""
    if agent is None or not agent.config.network.sees_pixels:
        return None
    encoder = view.encoder(cast(NeuralKind, agent.config.network).encoder)
    if encoder.sees_frames:
        return np.asarray(encoder.observe(state)[0])
    inputs = encoder.encode(encoder.observe(state))[0]
    return inputs[None, :, :, 0] if inputs.dtype == np.uint8 and inputs.ndim == 3 else None


def draw_pixels(surface: pygame.Surface, pixels: Array, area: pygame.Rect, unit: float) -> None:
    """Draw the frames in a square, under a caption. One alone is enlarged a whole number of times."""
    count, height, width = pixels.shape
    caption = f"What it sees: {width}×{height} gray" if count == 1 else f"It sees {count} frames of {width}×{height}"
    paint.write(surface, caption, 13 * unit, area.midtop, "midtop", paint.FAINT)
    across, gap = math.ceil(math.sqrt(count)), 2 * unit * (count > 1)
    room = min((area.width / across - gap) / width, ((area.height - 20 * unit) / across - gap) / height)
    for n, frame in enumerate(pixels):
        image = pygame.surfarray.make_surface(np.repeat(frame.T[..., None], 3, axis=2))
        image = pygame.transform.scale_by(image, (count == 1 and int(room)) or room)
        row, column = divmod(n, across)
        x = area.centerx + (column - (across - 1) / 2) * (image.get_width() + gap)
        surface.blit(image, image.get_rect(midtop=(x, area.top + 20 * unit + row * (image.get_height() + gap))))


def draw_chart(
    surface: pygame.Surface, area: pygame.Rect, x: Array, y: Array, ticks: dict[float, str], unit: float
) -> Array:
    """`x` runs from 0 to 1, and the axis spans `ticks`. Returns each point's place on the screen [N, 2]."""
    low, high = min(ticks), max(ticks)
    left = area.left + 7 * unit + max(paint.width_of(word, 12 * unit) for word in ticks.values())
    top, height = area.top + 7 * unit, area.height - 14 * unit
    for value, word in ticks.items():
        level = top + height * (high - value) / (high - low)
        pygame.draw.line(surface, paint.BOARD, (left, level), (area.right, level))
        paint.write(surface, word, 12 * unit, (area.left, level), colour=paint.FAINT)
    points = np.column_stack([left + (area.right - left) * x, top + height * (high - y.clip(low, high)) / (high - low)])
    if len(points) > 1:
        pygame.draw.lines(surface, paint.INK, False, points.tolist(), max(1, round(2 * unit)))
    return points


def span(values: Array, *include: float) -> dict[float, str]:
    """Ticks at the ends of a range. A constant lies in the middle of one, never along its floor."""
    low, high = min([float(values.min()), *include]), max([float(values.max()), *include])
    if low == high:
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    return {value: score_text(value) for value in (low, high)}


def draw_moves(
    surface: pygame.Surface, lines: Sequence[MoveLine], current: int | None, seats: int, area: pygame.Rect, unit: float
) -> list[tuple[pygame.Rect, int]]:
    """The rows around move `current`, else the last ones. Returns where each move is."""
    room, rows = int(area.height / (ROW * unit)), []
    at = next((n for n, line in enumerate(lines) if line.number == current), len(lines))
    first = max(0, min(at - room // 2, len(lines) - room))
    indent = paint.width_of(f"{lines[-1].number + 1:,}", 13 * unit) if lines else 0
    for n, line in enumerate(lines[first : first + max(0, room)]):
        row = pygame.Rect(area.left, area.top + n * ROW * unit, area.width, ROW * unit)
        if line.number == current:
            paint.box(surface, row.inflate(12 * unit, 0), paint.BOARD, 4 * unit)
        x = float(row.left + indent)
        paint.write(surface, f"{line.number + 1:,}", 13 * unit, (x, row.centery), "midright", paint.FAINT)
        if seats == 2:
            paint.piece(surface, (x + 14 * unit, row.centery), 6 * unit, line.seat)
        colour = paint.BAD if line.mistake else paint.FAINT
        grade = paint.write(surface, line.grade, 13 * unit, row.midright, "midright", colour, line.mistake)
        x += 14 * unit * seats
        paint.write(surface, line.name, 14 * unit, (x, row.centery), width=grade.left - x - 6 * unit)
        rows.append((row, line.number))
    return rows
