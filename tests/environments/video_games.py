"""Tiny video games, written in the ways that people write them."""

import random

import gymnasium as gym
import numpy as np
import pygame
from gymnasium.spaces import Box, Discrete


class Side(gym.Env):
    """A square stands on the left or the right, and naming its side pays 1. A game has ten squares."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    action_space = Discrete(2)
    observation_space = Box(0, 255, (64, 80, 3), np.uint8)
    colour, background = (250, 210, 60), (40, 90, 160)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.moves = 0
        return self.next_square(), {}

    def step(self, action):
        self.moves += 1
        reward = float(action == (self.x > 32))
        return self.next_square(), reward, self.moves == 10, False, {}

    def next_square(self):
        self.x = int(self.np_random.integers(20) + 44 * self.np_random.integers(2))
        self.y = int(self.np_random.integers(48))
        return self.observe()

    def observe(self):
        return self.render()

    def render(self):
        frame = np.full((64, 80, 3), self.background, np.uint8)
        frame[self.y : self.y + 16, self.x : self.x + 16] = self.colour
        return frame


def _given_as(change, space):
    class Changed(Side):
        metadata = {}  # noqa: RUF012
        observation_space = space

        def observe(self):
            return change(self.render())

    return Changed


def _gray(frame):
    return np.rint(frame @ [0.299, 0.587, 0.114]).astype(np.uint8)


def _doubled(frame):
    return frame.repeat(2, axis=0).repeat(2, axis=1)


Floats = _given_as(lambda frame: frame / 255, Box(0, 1, (64, 80, 3)))
LargeFloats = _given_as(lambda frame: frame.astype(np.float32), Box(0, 255, (64, 80, 3)))
Gray = _given_as(lambda frame: _doubled(_gray(frame)), Box(0, 255, (128, 160), np.uint8))
Alpha = _given_as(lambda frame: np.dstack([frame, frame[..., 0] * 0 + 255]), Box(0, 255, (64, 80, 4), np.uint8))
ChannelsFirst = _given_as(lambda frame: frame.transpose(2, 0, 1), Box(0, 255, (3, 64, 80), np.uint8))
Sideways = _given_as(lambda frame: frame.swapaxes(0, 1).copy().swapaxes(0, 1), Side.observation_space)
Growing = _given_as(lambda frame: _doubled(frame) if frame[8, 8, 0] < 99 else frame, Side.observation_space)
Negative = _given_as(lambda frame: frame / 128 - 1, Box(-1, 1, (64, 80, 3)))
Unbounded = _given_as(lambda frame: frame / 255, Box(-np.inf, np.inf, (64, 80, 3)))
Divided = _given_as(lambda frame: frame / 255, Side.observation_space)
Undivided = _given_as(lambda frame: frame.astype(np.float32), Box(0, 1, (64, 80, 3)))
JustOverOne = _given_as(lambda frame: (frame[..., [0] * 3] > 99) * np.float32(1.0000002), Box(0, 1, (64, 80, 3)))
Flags = _given_as(lambda frame: np.uint8(frame[..., [0] * 3] > 99), Box(0, 1, (64, 80, 3), np.uint8))
AsSurface = _given_as(pygame.surfarray.make_surface, Side.observation_space)


class Numbers(Side):
    observation_space = Box(0, 80, (2,))

    def observe(self):
        return np.float32([self.x, self.y])


class Undrawn(Numbers):
    metadata = {}  # noqa: RUF012


class Forgetful(Numbers):
    def render(self):
        super().render()


class Small(Side):
    observation_space = Box(0, 255, (32, 40, 3), np.uint8)

    def observe(self):
        return self.render()[::2, ::2]


class Camouflaged(Side):
    colour, background = (255, 0, 0), (0, 130, 0)  # both are gray 76


class Windowed(Side):
    """It uses the window, the clock and the events, and never clears its screen."""

    def __init__(self, render_mode=None):
        pygame.init()
        pygame.display.set_mode((80, 64))
        pygame.display.set_caption("Mine")
        self.square = pygame.Surface((16, 16)).convert()
        self.square.fill(self.colour)
        self.clock = pygame.time.Clock()

    def reset(self, seed=None, options=None):
        pygame.display.get_surface().fill(self.background)
        return super().reset(seed=seed)

    def render(self):
        pygame.event.get()
        pygame.display.get_surface().blit(self.square, (self.x, random.randrange(48)))
        pygame.display.flip()
        self.clock.tick(0.01)
        return pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)

    def close(self):
        pygame.quit()


class Noisy(Side):
    def __init__(self, render_mode=None):
        pygame.init()
        pygame.mixer.Sound(buffer=bytes(400)).play()


class NoisyByMixer(Side):
    def __init__(self, render_mode=None):
        pygame.mixer.init(22050)
        pygame.mixer.Sound(buffer=bytes(400)).play()


class Seedless(Side):
    def reset(self):
        return super().reset()


class Waiting(Side):
    def reset(self, seed=None, options=None):
        while pygame.event.poll().type != pygame.KEYDOWN:  # "press any key"
            pass


class ReadsKeys(Side):
    def step(self, action):
        return super().step(pygame.key.get_pressed()[pygame.K_RIGHT])


class Keyed(Side):
    action_space = Discrete(4)

    def get_keys_to_action(self):
        return {("a",): 1, (" ",): 2, ("a", " "): 3}


class Timed(Side):
    """A timer pays 1 twice a second, and an event that it posts pays 10. It never waits by itself."""

    def __init__(self, render_mode=None):
        pygame.display.set_mode((80, 64))
        assert (pygame.display.Info().current_w, pygame.display.Info().current_h) == (80, 64)
        pygame.time.set_timer(pygame.USEREVENT, 500)

    def step(self, action):
        reward = sum(getattr(event, "points", 1) for event in pygame.event.get())
        if self.moves == 1:
            pygame.event.post(pygame.event.Event(pygame.USEREVENT, points=10))
        observation, _, *rest = super().step(action)
        return observation, reward, *rest
