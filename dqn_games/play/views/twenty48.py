"""This view shows 2048 with sliding tiles, which the arrows or W A S D move."""

from string import ascii_lowercase
from types import MappingProxyType

import numpy as np
import pygame
from rich.text import Text

from dqn_games.games.game import Game
from dqn_games.games.twenty48.slides import TILES
from dqn_games.play import paint
from dqn_games.play.paint import Point
from dqn_games.play.views.grid import Cells
from dqn_games.play.views.view import ActionAt, Marks, Moment, View
from dqn_games.support.arrays import Array

_KEYS = (pygame.K_UP, pygame.K_RIGHT, pygame.K_DOWN, pygame.K_LEFT, pygame.K_w, pygame.K_d, pygame.K_s, pygame.K_a)
_WORDS = (*"wdsa", "\x1b[a", "\x1b[c", "\x1b[b", "\x1b[d")  # then the arrow keys of a terminal, in lower case
_ARROWS = "↑→↓←"


class Twenty48View(View):
    keys = MappingProxyType({key: n % 4 for n, key in enumerate(_KEYS)})
    aliases = MappingProxyType({word: n % 4 for n, word in enumerate(_WORDS)})
    how_to_type = "w, a, s or d"
    has_obvious_moves = True
    animation_seconds = 0.1

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self.moves_a_second = 8

    def text(self, moment: Moment, marks: Marks) -> Text:
        return tiles_text(moment.state.board[0])

    def advice(self) -> str:
        return "Slide with the arrows or W A S D, or click toward an edge."

    def off_board(self) -> set[int]:
        return set()

    def draw(self, surface: pygame.Surface, area: pygame.Rect, moment: Moment, marks: Marks) -> ActionAt:
        board = moment.state.board[0]
        cell = int(min(area.size) / (len(board) + 0.2))
        grid = Cells(pygame.Rect(0, 0, cell * len(board), cell * len(board)), cell)
        grid.rect.center = area.center
        grid.frame(surface)
        for row, column in np.ndindex(board.shape):
            _tile(surface, grid, row, column, board[row, column] if marks.progress == 1 or not moment.before else 0)
        if marks.progress < 1 and moment.before and moment.action is not None:
            before = moment.before.board[0]
            for start, end in slides(before, moment.action):
                row, column = (a + (b - a) * marks.progress for a, b in zip(start, end, strict=True))
                _tile(surface, grid, row, column, before[start])
        rect = grid.rect
        for action, colour, _ in marks.moves():
            edge = pygame.Vector2((rect.midtop, rect.midright, rect.midbottom, rect.midleft)[action])
            inside = edge.lerp(rect.center, 0.08)
            paint.disc(surface, (inside.x, inside.y), rect.width * 0.045, colour)
            paint.write(surface, _ARROWS[action], rect.width * 0.06, (inside.x, inside.y), "center", paint.CARD)

        def action_at(point: Point) -> int | None:
            """A click slides toward the nearest edge."""
            right, down = point[0] - rect.centerx, point[1] - rect.centery
            return int(np.argmax([-down, right, down, -right])) if rect.collidepoint(point) else None

        return action_at


def cell_name(row: int, column: int) -> str:
    """Columns are letters and rows are numbers, from a1 at the top left."""
    return f"{ascii_lowercase[column]}{row + 1}"


def tiles_text(board: Array, name_empty_cells: bool = False) -> Text:
    text = Text()
    for row, exponents in enumerate(board.tolist()):
        for column, exponent in enumerate(exponents):
            if exponent:
                text.append(f"{TILES[exponent]:>6}", "bold yellow" if exponent > 6 else "")
            else:
                text.append(f"{cell_name(row, column) if name_empty_cells else '.':>6}", "dim")
        text.append("\n")
    return text


def _tile(surface: pygame.Surface, grid: Cells, row: float, column: float, exponent: int) -> None:
    square = pygame.Rect(0, 0, grid.cell * 0.9, grid.cell * 0.9)
    x, y = grid.centre(row, column)
    square.center = (round(x), round(y))
    # Pale blue to deep blue up to 64, then pale yellow to deep orange.
    if exponent <= 6:
        colour = paint.blend((226, 236, 246), (0, 114, 178), (exponent - 1) / 5) if exponent else paint.CARD
    else:
        colour = paint.blend((244, 228, 120), (213, 94, 0), min(1, (exponent - 7) / 6))
    paint.box(surface, square, colour, grid.cell * 0.08)
    if exponent:
        label, ink = str(TILES[exponent]), paint.INK if exponent in (5, 6) else paint.BACKGROUND
        paint.write(surface, label, grid.cell * min(0.4, 1.08 / len(label)), square.center, "center", ink, True)


def slides(board: Array, action: int) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """Return where each tile of a 2048 board starts and ends, as (row, column)."""
    cells = np.arange(board.size).reshape(board.shape)
    lines = (cells.T, cells[:, ::-1], cells.T[:, ::-1], cells)[action]  # each begins at the wall that is moved toward
    moves = []
    for line in lines.tolist():
        place, waiting = -1, 0  # where the last tile came to rest, and that tile if it can still merge
        for cell in line:
            tile = board.flat[cell]
            if not tile:
                continue
            if tile == waiting:
                waiting = 0
            else:
                place, waiting = place + 1, tile
            moves.append((divmod(cell, len(board)), divmod(line[place], len(board))))
    return moves
