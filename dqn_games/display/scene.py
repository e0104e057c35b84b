"""Everything in the play window, drawn from a plain description. The recorder draws the same."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import pygame

from dqn_games.arrays import Array
from dqn_games.display import paint
from dqn_games.display.boards import GridBoard, Marks, board_for
from dqn_games.display.screen import DEFAULT_SIZE
from dqn_games.display.sitting import Moment, Sitting, move_name
from dqn_games.games.contract import Game

if TYPE_CHECKING:
    from dqn_games.networks.neural import NumpyNetwork

_MOST_BARS = 12


class Button(NamedTuple):
    key: int
    shown_key: str
    label: str


@dataclass(frozen=True)
class Scene:
    moment: Moment
    scores: Sequence[str]  # a line per seat, then one for both
    status: str
    detail: str = ""
    marks: Marks = field(default_factory=Marks)
    panel: bool = True
    q: Array | None = None
    q_of: str = ""
    pixels: Array | None = None
    buttons: Sequence[Button] = ()


class Layout(NamedTuple):
    """What can be clicked."""

    board: GridBoard
    buttons: list[tuple[pygame.Rect, int]]


def scene_of(sitting: Sitting, moment: Moment, panel: bool = True) -> Scene:
    """The plain scene of one moment of the game in progress."""
    state, sides, agent = moment.state, sitting.sides, sitting.agent if panel else None
    mover = sides[state.to_move[0]]
    if sitting.game.players == 2:
        scores = [*(f"{side.name}   {side.wins}" for side in sides), f"Draws   {sitting.draws}"]
    else:
        scores = [f"{sides[0].name}   {moment.score:,.10g}", f"Best   {max(sitting.best, moment.score):,.10g}"]
    status = sitting.result() if state.done[0] else f"{mover.name} to move" if mover.player else "Your move"
    if agent is None:
        return Scene(moment, scores, status, panel=panel)
    sees_pixels = agent.config.network.sees_pixels
    pixels = cast("NumpyNetwork", agent.q_functions[0]).sight.encode(state.board)[0, :, :, 0] if sees_pixels else None
    return Scene(moment, scores, status, q=sitting.q_values(state), q_of=agent.name, pixels=pixels)


def scale_of(surface: pygame.Surface) -> float:
    return min(have / usual for have, usual in zip(surface.get_size(), DEFAULT_SIZE, strict=True))


def draw_scene(surface: pygame.Surface, game: Game, scene: Scene) -> Layout:
    unit = scale_of(surface)
    page = surface.get_rect().inflate(-40 * unit, -24 * unit)
    surface.fill(paint.BACKGROUND)
    _scores(surface, scene.scores, pygame.Rect(page.left, page.top, page.width, 30 * unit), unit)
    paint.write(surface, scene.status, 21 * unit, (page.left, page.top + 50 * unit), bold=True, width=page.width)
    paint.write(
        surface, scene.detail, 15 * unit, (page.left, page.top + 76 * unit), colour=paint.FAINT, width=page.width
    )
    body = pygame.Rect(page.left, page.top + 92 * unit, page.width, page.height - (140 if scene.buttons else 96) * unit)
    if scene.panel:
        body.width -= round(300 * unit)
        _panel(surface, game, scene, pygame.Rect(body.right + 20 * unit, body.top, 280 * unit, body.height), unit)
    board = board_for(game, body)
    board.draw(surface, scene.moment, scene.marks)

    buttons, x = [], float(page.left)
    lengths = [len(button.shown_key + button.label) + 5 for button in scene.buttons]
    for button, length in zip(scene.buttons, lengths, strict=True):
        width = (page.width + 6 * unit) * length / sum(lengths)
        rect = pygame.Rect(x, page.bottom - 34 * unit, width - 6 * unit, 34 * unit)
        x += width
        paint.box(surface, rect, paint.CARD, 7 * unit)
        key = paint.write(surface, button.shown_key, 14 * unit, (rect.left + 9 * unit, rect.centery), bold=True)
        paint.write(surface, button.label, 14 * unit, (key.right + 7 * unit, rect.centery), colour=paint.FAINT)
        buttons.append((rect, button.key))
    return Layout(board, buttons)


def _scores(surface: pygame.Surface, scores: Sequence[str], row: pygame.Rect, unit: float) -> None:
    *seats, shared = scores
    x = float(row.left)
    for seat, words in enumerate(seats):
        if len(seats) == 2:
            paint.piece(surface, (x + 11 * unit, row.centery), 11 * unit, seat)
            x += 30 * unit
        x = (
            paint.write(surface, words, 17 * unit, (x, row.centery), width=row.width * 0.7 / len(seats)).right
            + 36 * unit
        )
    paint.write(surface, shared, 17 * unit, row.midright, "midright", paint.FAINT)


def _panel(surface: pygame.Surface, game: Game, scene: Scene, area: pygame.Rect, unit: float) -> None:
    paint.box(surface, area, paint.CARD, 12 * unit)
    inner = area.inflate(-32 * unit, -28 * unit)
    paint.write(surface, "Q-value of each move", 16 * unit, inner.topleft, "topleft", bold=True)
    source = f"for the mover, by {scene.q_of}" if scene.q_of else "A baseline has no Q-values."
    paint.write(surface, source, 13 * unit, (inner.left, inner.top + 32 * unit), colour=paint.FAINT, width=inner.width)
    bars = pygame.Rect(inner.left, inner.top + 50 * unit, inner.width, inner.height - 50 * unit)
    if scene.pixels is not None:
        side = 60 * max(1, int(2.9 * unit + 0.1))
        image = pygame.surfarray.make_surface(np.repeat(scene.pixels.T[..., None], 3, axis=2))
        spot = surface.blit(
            pygame.transform.scale(image, (side, side)), (inner.centerx - side // 2, inner.bottom - side)
        )
        at = (inner.centerx, spot.top - 6 * unit)
        paint.write(surface, "What it sees: 60×60 gray", 13 * unit, at, "midbottom", paint.FAINT)
        bars.height -= round(side + 30 * unit)
    if scene.q is not None:
        _bars(surface, game, scene.q, bars, unit)
    elif scene.q_of:
        paint.write(surface, "The game is over.", 14 * unit, bars.center, "center", paint.FAINT)


def _bars(surface: pygame.Surface, game: Game, q: Array, area: pygame.Rect, unit: float) -> None:
    """Two-player values grow from zero. Scores are large and close, so theirs start below the worst."""
    actions = np.sort(np.argsort(-q)[:_MOST_BARS])
    best, worst = float(np.nanmax(q)), float(np.nanmin(q[actions]))
    if game.players == 2:
        high = max(1.0, best, -worst)
        low, origin = -high, 0.0
    else:
        high, low = best, worst - 0.15 * (best - worst) - 1e-6 * (1 + abs(worst))
        origin = low
    pitch = min(44 * unit, area.height / len(actions))
    left = area.left + (48 if game.name == "2048" else 24) * unit
    width = area.right - 66 * unit - left
    for n, action in enumerate(actions.tolist()):
        y, value = area.top + (n + 0.5) * pitch, float(q[action])
        paint.write(surface, move_name(game, action), 14 * unit, (area.left, y), bold=value == best)
        paint.box(surface, pygame.Rect(left, y - 0.3 * pitch, width, 0.6 * pitch), paint.BACKGROUND, 3 * unit)
        if np.isnan(value):
            paint.write(surface, "–", 14 * unit, (area.right, y), "midright", paint.FAINT)
            continue
        start, end = sorted(left + width * (v - low) / (high - low) for v in (origin, value))
        bar = pygame.Rect(start, y - 0.3 * pitch, max(2, end - start), 0.6 * pitch)
        paint.box(surface, bar, paint.GOOD if value == best else paint.FAINT, 3 * unit)
        words = f"{value:,.0f}" if abs(value) >= 100 else f"{value:+.2f}"
        paint.write(surface, words, 14 * unit, (area.right, y), "midright", bold=value == best)
