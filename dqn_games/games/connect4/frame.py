"""Draws the 700x700 frame that pixel agents see. Stored agents depend on its exact bytes."""

import pygame

from dqn_games.games.pixels import FRAME
from dqn_games.support.arrays import Array

_BACKGROUND = (0, 0, 0)
_BOARD = (0, 0, 255)
_DISCS = (_BACKGROUND, (255, 255, 0), (255, 60, 60))  # in gray, 0, 226 and 118 on the board's 29


def board_area(shape: tuple[int, ...]) -> pygame.Rect:
    rows, columns = shape
    cell = FRAME // max(rows, columns)
    return pygame.Rect((FRAME - columns * cell) // 2, FRAME - rows * cell, columns * cell, rows * cell)


def draw(board: Array) -> pygame.Surface:
    frame = pygame.Surface((FRAME, FRAME), depth=32)
    frame.fill(_BACKGROUND)
    area = board_area(board.shape)
    frame.fill(_BOARD, area)
    cell = area.width // board.shape[1]
    for row, discs in enumerate(board):
        for column, disc in enumerate(discs):
            centre = (area.left + column * cell + cell // 2, area.top + row * cell + cell // 2)
            pygame.draw.circle(frame, _DISCS[disc], centre, cell * 42 // 100)
    return frame
