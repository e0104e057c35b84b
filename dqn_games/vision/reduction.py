"""The recipe's observation: a 700x700 colour frame, made gray and resized to 60x60."""

from collections.abc import Callable

import cv2
import numpy as np
import pygame

from dqn_games.support.arrays import Array

FRAME = 700
SIDE = 60


def reduce_frame(frame: pygame.Surface) -> Array:
    """A frame -> uint8 [60, 60], top row first."""
    bgra = np.frombuffer(pygame.image.tobytes(frame, "BGRA"), np.uint8).reshape(FRAME, FRAME, 4)
    gray = cv2.cvtColor(bgra, cv2.COLOR_BGRA2GRAY)
    # On bytes, OpenCV rounds one way with Intel's IPP and another without. Floats give IPP's bytes on every CPU.
    small = cv2.resize(gray.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    return np.asarray(np.rint(small).clip(0, 255), np.uint8)


def draw_and_reduce(draw: Callable[[Array], pygame.Surface], boards: Array) -> Array:
    """The definition of the pixel observation: boards [B, rows, columns] -> uint8 [B, 60, 60, 1]."""
    return np.stack([reduce_frame(draw(board)) for board in boards])[..., None]
