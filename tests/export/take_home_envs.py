"""Environments whose agents are exported."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple


class Anything(gym.Env):
    """It has every kind of part in its observation, and an action of two numbers."""

    observation_space = Dict(
        grid=Box(0, 9, (5, 5, 2), np.uint8),
        parts=Tuple([Discrete(3, start=-1), MultiDiscrete([2, 3]), MultiBinary(2)]),
        speed=Box(-2, 2, (2,)),
        task=Text(10),
    )
    action_space = MultiDiscrete([2, 3], start=[-1, 5])

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.moves = 0
        return self.seen(), {}

    def step(self, action):
        self.moves += 1
        return self.seen(), float(action[0]), self.moves == 10, False, {}

    def seen(self):
        draw = self.np_random.integers
        return {
            "grid": draw(10, size=(5, 5, 2), dtype=np.uint8),
            "parts": (int(draw(-1, 2)), draw([2, 3]), draw(2, size=2, dtype=np.int8)),
            "speed": self.np_random.uniform(-2, 2, 2).astype(np.float32),
            "task": "go",
        }
