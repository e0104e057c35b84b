"""The 700x700 frame that pixel agents see. Stored agents depend on its exact bytes.

A tile is a plain square whose brightness rises with its exponent: digits would not survive at 60x60.
"""

import pygame

from dqn_games.games.reduction import FRAME
from dqn_games.support.arrays import Array

_GAP = 10


def board_area(shape: tuple[int, ...]) -> pygame.Rect:
    side = FRAME // shape[0] * shape[0]
    return pygame.Rect(0, 0, side, side)


def draw(board: Array) -> pygame.Surface:
    frame = pygame.Surface((FRAME, FRAME), depth=32)
    frame.fill((0, 0, 0))
    cell = FRAME // len(board)
    for row, exponents in enumerate(board.tolist()):
        for column, k in enumerate(exponents):
            square = pygame.Rect(column * cell, row * cell, cell, cell).inflate(-2 * _GAP, -2 * _GAP)
            frame.fill((min(255, 15 + 24 * k), 15 + 15 * k, 15 + 6 * k), square)
    return frame
