"""The recipe's observation: a 700x700 colour frame, made gray and resized to 60x60."""

from collections.abc import Callable

import numpy as np
import pygame

from dqn_games.games.vision import reduce
from dqn_games.support.arrays import Array

FRAME = 700
SIDE = 60


def reduce_frame(frame: pygame.Surface) -> Array:
    """A frame -> uint8 [60, 60], top row first."""
    rgba = np.frombuffer(pygame.image.tobytes(frame, "RGBA"), np.uint8).reshape(FRAME, FRAME, 4)
    return reduce(rgba, SIDE, "cubic")


def draw_and_reduce(draw: Callable[[Array], pygame.Surface], boards: Array) -> Array:
    """The definition of the pixel observation: boards [B, rows, columns] -> uint8 [B, 60, 60, 1]."""
    return np.stack([reduce_frame(draw(board)) for board in boards])[..., None]
