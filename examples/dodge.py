"""A small pygame game that a DQN learns from its screen alone. docs/environments.md explains it.

dqn-train --game gym:examples/dodge.py:Dodge
"""

import random

import gymnasium as gym
import numpy as np
import pygame

WIDTH, HEIGHT = 240, 240


class Dodge(gym.Env):
    """Steer a ship between falling rocks. Each rock that passes pays 1, and a crash ends the game.

    A good agent might never crash, so time is up after 50 rocks. The screen does not show that limit.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    action_space = gym.spaces.Discrete(3)  # left, straight on, right
    observation_space = gym.spaces.Box(0, 255, (HEIGHT, WIDTH, 3), np.uint8)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode
        self.screen = pygame.display.set_mode((WIDTH, HEIGHT))

    def reset(self, seed=None, options=None):
        """What came before the game loop."""
        self.ship = pygame.Rect(108, 208, 24, 24)
        self.rocks = []
        self.moves = self.passed = 0
        return self.render(), {}

    def step(self, action):
        """One turn of the game loop, with `action` in place of the keyboard."""
        self.ship.x += 16 * (action - 1)
        self.ship.clamp_ip(self.screen.get_rect())
        if self.moves % 6 == 0:
            self.rocks.append(pygame.Rect(random.randrange(WIDTH - 48 + 1), -16, 48, 16))
        self.moves += 1
        for rock in self.rocks:
            rock.y += 16

        if self.ship.collidelist(self.rocks) >= 0:
            return self.render(), -1.0, True, False, {}
        reward = 0.0
        if self.rocks[0].top >= HEIGHT:
            self.rocks.pop(0)
            self.passed += 1
            reward = 1.0
        return self.render(), reward, False, self.passed == 50, {}

    def render(self):
        """Draw as usual, and return the screen as an array of height x width x 3."""
        self.screen.fill((10, 15, 40))
        for rock in self.rocks:
            pygame.draw.rect(self.screen, (200, 120, 60), rock, border_radius=6)
        pygame.draw.polygon(self.screen, "white", [self.ship.midtop, self.ship.bottomleft, self.ship.bottomright])
        return pygame.surfarray.array3d(self.screen).swapaxes(0, 1)
