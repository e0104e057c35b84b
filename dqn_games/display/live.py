"""`dqn-train --render`: one of the games in progress, ε and the learning curves. It only looks."""

import time

import numpy as np
import pygame

from dqn_games.display import paint, screen
from dqn_games.display.boards import Marks, board_for
from dqn_games.display.scene import scale_of
from dqn_games.display.sitting import Moment
from dqn_games.errors import notice
from dqn_games.learners.self_play import SelfPlay
from dqn_games.runs.metrics import Row
from dqn_games.training.observers import Logger
from dqn_games.training.run import Run

_SHARE_OF_TIME = 0.03
_SHORTEST_GAP = 0.2
_POINTS = 300


class LiveView:
    def __init__(self, run: Run, logger: Logger) -> None:
        self._run, self._logger, self._due = run, logger, 0.0
        screen.open_window(f"dqn-games: training {run.game.name}")

    def after_round(self, play: SelfPlay, last: bool) -> None:
        started = time.monotonic()
        if started < self._due or not pygame.display.get_init():
            return
        for event in pygame.event.get():
            screen.keep_large_enough(event)
            if event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE):
                self.close()
                notice("The window is closed, and training goes on. Ctrl-C saves and stops it.")
                return
        self.draw(pygame.display.get_surface())
        pygame.display.flip()
        self._due = started + min(1.0, max(_SHORTEST_GAP, (time.monotonic() - started) / _SHARE_OF_TIME))

    def close(self) -> None:
        pygame.display.quit()

    def draw(self, surface: pygame.Surface) -> None:
        config, play, unit = self._run.config, self._run.play, scale_of(surface)
        page = surface.get_rect().inflate(-40 * unit, -32 * unit)
        surface.fill(paint.BACKGROUND)
        title = f"{'Learning' if play.updates else 'Warming up'}: step {play.step:,} of {config.steps:,}"
        paint.write(surface, title, 21 * unit, page.topleft, "topleft", bold=True)
        epsilons = " and ".join(f"{learner.epsilon:.2f}" for learner in play.learners)
        detail = (
            f"{play.game.name}, preset {config.preset}.   ε = {epsilons}.   Esc closes the window; training goes on."
        )
        paint.write(surface, detail, 15 * unit, (page.left, page.top + 42 * unit), colour=paint.FAINT, width=page.width)
        body = pygame.Rect(page.left, page.top + 68 * unit, page.width * 0.55, page.height - 68 * unit)
        board_for(play.game, body).draw(surface, Moment(play.state[:1]), Marks())
        versus = ("eval_score", f"Score against {config.eval.opponent}")
        curves = [
            versus if play.game.players == 2 else ("score", "Score per game"),
            ("loss_0", "Loss"),
            ("epsilon_0", "ε"),
        ]
        for n, (column, name) in enumerate(curves):
            left, height = body.right + 20 * unit, body.height / len(curves)
            area = pygame.Rect(left, body.top + n * height, page.right - left, height - 10 * unit)
            _curve(surface, area, name, [row for row in self._logger.rows if column in row], column, unit)


def _curve(surface: pygame.Surface, area: pygame.Rect, name: str, rows: list[Row], column: str, unit: float) -> None:
    paint.box(surface, area, paint.CARD, 10 * unit)
    inner = area.inflate(-28 * unit, -20 * unit)
    paint.write(surface, name, 15 * unit, inner.topleft, "topleft", bold=True)
    if not rows:
        paint.write(surface, "nothing yet", 14 * unit, inner.center, "center", paint.FAINT)
        return
    steps, values = np.array([(row["step"], row[column]) for row in (*rows[:: 1 + len(rows) // _POINTS], rows[-1])]).T
    plot = pygame.Rect(inner.left + 62 * unit, inner.top + 32 * unit, inner.width - 66 * unit, inner.height - 54 * unit)
    x = plot.left + plot.width * steps / steps[-1]
    y = plot.bottom - plot.height * (values - values.min()) / (np.ptp(values) or 1)
    pygame.draw.lines(surface, paint.SEATS[1], False, np.column_stack([x, y]).tolist(), max(1, round(2 * unit)))
    paint.disc(surface, (x[-1], y[-1]), 4 * unit, paint.SEATS[1])
    paint.write(surface, _short(values[-1]), 15 * unit, inner.topright, "topright")
    for value, height in {values.max(): plot.top, values.min(): plot.bottom}.items():
        paint.write(surface, _short(value), 12 * unit, (inner.left, height), colour=paint.FAINT)
    paint.write(surface, f"step {steps[-1]:,.0f}", 12 * unit, inner.bottomright, "bottomright", paint.FAINT)


def _short(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
