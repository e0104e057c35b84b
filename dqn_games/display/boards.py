"""Boards as people see them, which has nothing to do with the frame that a pixel agent sees."""

from dataclasses import dataclass

import numpy as np
import pygame

from dqn_games.arrays import Array
from dqn_games.display import paint
from dqn_games.display.paint import Point
from dqn_games.display.sitting import Moment
from dqn_games.games.connect4.lines import landing_row
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.contract import Game
from dqn_games.games.twenty48.tiles import TILES


@dataclass(frozen=True)
class Marks:
    progress: float = 1.0  # of the last move's animation
    hover: int | None = None
    hint: int | None = None
    better: int | None = None  # in a review: what should have been played instead of the last move


class GridBoard:
    """Any game's cells. A click plays the cell, or its column, where the game's actions are those."""

    headroom = 0  # rows kept free above the board

    def __init__(self, game: Game, area: pygame.Rect) -> None:
        self.game, self.columns = game, game.shape[-1]
        self.rows = int(np.prod(game.shape)) // self.columns
        self.cell = max(1, int(min(area.width / (self.columns + 0.2), area.height / (self.rows + self.headroom + 0.2))))
        self.rect = pygame.Rect(0, 0, self.columns * self.cell, self.rows * self.cell)
        self.rect.center = (area.centerx, area.centery + self.headroom * self.cell // 2)

    def action_at(self, point: Point) -> int | None:
        row, column = (int((point[i] - self.rect.topleft[i]) // self.cell) for i in (1, 0))
        if not (0 <= column < self.columns and -self.headroom <= row < self.rows):
            return None
        if self.game.actions == self.columns:
            return column
        return row * self.columns + column if self.game.actions == self.rows * self.columns else None

    def draw(self, surface: pygame.Surface, moment: Moment, marks: Marks) -> None:
        self._frame(surface)
        for (row, column), value in np.ndenumerate(moment.state.board[0].reshape(self.rows, self.columns)):
            centre = self._centre(row, column)
            paint.disc(surface, centre, self.cell * 0.42, paint.BACKGROUND)
            if value and self.game.cell_values <= 3:
                paint.piece(surface, centre, self.cell * 0.39, value - 1)
            elif value:
                paint.write(surface, str(value), self.cell * 0.4, centre, "center")
            for action, colour in ((marks.hover, paint.FAINT), (marks.hint, paint.GOOD)):
                if action is not None and action == self.action_at(centre):
                    paint.disc(surface, centre, self.cell * 0.44, colour, ring=0.12)

    def _frame(self, surface: pygame.Surface) -> None:
        paint.box(surface, self.rect.inflate(self.cell * 0.16, self.cell * 0.16), paint.BOARD, self.cell * 0.16)

    def _centre(self, row: float, column: float) -> Point:
        return self.rect.left + (column + 0.5) * self.cell, self.rect.top + (row + 0.5) * self.cell


class DiscBoard(GridBoard):
    headroom = 1
    game: ConnectFour

    def draw(self, surface: pygame.Surface, moment: Moment, marks: Marks) -> None:
        board, radius, last = moment.state.board[0], self.cell * 0.39, None
        if moment.action is not None:
            last = (landing_row(board, moment.action) + 1, moment.action)
        self._frame(surface)
        for (row, column), value in np.ndenumerate(board):
            paint.disc(surface, self._centre(row, column), self.cell * 0.42, paint.BACKGROUND)
            if value and (row, column) != last:
                paint.piece(surface, self._centre(row, column), radius, value - 1)
        for column in range(self.columns):
            paint.write(surface, str(column + 1), self.cell * 0.26, self._centre(-0.85, column), "center", paint.FAINT)
        if marks.hover is not None:
            mover = int(moment.state.to_move[0])
            paint.piece(surface, self._centre(-1.08, marks.hover), radius, mover)
            paint.piece(surface, self._centre(landing_row(board, marks.hover), marks.hover), radius, mover, fade=0.7)
        if marks.hint is not None:
            self._ring(surface, landing_row(board, marks.hint), marks.hint, "hint")
        if last is None:
            return
        centre = self._centre(-1 + (last[0] + 1) * marks.progress**2, last[1])
        paint.piece(surface, centre, radius, board[last] - 1)
        if marks.progress == 1:
            self._winning_lines(surface, board)
            paint.disc(surface, centre, radius * 0.22, paint.INK)
        if marks.better is not None:
            paint.write(surface, "✗", self.cell * 0.8, centre, "center", paint.BACKGROUND, bold=True)
            self._ring(surface, landing_row(board, marks.better), marks.better, "better")

    def _ring(self, surface: pygame.Surface, row: int, column: int, word: str) -> None:
        paint.disc(surface, self._centre(row, column), self.cell * 0.44, paint.GOOD, ring=0.14)
        paint.write(surface, word, self.cell * 0.19, self._centre(row, column), "center")

    def _winning_lines(self, surface: pygame.Surface, board: Array) -> None:
        discs = board.ravel()[self.game.lines]
        for line in self.game.lines[(discs[:, 0] != 0) & (discs == discs[:, :1]).all(axis=1)]:
            centres = [self._centre(*divmod(int(cell), self.columns)) for cell in line]
            pygame.draw.line(surface, paint.INK, centres[0], centres[-1], max(2, self.cell // 12))
            for centre in centres:
                paint.disc(surface, centre, self.cell * 0.45, paint.INK, ring=0.14)


class TileBoard(GridBoard):
    def action_at(self, point: Point) -> int | None:
        """A click slides toward the nearest edge."""
        if not self.rect.collidepoint(point):
            return None
        right, down = point[0] - self.rect.centerx, point[1] - self.rect.centery
        return int(np.argmax([-down, right, down, -right]))

    def draw(self, surface: pygame.Surface, moment: Moment, marks: Marks) -> None:
        self._frame(surface)
        board = moment.state.board[0]
        for row, column in np.ndindex(board.shape):
            self._tile(surface, row, column, board[row, column] if marks.progress == 1 or not moment.before else 0)
        if marks.progress < 1 and moment.before and moment.action is not None:
            before = moment.before.board[0]
            for start, end in slides(before, moment.action):
                row, column = (a + (b - a) * marks.progress for a, b in zip(start, end, strict=True))
                self._tile(surface, row, column, before[start])
        for action, colour in ((marks.hover, paint.FAINT), (marks.hint, paint.GOOD)):
            if action is not None:
                edge = (self.rect.midtop, self.rect.midright, self.rect.midbottom, self.rect.midleft)[action]
                inside = pygame.Vector2(edge).lerp(self.rect.center, 0.08)
                paint.disc(surface, (inside.x, inside.y), self.rect.width * 0.045, colour)
                paint.write(surface, "↑→↓←"[action], self.rect.width * 0.06, (inside.x, inside.y), "center", paint.CARD)

    def _tile(self, surface: pygame.Surface, row: float, column: float, exponent: int) -> None:
        square = pygame.Rect(0, 0, self.cell * 0.9, self.cell * 0.9)
        x, y = self._centre(row, column)
        square.center = (round(x), round(y))
        # Pale blue to deep blue up to 64, then pale yellow to deep orange.
        if exponent <= 6:
            colour = paint.blend((226, 236, 246), (0, 114, 178), (exponent - 1) / 5) if exponent else paint.CARD
        else:
            colour = paint.blend((244, 228, 120), (213, 94, 0), min(1, (exponent - 7) / 6))
        paint.box(surface, square, colour, self.cell * 0.08)
        if exponent:
            label, ink = str(TILES[exponent]), paint.INK if exponent in (5, 6) else paint.BACKGROUND
            paint.write(surface, label, self.cell * min(0.4, 1.08 / len(label)), square.center, "center", ink, True)


def slides(board: Array, action: int) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """Where each tile of a 2048 board starts and ends, as (row, column)."""
    grid = np.arange(board.size).reshape(board.shape)
    moves = []
    for line in (grid.T, grid[:, ::-1], grid.T[:, ::-1], grid)[action].tolist():
        place, waiting = -1, 0
        for cell in line:
            if tile := board.flat[cell]:
                place, waiting = (place, 0) if tile == waiting else (place + 1, tile)
                moves.append((divmod(cell, len(board)), divmod(line[place], len(board))))
    return moves


def board_for(game: Game, area: pygame.Rect) -> GridBoard:
    return {"connect4": DiscBoard, "2048": TileBoard}.get(game.name, GridBoard)(game, area)
