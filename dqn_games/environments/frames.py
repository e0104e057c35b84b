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


class Camera(NamedTuple):
    """A camera says how frames are taken. It holds the settings game.frames, game.frame_size and game.reduction."""

    frames: int = 4
    side: int = 60
    reduction: Reduction = "area"


def is_large_picture(space: Any) -> bool:
    """Such an observation has too many numbers for a dense network, so it is always learned from as a frame."""
    return isinstance(space, spaces.Box) and is_picture(space.shape) and math.prod(space.shape) > MAX_CELLS


def observes_frames(space: Any, can_draw: bool) -> bool:
    """Return whether the observations are the frames. A small grid of numbers is no frame, if the game draws too."""
    if not (isinstance(space, spaces.Box) and is_picture(space.shape)):
        return False
    return is_large_picture(space) or not can_draw or bool((space.high == 255).all())


class Frames(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Its observation is uint8 [F, side, side], oldest first. At the start, the first frame stands for them all."""

    def __init__(self, env: Any, camera: Camera, from_observations: bool) -> None:
        super().__init__(env)
        self._camera, self._from_observations = camera, from_observations
        self._frame: Any = None  # the newest, at its full size
        self._stack = np.zeros((camera.frames, camera.side, camera.side), np.uint8)

    def reset(self, **options: Any) -> tuple[Array, Any]:
        observation, info = self.env.reset(**options)
        self._stack = self._take(observation).repeat(self._camera.frames, axis=0)
        return self._stack, info

    def step(self, action: Any) -> tuple[Array, Any, bool, bool, Any]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._stack = np.concatenate([self._stack[1:], self._take(observation)])
        return self._stack, reward, terminated, truncated, info

    def render(self) -> Any:
        return self._frame

    def _take(self, observation: Any) -> Array:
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
        return np.array([self._stack_of(frames) for frames in observations], np.uint8)

    def unparse(self, boards: Array) -> Any:
        return boards[..., None].repeat(3, axis=4)

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        return {"pixels": lambda: as_planes, "pixels_motion": lambda: motion_planes}

    def scaled(self) -> BoardEncoding:
        return motion_planes

    def _stack_of(self, frames: Any) -> list[Array]:
        wanted, side, reduction = self._camera
        small = [reduce(frame, side, reduction) for frame in list(frames)[-wanted:]]
        return small[:1] * (wanted - len(small)) + small


def _is_stack(frames: Any) -> bool:
    return hasattr(frames, "__len__") and len(frames) > 0 and all(is_picture(np.shape(frame)) for frame in frames)
