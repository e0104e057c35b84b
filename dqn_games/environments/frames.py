"""Shows an environment to a pixel agent, whose observation is the last few frames, gray and small."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pygame
from gymnasium import spaces

from dqn_games.environments.spaces import Observations
from dqn_games.games.game import MAX_CELLS, BoardEncoding
from dqn_games.games.vision import Reduction, as_planes, is_picture, motion_planes, reduce
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError

_LONGEST_STACK = 16


class Camera(NamedTuple):
    """A camera says how frames are taken. It holds the settings game.frames, game.frame_size and game.reduction."""

    frames: int = 4
    side: int = 60
    reduction: Reduction = "area"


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


def _reduced_stack(frames: Any, camera: Camera) -> Array:
    """Reduce the newest frames of a stack. If there are too few, the oldest stands for the missing ones."""
    small = [reduce(frame, camera.side, camera.reduction) for frame in list(frames)[-camera.frames :]]
    missing = camera.frames - len(small)
    return np.array(small[:1] * missing + small)


class Frames(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Its observation is uint8 [F, side, side], oldest first. At the start, the first frame stands for them all."""

    def __init__(self, env: Any, camera: Camera, from_observations: bool) -> None:
        super().__init__(env)
        self._camera, self._from_observations = camera, from_observations
        self._gives_stacks = from_observations and _gives_stacks(env, camera)
        self._frame: Any = None  # the newest, at its full size
        self._stack = np.zeros((camera.frames, camera.side, camera.side), np.uint8)

    def reset(self, **options: Any) -> tuple[Array, Any]:
        observation, info = self.env.reset(**options)
        self._stack = self._take(observation)
        if not self._gives_stacks:
            self._stack = self._stack.repeat(self._camera.frames, axis=0)
        return self._stack, info

    def step(self, action: Any) -> tuple[Array, Any, bool, bool, Any]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._stack = np.concatenate([self._stack, self._take(observation)])[-self._camera.frames :]
        return self._stack, reward, terminated, truncated, info

    def render(self) -> Any:
        return self._frame

    def _take(self, observation: Any) -> Array:
        """Return the new frames, reduced: one, or a whole stack."""
        if self._gives_stacks:
            self._frame = observation[-1]
            return _reduced_stack(observation, self._camera)
        self._frame = observation if self._from_observations else self.env.render()
        if self._frame is None:
            raise InputError("render gave None; when render_mode is 'rgb_array', it must return the picture")
        if isinstance(self._frame, pygame.Surface):
            raise InputError(
                "a frame must be an array, not a Surface: return pygame.surfarray.array3d(screen).swapaxes(0, 1)"
            )
        return reduce(self._frame, self._camera.side, self._camera.reduction)[None]


class FrameObservations(Observations):
    """A board is what `Frames` gives. A user gives `act` the frames at their full size."""

    dtype = np.uint8

    def __init__(self, camera: Camera) -> None:
        self.shape = (camera.frames, camera.side, camera.side)
        super().__init__(spaces.Box(0, 255, self.shape, np.uint8))
        self._camera = camera

    def numbers(self, observation: Any) -> Array:
        return np.asarray(observation)  # `Frames` never changes a stack that it has given

    def boards(self, numbers: Sequence[Array]) -> Array:
        return np.array(numbers, np.uint8).reshape(len(numbers), *self.shape)

    def parse(self, observations: Any) -> Array:
        if not isinstance(observations, Sequence | np.ndarray) or not all(map(_is_stack, observations)):
            raise InputError(
                "give each game's last few frames, oldest first: [N, F, height, width, 3], "
                "such as [[older_frame, newest_frame]]"
            )
        return np.array([_reduced_stack(frames, self._camera) for frames in observations], np.uint8)

    def unparse(self, boards: Array) -> Any:
        return boards[..., None].repeat(3, axis=4)

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        return {"pixels": lambda: as_planes, "pixels_motion": lambda: motion_planes}

    def scaled(self) -> BoardEncoding:
        return motion_planes


def _is_stack(frames: Any) -> bool:
    return hasattr(frames, "__len__") and len(frames) > 0 and all(is_picture(np.shape(frame)) for frame in frames)
