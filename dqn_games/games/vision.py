"""Turns a video game's frames into what a network sees: a few small gray pictures in a row, and the newest's colours.

The eye, too, sees motion mostly by brightness. Two planes of colour cost much less than colour in every frame would.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np

from dqn_games.support.arrays import Array, compiled
from dqn_games.support.errors import InputError

Reduction = Literal["area", "cubic"]
Levels = tuple[float, float]
"""The numbers that stand for black and for white in a frame."""

BYTES: Levels = (0, 255)
COLOUR_PLANES = 2  # how red and how blue each pixel is: Cr and Cb, as in JPEG
NO_COLOUR = 128  # is what those planes hold for a gray pixel

_CHANNELS = (1, 3, 4)  # gray, RGB and RGBA
_OVERSHOOT = 0.25  # of the range; a cubic resize gives numbers a little beyond black and white


class Contrast(NamedTuple):
    """Each kind of plane is multiplied by its own gain, before the network sees it."""

    changes: float
    brightness: float
    colour: float
    mean_kept: float  # of a plane's mean, so that a colour or a flash which fills the whole screen is still seen

    def gains(self, frames: int, depth: int) -> Array:
        """Return a gain for each of the planes that `motion_planes` gives."""
        return np.array([self.changes] * (frames - 1) + [self.brightness] + [self.colour] * (depth - frames), "float32")


# What moves is small and faint, and the scenery is large and bright. With equal gains, the scenery drowns the ball.
CONTRAST = Contrast(changes=1 / 32, brightness=1 / 80, colour=1 / 256, mean_kept=1 / 8)
RAW_CONTRAST = Contrast(changes=1 / 64, brightness=1 / 64, colour=1 / 64, mean_kept=0)  # with `game.raw_frames`


def is_picture(shape: tuple[int, ...], smallest_side: int = 5) -> bool:
    """Return whether an array of this shape can be a frame: gray, or with its colours on the last or first axis."""
    if len(shape) == 3 and shape[2] in _CHANNELS:
        shape = shape[:2]
    elif len(shape) == 3 and shape[0] in _CHANNELS:
        shape = shape[1:]
    return len(shape) == 2 and min(shape) >= smallest_side


def as_bytes(frame: Any, levels: Levels | None) -> Array:
    """Return a frame as uint8 [height, width, channels], or raise InputError.

    Without `levels`, floats that stay within 1 are taken to run to 1. That guess is good enough for showing a picture.
    """
    pixels = np.asarray(frame)
    if pixels.dtype.kind not in "biuf" or not is_picture(pixels.shape, smallest_side=1):
        given = f"an array of the shape {pixels.shape}" if pixels.ndim else type(frame).__name__
        raise InputError(f"a frame must be an array of height x width x 3, not {given}")
    if pixels.ndim == 3 and pixels.shape[2] not in _CHANNELS:
        if len(pixels) == 4:
            raise InputError("a frame of 4 x height x width may be a stack of frames; give them one at a time")
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.dtype == np.uint8 and levels in (None, BYTES):
        return np.atleast_3d(pixels)

    darkest, brightest = float(pixels.min()), float(pixels.max())
    is_up_to_one = pixels.dtype.kind in "bf" and brightest <= 1
    black, white = levels or (0, 1 if is_up_to_one else 255)
    margin = _OVERSHOOT * (white - black)
    if not black - margin <= darkest <= brightest <= white + margin:
        raise InputError(
            f"a frame's numbers run from {darkest:g} to {brightest:g}, but black is {black:g} and white is {white:g}. "
            "Make observation_space say what they are"
        )
    scaled = (pixels - float(black)) * (255 / (white - black))
    return np.atleast_3d(np.rint(scaled).clip(0, 255).astype(np.uint8))


def as_rgb(frame: Any) -> Array:
    """Return a frame for people to look at: uint8 [height, width, 3]."""
    pixels = as_bytes(frame, None)
    return np.ascontiguousarray(np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3)))


def reduce(pixels: Array, side: int, reduction: Reduction) -> Array:
    """Make a frame from `as_bytes` gray and small: uint8 [side, side]."""
    return resized(_gray(pixels), side, reduction, halved_from=4)


def reduce_in_colour(pixels: Array, side: int, reduction: Reduction) -> Array:
    """Make a frame from `as_bytes` small: uint8 [3, side, side], which are its brightness and its colour planes."""
    if pixels.shape[2] == 1:
        gray = reduce(pixels, side, reduction)
        return np.stack([gray, *COLOUR_PLANES * [np.full_like(gray, NO_COLOUR)]])
    is_sideways = _is_sideways(pixels)
    small = resized(pixels.swapaxes(0, 1) if is_sideways else pixels, side, reduction)
    planes = cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb)
    return np.asarray(planes.transpose(2, 1, 0) if is_sideways else planes.transpose(2, 0, 1))


def as_picture(planes: Array) -> Array:
    """Undo `reduce_in_colour`, but for the size: uint8 [3, side, side] -> [side, side, 3]."""
    return np.asarray(cv2.cvtColor(np.dstack(list(planes)), cv2.COLOR_YCrCb2RGB))


def resized(pixels: Array, side: int, reduction: Reduction, halved_from: int = 2) -> Array:
    """The reduction "area" averages all the pixels that a small one covers.

    "cubic" is the recipe's way. It reads only 16 of them, so it can miss a small ball.
    """
    if reduction == "area":
        while min(pixels.shape[:2]) >= halved_from * side:  # OpenCV halves many times faster than it resizes otherwise
            pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA))
    # On bytes, OpenCV rounds one way with Intel's IPP and another without. Floats give IPP's bytes on every CPU.
    small = cv2.resize(pixels.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
    return np.asarray(np.rint(small).clip(0, 255), np.uint8)


def _gray(pixels: Array) -> Array:
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    code = cv2.COLOR_RGB2GRAY if pixels.shape[2] == 3 else cv2.COLOR_RGBA2GRAY
    if _is_sideways(pixels):
        return np.asarray(cv2.transpose(cv2.cvtColor(pixels.swapaxes(0, 1), code)))
    return np.asarray(cv2.cvtColor(pixels, code))


def _is_sideways(pixels: Array) -> bool:
    """Pygame's arrays lie in memory column by column. OpenCV reads them 16 times as fast if it is given them so."""
    return bool(pixels.swapaxes(0, 1).flags.c_contiguous)


def as_planes(stacks: Array) -> Array:
    """The encoder `pixels` gives the frames as they are: uint8 [B, F, side, side] -> [B, side, side, F]."""
    return np.ascontiguousarray(np.moveaxis(stacks, 1, 3))


def motion_planes(stacks: Array, frames: int, contrast: Contrast) -> Array:
    """The encoder `pixels_motion`: uint8 [B, planes, side, side] -> float32 [B, side, side, planes].

    The first planes are the changes from one frame to the next. They are zero wherever nothing moves, so a small ball
    stands out from the start of training. Then come the newest frame and any colour planes, each less its mean.
    """
    count, depth, rows, columns = stacks.shape
    flat = np.ascontiguousarray(stacks).reshape(count, depth, rows * columns)
    planes = _aligned_floats(stacks.size).reshape(count, rows * columns * depth)
    _motion_kernel(depth, frames - 1)(flat, planes, contrast.gains(frames, depth), float(contrast.mean_kept))
    return planes.reshape(count, rows, columns, depth)


def _aligned_floats(count: int) -> Array:
    """TensorFlow copies what it is fed, unless that starts at a multiple of 64 bytes."""
    room = np.empty(count + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + count]


@cache
def _motion_kernel(depth: int, changes: int) -> Callable[[Array, Array, Array, float], None]:
    """The loop is many times as fast when it is compiled for a known number of planes, and writes one flat row."""

    def kernel(stacks: Array, rows: Array, gains: Array, mean_kept: float) -> None:
        count, _, pixels = stacks.shape
        for b in range(count):
            stack, row = stacks[b], rows[b]
            centres = np.zeros(depth, np.float32)
            for f in range(changes, depth):
                mean = stack[f].sum() / pixels
                centres[f] = mean - mean_kept * (mean - NO_COLOUR)
            for p in range(pixels):
                for f in range(depth):
                    if f < changes:
                        difference = np.float32(stack[f + 1, p]) - np.float32(stack[f, p])
                    else:
                        difference = np.float32(stack[f, p]) - centres[f]
                    row[p * depth + f] = difference * gains[f]

    return compiled(kernel)
