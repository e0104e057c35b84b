"""Turns a video game's frames into what a network sees: small gray pictures, a few in a row."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import cv2
import numpy as np

from dqn_games.support.arrays import Array, compiled
from dqn_games.support.errors import InputError

Reduction = Literal["area", "cubic"]

_CHANNELS = (1, 3, 4)  # gray, RGB and RGBA
MOTION_GAIN = np.float32(1 / 64)  # a change of 64 gray levels becomes an input of 1


def is_picture(shape: tuple[int, ...], smallest_side: int = 5) -> bool:
    """Return whether an array of this shape can be a frame: gray, or with its colours on the last or first axis."""
    if len(shape) == 3 and shape[2] in _CHANNELS:
        shape = shape[:2]
    elif len(shape) == 3 and shape[0] in _CHANNELS:
        shape = shape[1:]
    return len(shape) == 2 and min(shape) >= smallest_side


def as_bytes(frame: Any) -> Array:
    """Return a frame as uint8 [height, width, channels], or raise InputError. Floats may run up to 1 or up to 255."""
    pixels = np.asarray(frame)
    if pixels.dtype.kind not in "biuf" or not is_picture(pixels.shape, smallest_side=1):
        given = f"an array of the shape {pixels.shape}" if pixels.ndim else type(frame).__name__
        raise InputError(f"a frame must be an array of height x width x 3, not {given}")
    if pixels.ndim == 3 and pixels.shape[2] not in _CHANNELS:
        if len(pixels) == 4:
            raise InputError("a frame of 4 x height x width may be a stack of frames; give them one at a time")
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.dtype != np.uint8:
        darkest, brightest = pixels.min(), pixels.max()
        if not 0 <= darkest <= brightest <= 255:
            raise InputError(f"a frame's numbers must run from 0 to 255 or 0 to 1, not {darkest:g} to {brightest:g}")
        is_up_to_one = pixels.dtype.kind in "bf" and brightest <= 1
        pixels = np.rint(pixels * (255.0 if is_up_to_one else 1.0)).astype(np.uint8)
    return np.atleast_3d(pixels)


def as_rgb(frame: Any) -> Array:
    """Return a frame as uint8 [height, width, 3]."""
    pixels = as_bytes(frame)
    return np.ascontiguousarray(np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3)))


def reduce(frame: Any, side: int, reduction: Reduction) -> Array:
    """Make a frame gray and small: uint8 [side, side].

    "area" averages all the pixels that a small one covers. "cubic" is the recipe's way. It reads only 16 of them, so
    it can miss a small ball.
    """
    gray = _gray(as_bytes(frame))
    if reduction == "area":
        while min(gray.shape) >= 4 * side:  # OpenCV halves a picture many times faster than it resizes by other factors
            gray = cv2.resize(gray, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.resize(gray, (side, side), interpolation=cv2.INTER_AREA))
    # On bytes, OpenCV rounds one way with Intel's IPP and another without. Floats give IPP's bytes on every CPU.
    small = cv2.resize(gray.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
    return np.asarray(np.rint(small).clip(0, 255), np.uint8)


def _gray(pixels: Array) -> Array:
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    code = cv2.COLOR_RGB2GRAY if pixels.shape[2] == 3 else cv2.COLOR_RGBA2GRAY
    sideways = pixels.swapaxes(0, 1)
    if sideways.flags.c_contiguous:  # pygame's arrays lie so in memory, and this way is 16 times as fast for them
        return np.asarray(cv2.transpose(cv2.cvtColor(sideways, code)))
    return np.asarray(cv2.cvtColor(pixels, code))


def as_planes(stacks: Array) -> Array:
    """The encoder `pixels` gives the frames as they are: uint8 [B, F, side, side] -> [B, side, side, F]."""
    return np.ascontiguousarray(np.moveaxis(stacks, 1, 3))


def motion_planes(stacks: Array) -> Array:
    """The encoder `pixels_motion`: uint8 [B, F, side, side] -> float32 [B, side, side, F].

    The last plane is the newest frame, less its mean brightness. Each other plane is the change from one frame to the
    next. Those are zero wherever nothing moves, so a small ball stands out from the start of training.
    """
    count, frames, rows, columns = stacks.shape
    flat = np.ascontiguousarray(stacks).reshape(count, frames, rows * columns)
    planes = _aligned_floats(stacks.size).reshape(count, rows * columns, frames)
    _motion_kernel(frames)(flat, planes)
    return planes.reshape(count, rows, columns, frames)


def _aligned_floats(count: int) -> Array:
    """TensorFlow copies what it is fed, unless that starts at a multiple of 64 bytes."""
    room = np.empty(count + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + count]


@cache
def _motion_kernel(frames: int) -> Callable[[Array, Array], None]:
    """The loop is nine times as fast when it is compiled for a known number of frames."""

    def kernel(stacks: Array, planes: Array) -> None:
        count, _, pixels = stacks.shape
        for b in range(count):
            brightness = np.float32(stacks[b, frames - 1].sum() / pixels)
            for p in range(pixels):
                for f in range(frames - 1):
                    planes[b, p, f] = (np.float32(stacks[b, f + 1, p]) - np.float32(stacks[b, f, p])) * MOTION_GAIN
                planes[b, p, frames - 1] = (np.float32(stacks[b, frames - 1, p]) - brightness) * MOTION_GAIN

    return compiled(kernel)
