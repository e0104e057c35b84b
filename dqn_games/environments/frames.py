"""Shows an environment to a pixel agent, whose observation is the last few frames, made small."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pygame
from gymnasium import spaces

from dqn_games.environments.spaces import Observations
from dqn_games.games import vision
from dqn_games.games.game import MAX_CELLS, BoardEncoding
from dqn_games.games.vision import BYTES, COLOUR_PLANES, Levels, Reduction, is_picture
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError

_LONGEST_STACK = 16
_WIDEST_LEVELS = 2**16


class Camera(NamedTuple):
    """A camera says how frames are taken. Its fields are the settings of the same names in `[game]`."""

    frames: int = 4
    frame_size: int = 60
    reduction: Reduction = "area"
    colour: bool = True
    raw_frames: bool = False

    @property
    def shape(self) -> tuple[int, int, int]:
        """A board is the gray frames, oldest first, and then any colour planes of the newest."""
        return self.frames + COLOUR_PLANES * self.colour, self.frame_size, self.frame_size

    @property
    def contrast(self) -> vision.Contrast:
        return vision.RAW_CONTRAST if self.raw_frames else vision.CONTRAST

    def levels_in(self, space: Any) -> Levels | None:
        """Return the numbers for black and white that a space declares. What `render` draws has no space."""
        if self.raw_frames:
            return None
        if space is None:
            return BYTES
        black, white = float(space.low.min()), float(space.high.max())
        if not 0 < white - black <= _WIDEST_LEVELS:
            raise InputError(
                f"its frames are declared to run from {black:g} to {white:g}. Say which numbers are black and white, "
                f"as in observation_space = Box(0, 1, {space.shape}) or Box(0, 255, {space.shape})"
            )
        return black, white

    def board_of(self, frames: Any, levels: Levels | None) -> Array:
        """Reduce the newest frames of a stack. If there are too few, the oldest stands for the missing ones."""
        small = [self.reduced(frame, levels) for frame in list(frames)[-self.frames :]]
        small = small[:1] * (self.frames - len(small)) + small
        older = [planes[:1] for planes in small[:-1]]
        return np.concatenate([*older, small[-1]])

    def pictures_of(self, boards: Array) -> Array:
        """Return the small frames of boards as uint8 [B, F, side, side, 3]. Only the newest has kept its colours."""
        pictures = boards[:, : self.frames, :, :, None].repeat(3, axis=4)
        if self.colour:
            for stack, board in zip(pictures, boards, strict=True):
                stack[-1] = vision.as_picture(board[self.frames - 1 :])
        return pictures

    def reduced(self, frame: Any, levels: Levels | None) -> Array:
        """Return one frame's planes: its brightness, and then any of colour."""
        pixels = vision.as_bytes(frame, levels)
        if self.colour:
            return vision.reduce_in_colour(pixels, self.frame_size, self.reduction)
        return vision.reduce(pixels, self.frame_size, self.reduction)[None]


def is_large_picture(space: Any) -> bool:
    """Such an observation has too many numbers for a dense network, so it is always learned from as a frame."""
    if not isinstance(space, spaces.Box) or math.prod(space.shape) <= MAX_CELLS:
        return False
    is_stack = space.shape[0] <= _LONGEST_STACK and is_picture(space.shape[1:])
    return is_picture(space.shape) or is_stack


def observes_frames(space: Any, can_draw: bool) -> bool:
    """Return whether the observations are the frames. A small grid of numbers is no frame, if the game draws too."""
    if is_large_picture(space):
        return True
    may_be_frame = isinstance(space, spaces.Box) and is_picture(space.shape)
    return may_be_frame and (not can_draw or bool((space.high == 255).all()))


def _gives_stacks(env: Any, camera: Camera) -> bool:
    """Return whether each observation is several frames, oldest first, as `FrameStackObservation` gives them."""
    shape = env.observation_space.shape
    if env.has_wrapper_attr("stack_size") and env.get_wrapper_attr("stack_size") == shape[0]:
        return len(shape) > 2
    four_gray_frames = len(shape) == 3 and shape[0] == 4 and shape[2] > 4  # RGBA never has its colours first
    if is_picture(shape) and not four_gray_frames:
        return False
    if len(shape) == 3 and shape[0] > camera.frames:  # these may be planes, and none of those may be dropped
        raise InputError(f"an observation has {shape[0]} planes; to see them all, add --set game.frames={shape[0]}")
    return True


class Frames(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Its observation is a camera's board. At the start, the first frame stands for them all."""

    def __init__(self, env: Any, camera: Camera, from_observations: bool) -> None:
        super().__init__(env)
        self._camera, self._from_observations = camera, from_observations
        self._levels = camera.levels_in(env.observation_space if from_observations else None)
        self._levels_are_doubtful = self._levels == BYTES
        self._gives_stacks = from_observations and _gives_stacks(env, camera)
        self._frame: Any = None  # the newest, at its full size
        self._board = np.zeros(camera.shape, np.uint8)

    def reset(self, **options: Any) -> tuple[Array, Any]:
        observation, info = self.env.reset(**options)
        self._board = self._camera.board_of(self._frames_in(observation), self._levels)
        return self._board, info

    def step(self, action: Any) -> tuple[Array, Any, bool, bool, Any]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        camera, frames = self._camera, self._frames_in(observation)
        if self._gives_stacks:
            self._board = camera.board_of(frames, self._levels)
        else:
            older = self._board[1 : camera.frames]
            self._board = np.concatenate([older, camera.reduced(frames[0], self._levels)])
        return self._board, reward, terminated, truncated, info

    def render(self) -> Any:
        if getattr(self.env.unwrapped, "gives_small_frames", False):
            return self.env.render()
        return vision.as_bytes(self._frame, self._levels)

    def _frames_in(self, observation: Any) -> Any:
        """Return the new frames at their full size: one, or a whole stack."""
        seen = observation if self._from_observations else self.env.render()
        frames: Any = seen if self._gives_stacks else [seen]
        self._frame = frames[-1]
        if self._frame is None:
            raise InputError("render gave None; when render_mode is 'rgb_array', it must return the picture")
        if isinstance(self._frame, pygame.Surface):
            raise InputError(
                "a frame must be an array, not a Surface: return pygame.surfarray.array3d(screen).swapaxes(0, 1)"
            )
        if self._levels_are_doubtful:
            self._check_levels()
        return frames

    def _check_levels(self) -> None:
        """Frames that should run to 255 may have been divided by it. The first one that is not all black shows that."""
        brightest = vision.as_bytes(self._frame, BYTES).max()
        if np.asarray(self._frame).dtype.kind in "bf" and np.any(self._frame) and brightest <= 1:
            shape = self.env.observation_space.shape
            advice = f"Declare observation_space = Box(0, 1, {shape})" if self._from_observations else "Multiply by 255"
            raise InputError(f"its frames should run from 0 to 255, but their numbers stay within 1. {advice}")
        self._levels_are_doubtful = brightest == 0


class FrameObservations(Observations):
    """A board is what `Frames` gives. A user gives `act` the frames at their full size."""

    dtype = np.uint8

    def __init__(self, camera: Camera, space: Any) -> None:
        """`space` is that of the frames, or None if `render` draws them."""
        self.shape = camera.shape
        super().__init__(spaces.Box(0, 255, self.shape, np.uint8))
        self._camera, self._levels = camera, camera.levels_in(space)
        self._declares_floats = space is not None and space.dtype.kind == "f"

    def numbers(self, observation: Any) -> Array:
        return np.asarray(observation)  # `Frames` never changes a board that it has given

    def boards(self, numbers: Sequence[Array]) -> Array:
        return np.array(numbers, np.uint8).reshape(len(numbers), *self.shape)

    def parse(self, observations: Any) -> Array:
        if not isinstance(observations, Sequence | np.ndarray) or not all(map(_is_stack, observations)):
            raise InputError(
                "give each game's last few frames, oldest first: [N, F, height, width, 3], "
                "such as [[older_frame, newest_frame]]"
            )
        boards = []
        for frames in observations:
            are_drawn = self._declares_floats and np.asarray(frames[-1]).dtype == np.uint8  # as `render` gives them
            boards.append(self._camera.board_of(frames, BYTES if are_drawn else self._levels))
        return np.array(boards, np.uint8)

    def unparse(self, boards: Array) -> Any:
        frames = self._camera.pictures_of(boards)
        black, white = self._levels or BYTES
        return frames if (black, white) == BYTES else np.float32(black + frames * ((white - black) / 255))

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        return {"pixels": lambda: vision.as_planes, "pixels_motion": self.scaled}

    def scaled(self) -> BoardEncoding:
        return partial(vision.motion_planes, frames=self._camera.frames, contrast=self._camera.contrast)


def _is_stack(frames: Any) -> bool:
    return hasattr(frames, "__len__") and len(frames) > 0 and all(is_picture(np.shape(frame)) for frame in frames)
