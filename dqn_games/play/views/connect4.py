"""This view shows Connect Four with falling discs, the winning line, and each move's value above its column."""

import numpy as np
import pygame

from dqn_games.games.connect4.lines import landing_row
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.play import paint
from dqn_games.play.paint import Point, figure, value_colours
from dqn_games.play.views.grid import Cells, GridView
from dqn_games.play.views.view import ActionAt, Marks, Moment
from dqn_games.support.arrays import Array


class ConnectFourView(GridView):
    game: ConnectFour
    in_a_sentence = "column {}"
    refusal = "Column {} is full."
    has_obvious_moves = shows_values = drops = True
    animation_seconds = 0.35

    def advice(self) -> str:
        return f"Click a column, type 1 to {self.game.actions}, or use ← → and Enter."

    def draw(self, surface: pygame.Surface, area: pygame.Rect, moment: Moment, marks: Marks) -> ActionAt:
        above = 0.3 * self.layout.rows if marks.value_room else 0
        grid, board, mover = self.grid(area, above), moment.state.board[0], int(moment.state.to_move[0])
        radius, last = grid.cell * 0.39, None
        if moment.action is not None:
            last = (landing_row(board, moment.action) + 1, moment.action)
        grid.frame(surface)
        self.coordinates(surface, area, grid)
        for (row, column), value in np.ndenumerate(board):
            paint.disc(surface, grid.centre(row, column), grid.cell * 0.42, paint.BACKGROUND)
            if value and (row, column) != last:
                paint.piece(surface, grid.centre(row, column), radius, value - 1)
        if marks.values is not None:
            self._bars(surface, grid, above, marks.values)
        if last is not None:
            centre = grid.centre(last[0] * marks.progress**2, last[1])
            paint.piece(surface, centre, radius, board[last] - 1)
            if marks.progress == 1:
                self._winning_lines(surface, grid, board)
                paint.disc(surface, centre, radius * 0.22, paint.INK)

        legal = np.flatnonzero(moment.state.legal[0]).tolist()
        landing = {column: (landing_row(board, column), column) for column in legal}
        for place in landing.values() if marks.choosing else ():
            paint.disc(surface, grid.centre(*place), radius * 0.16, paint.blend(paint.SEATS[mover], paint.CARD, 0.4))
        for ghost in (marks.hover, marks.played):
            if ghost in landing:
                paint.piece(surface, grid.centre(*landing[ghost]), radius, mover, fade=0.5)
        for column, colour, word in marks.moves():
            if word and column in landing:
                grid.ring(surface, landing[column], colour, word)

        def action_at(point: Point) -> int | None:
            column = grid.place_at(point)[1]
            return column if area.collidepoint(point) and 0 <= column < self.game.actions else None

        return action_at

    def _bars(self, surface: pygame.Surface, grid: Cells, above: float, values: Array) -> None:
        """Draw each value up from the middle line toward a win, and down toward a loss."""
        top, bottom = grid.rect.top - (above - 0.32) * grid.cell, grid.rect.top - 0.2 * grid.cell
        best, middle = np.nanmax(values), (top + bottom) / 2
        reach = (bottom - top) / 2 / max(1.0, float(np.nanmax(np.abs(values))))
        for column, colour in value_colours(self.game, values).items():
            x, value = grid.centre(0, column)[0], float(values[column])
            track = pygame.Rect(x - 0.3 * grid.cell, top, 0.6 * grid.cell, bottom - top)
            paint.box(surface, track, paint.CARD, 3)
            start, end = sorted((middle, middle - reach * value))
            surface.fill(colour, (track.left, round(start), track.width, max(2, round(end) - round(start))))
            ink = paint.INK if value == best else paint.FAINT
            paint.write(surface, figure(value), grid.cell * 0.25, (x, top - 2), "midbottom", ink, value == best)
        pygame.draw.line(surface, paint.FAINT, (grid.rect.left, middle), (grid.rect.right, middle))
        for word, y in (("win", top + 5), ("0", middle), ("loss", bottom - 5)):
            paint.write(surface, word, grid.cell * 0.2, (grid.rect.left - 4, y), "midright", paint.FAINT)

    def _winning_lines(self, surface: pygame.Surface, grid: Cells, board: Array) -> None:
        discs = board.ravel()[self.game.lines]
        is_won = (discs[:, 0] != 0) & (discs == discs[:, :1]).all(axis=1)
        for line in self.game.lines[is_won]:
            centres = [grid.centre(*self.layout.places[cell]) for cell in line]
            pygame.draw.line(surface, paint.INK, centres[0], centres[-1], max(2, grid.cell // 12))
            for centre in centres:
                paint.disc(surface, centre, grid.cell * 0.45, paint.INK, ring=0.14)
