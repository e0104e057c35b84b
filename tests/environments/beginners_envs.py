"""Small Gymnasium environments as beginners write them, each with a known best score."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

STEPS = np.array([[0, -1], [1, 0], [0, 1], [-1, 0]])


class Goal(gym.Env):
    """Walk a 4x5 grid to a goal that pays 1. There is no time limit. Best: 1, within seven moves."""

    corner = np.array([3, 4])
    action_space, observation_space = Discrete(4), Box(0, np.tile(corner, 2), dtype=np.int64)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.goal = np.zeros(2, int), self.np_random.integers(1, self.corner + 1)
        return self.seen(), {}

    def step(self, action):
        self.at = np.clip(self.at + STEPS[action], 0, self.corner)
        there = bool((self.at == self.goal).all())
        return self.seen(), float(there), there, False, {}

    def seen(self):
        return np.r_[self.at, self.goal]


class NamedGoal(Goal):
    """The same, observed as a Dict. Best: 1."""

    observation_space = Dict(walker=Box(0, 4, (2,), np.int64), goal=Box(0, 4, (2,), np.int64))

    def seen(self):
        return {"walker": self.at, "goal": self.goal}


class Toll(gym.Env):
    """A step costs 1, the twelfth pays 100, and action 0 quits for nothing. Best: 89."""

    action_space, observation_space = Discrete(2), Discrete(13)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        return 0, {}

    def step(self, action):
        if action == 0:
            return self.x, 0.0, True, False, {}
        self.x += 1
        return self.x, 100.0 if self.x == 12 else -1.0, self.x == 12, False, {}


class Loose(gym.Env):
    """Is the number above 0.5? It runs from 0 to 1, but the space still says 0 to 255. Best: 1."""

    action_space, observation_space = Discrete(2), Box(0, 255, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.random(1, np.float32)
        return self.x, {}

    def step(self, action):
        return self.x, float(action == (self.x[0] > 0.5)), True, False, {}


class Signed(gym.Env):
    """Actions are -1, 0 and 1, and the one equal to the observation minus 6 pays 1. Best: 1."""

    action_space, observation_space = Discrete(3, start=-1), Discrete(3, start=5)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x = int(self.np_random.integers(5, 8))
        return self.x, {}

    def step(self, action):
        return self.x, float(action == self.x - 6), True, False, {}


class Unseeded(gym.Env):
    """Ten guesses like Loose's, with chance from NumPy's global generator. Best: 10."""

    action_space, observation_space = Discrete(2), Box(0, 1, (1,))

    def reset(self, seed=None, options=None):
        self.x = np.random.rand()
        return np.float32([self.x]), {}

    def step(self, action):
        reward, self.x = float(action == (self.x > 0.5)), np.random.rand()
        return np.float32([self.x]), reward, False, False, {}


def scaled_pole(factor):
    """CartPole with its rewards multiplied. Best: 500 times the factor."""
    return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: factor * reward)


for env in Goal, NamedGoal, Toll, Loose, Signed:
    gym.register(f"{env.__name__}-v0", entry_point=env)
gym.register("Unseeded-v0", entry_point=Unseeded, max_episode_steps=10)
gym.register("RichPole-v0", entry_point=scaled_pole, kwargs={"factor": 1000.0})
gym.register("PoorPole-v0", entry_point=scaled_pole, kwargs={"factor": 0.001})
