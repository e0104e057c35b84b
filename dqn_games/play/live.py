"""`dqn-train --render` shows a game in progress as the network values it, and the curves. It changes nothing."""

import time

import numpy as np
import pygame

from dqn_games.games.record import Record
from dqn_games.learners.self_play import SelfPlay
from dqn_games.play import paint, screen
from dqn_games.play.scene import seen_pixels
from dqn_games.play.session import q_values
from dqn_games.play.views import view_of
from dqn_games.play.views.view import Marks, Moment
from dqn_games.support.errors import notice
from dqn_games.support.quantities import score_text
from dqn_games.training.observers import Logger
from dqn_games.training.run import Run

_SHARE_OF_TIME = 0.03
_SHORTEST_GAP = 0.2
_POINTS = 300


class LiveView:
    """This is an observer of training, which draws between two rounds."""

    def __init__(self, run: Run, logger: Logger) -> None:
        self._run, self._logger, self._due = run, logger, 0.0
        self._view = view_of(run.game)
        # The games in training run too fast to follow, so a video game is shown in a game of its own.
        self._shown = Record.new(run.game, 0) if self._view.real_time else None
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
        if self._shown:
            self._keep_up(self._shown, started)
        self.draw(pygame.display.get_surface())
        pygame.display.flip()
        if not self._shown:
            gap = (time.monotonic() - started) / _SHARE_OF_TIME
            self._due = started + min(1.0, max(_SHORTEST_GAP, gap))

    def _keep_up(self, shown: Record, now: float) -> None:
        """Make the agent's best moves, as many as the game's own speed asks for."""
        self._due = max(self._due, now - _SHORTEST_GAP)
        while self._due <= now and not shown.over:
            shown.play(self._run.game, int(self._run.agent.best(shown.states[-1])[0]))
            self._due += 1 / self._view.moves_a_second
        if shown.over:
            self._shown = Record.new(self._run.game, shown.seed + 1)

    def close(self) -> None:
        pygame.display.quit()

    def draw(self, surface: pygame.Surface) -> None:
        config, play, unit = self._run.config, self._run.play, screen.scale_of(surface)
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
        self._game(surface, body.copy(), unit)
        versus = ("eval_score", f"Score against {config.eval.opponent}")
        if config.eval.earlier:
            versus = ("elo", "Elo against its earlier versions")
        curves = [  # each with the values that its axis must include
            (*versus, (0, 1)) if play.game.players == 2 else ("score", "Score per game", (0,)),
            ("loss_0", "Loss", (0,)),
            ("epsilon_0", "ε", (0, 1)),
        ]
        for n, (column, name, include) in enumerate(curves):
            left, height = body.right + 20 * unit, body.height / len(curves)
            area = pygame.Rect(left, body.top + n * height, page.right - left, height - 10 * unit)
            points = [(row["step"], row[column]) for row in self._logger.rows if column in row]
            _curve(surface, area, name, points, include, unit)

    def _game(self, surface: pygame.Surface, area: pygame.Rect, unit: float) -> None:
        """Draw the board, and under it the network's input and whatever values the board has no place for."""
        view, agent = self._view, self._run.agent
        state = self._shown.states[-1] if self._shown else self._run.play.state[:1]
        values, pixels = q_values(agent, state), seen_pixels(view, agent, state)
        if pixels is not None or not view.shows_values:
            area.height -= round(198 * unit)
            card = pygame.Rect(area.left, area.bottom + 8 * unit, area.width, 180 * unit)
            paint.box(surface, card, paint.CARD, 10 * unit)
            inner = card.inflate(-28 * unit, -16 * unit)
            if pixels is not None:
                inner.width -= round(190 * unit)
                screen.draw_pixels(surface, pixels, pygame.Rect(inner.topright, (190 * unit, inner.height)), unit)
            paint.write(surface, "Each move's Q-value", 13 * unit, inner.topleft, "topleft", paint.FAINT)
            inner.update(inner.left, inner.top + 20 * unit, inner.width, inner.height - 20 * unit)
            if values is not None:
                paint.draw_bars(surface, view.game, view.bar_names(state), values, inner, unit)
        marks = Marks(values=values, value_room=True) if pixels is None else Marks()
        view.draw(surface, area, Moment(state), marks)


def _curve(
    surface: pygame.Surface,
    area: pygame.Rect,
    name: str,
    points: list[tuple[float, float]],
    include: tuple[float, ...],
    unit: float,
) -> None:
    paint.box(surface, area, paint.CARD, 10 * unit)
    inner = area.inflate(-28 * unit, -20 * unit)
    paint.write(surface, name, 15 * unit, inner.topleft, "topleft", bold=True, width=inner.width - 70 * unit)
    if not points:
        paint.write(surface, "nothing yet", 14 * unit, inner.center, "center", paint.FAINT)
        return
    steps, values = np.array([*points[:: 1 + len(points) // _POINTS], points[-1]]).T
    plot = pygame.Rect(inner.left, inner.top + 24 * unit, inner.width - 4 * unit, inner.height - 38 * unit)
    last = paint.draw_chart(surface, plot, steps / (steps[-1] or 1), values, paint.span(values, *include), unit)[-1]
    paint.disc(surface, last, 4 * unit, paint.SEATS[1])
    paint.write(surface, score_text(values[-1]), 15 * unit, inner.topright, "topright")
    paint.write(surface, f"step {steps[-1]:,.0f}", 12 * unit, inner.bottomright, "bottomright", paint.FAINT)
