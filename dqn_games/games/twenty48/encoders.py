"""Turns 2048 boards [B, size, size] into a network's input. pygame loads only for pixels."""

from typing import Any

import numpy as np

from dqn_games.games.game import BoardEncoding
from dqn_games.games.twenty48.slides import EXPONENTS, TILES
from dqn_games.support.arrays import Array, compiled

_LOG_TILES = (np.log(TILES + 1) / 16).astype(np.float32)
_MARGIN = 10  # pixels around a tile
_GAPS = 5  # a neighbour is at most a quarter, half, the same, double, or at least four times


def pixels(shape: tuple[int, ...], in_full: bool = False) -> BoardEncoding:
    import pygame

    from dqn_games.games.pixels import FRAME, Atlas

    side = FRAME // shape[0] * shape[0]
    atlas = Atlas(draw, pygame.Rect(0, 0, side, side), shape, values=EXPONENTS)
    return atlas.drawn_in_full if in_full else atlas


def draw(board: Array) -> Any:
    """Return the 700x700 pygame surface that pixel agents see. Stored agents depend on its exact bytes.

    A tile is a plain square whose brightness rises with its exponent, since digits would not survive at 60x60.
    """
    import pygame

    from dqn_games.games.pixels import FRAME

    frame = pygame.Surface((FRAME, FRAME), depth=32)
    frame.fill((0, 0, 0))
    cell = FRAME // len(board)
    for row, exponents in enumerate(board.tolist()):
        for column, k in enumerate(exponents):
            square = pygame.Rect(column * cell, row * cell, cell, cell).inflate(-2 * _MARGIN, -2 * _MARGIN)
            frame.fill((min(255, 15 + 24 * k), 15 + 15 * k, 15 + 6 * k), square)
    return frame


def log_tiles(boards: Array) -> Array:
    """Return float32 [B, size, size, 1]: ln(tile + 1) / 16."""
    return np.asarray(_LOG_TILES[boards][..., None])


@compiled
def neighbours(boards: Array) -> Array:
    """Return float32 [B, features]: each cell's tile, one-hot, then how each two adjacent tiles compare, one-hot.

    The comparisons are the same for a pattern of small tiles and of large ones, so one teaches the other.
    """
    size = boards.shape[1]
    cells = size * size * EXPONENTS
    features = np.zeros((len(boards), cells + 2 * size * (size - 1) * _GAPS), np.float32)
    for b in range(len(boards)):
        for cell in range(size * size):
            features[b, cell * EXPONENTS + boards[b, cell // size, cell % size]] = 1
        middle = cells + _GAPS // 2
        for i in range(size):
            for j in range(size - 1):
                for one, other in ((boards[b, i, j], boards[b, i, j + 1]), (boards[b, j, i], boards[b, j + 1, i])):
                    gap = max(-(_GAPS // 2), min(_GAPS // 2, one - other))
                    features[b, middle + gap] = one * other > 0  # an empty cell is compared with nothing
                    middle += _GAPS
    return features
