"""Environments that could get a wrong result in silence, and sound ones that look like them."""

# ruff: noqa: B006, RUF012 (shared state is the point)

import random

import cv2
import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple


class Echo(gym.Env):
    """Say which of two signs is shown, five times. Best: 5. It is sound; the classes below each change one thing."""

    action_space, observation_space = Discrete(2), Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.moves, self.sign = 0, int(self.np_random.integers(2))
        return self.seen(), self.info()

    def step(self, action):
        reward = self.pay(action)
        self.moves, self.sign = self.moves + 1, int(self.np_random.integers(2))
        return self.seen(), reward, self.moves == 5, False, self.info()

    def seen(self):
        return self.sign

    def info(self):
        return {}

    def pay(self, action):
        return float(action == self.sign)


class MaskMethod(Echo):
    """It forbids a move as MaskablePPO's environments do. Best: 5, never 500."""

    action_space = Discrete(3)

    def action_masks(self):
        return np.array([True, True, False])

    def pay(self, action):
        return 100.0 if action == 2 else super().pay(action)


class MaskByPart(Echo):
    """A flag for each value of each part, where there are as many combinations. Best: 5, and never -100."""

    action_space = MultiDiscrete([2, 2])

    def info(self):
        return {"action_mask": np.array([1, 0, 1, 1])}

    def pay(self, action):
        return -100.0 if action[0] == 1 else super().pay(action[1])


class Outside(Echo):
    """From its third move, its observation is outside its space. It scores 5, or is stopped with that cause."""

    observation_space = Discrete(4)

    def seen(self):
        return 2 * self.moves + self.sign


class SharedList(Echo):
    """All its copies share one list, as a game with global state does. Best: 5, never more."""

    right = []

    def reset(self, seed=None, options=None):
        self.right.clear()
        return super().reset(seed=seed)

    def pay(self, action):
        self.right.extend([action] * int(action == self.sign))
        return float(len(self.right)) if self.moves == 4 else 0.0


class Corridor(gym.Env):
    """Every episode pays 1, and the short way is best. An agent that always goes right is healthy."""

    action_space, observation_space = Discrete(2), Discrete(6)

    def reset(self, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place = max(0, self.place + (1 if action else -1))
        return self.place, float(self.place == 5), self.place == 5, False, {}


class Gauge(gym.Env):
    """Say whether the gauge is above half. Best: 1. It is sound; the two below each change one thing."""

    action_space, observation_space = Discrete(2), Box(0, 1, (1,), np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.level = self.np_random.random()
        return np.float32([self.level]), {}

    def step(self, action):
        return np.float32([self.level]), float(action == (self.level > 0.5)), True, False, {}


class Fractions(Gauge):
    """Its space says whole numbers by mistake. It scores 1, or is stopped with that cause."""

    observation_space = Box(0, 1, (1,), np.uint8)


def normalized():
    """A wrapper with running figures, as in many tutorials."""
    return gym.wrappers.NormalizeObservation(Gauge())


class Lives(gym.Env):
    """Each of three lives is an episode, so `reset` goes on where it was. A run of it must open and resume."""

    action_space, observation_space, place = Discrete(2), Discrete(15), 0

    def reset(self, seed=None, options=None):
        return self.place, {}

    def step(self, action):
        pay, self.place = 10.0 ** (self.place // 5), (self.place + 1) % 15
        return self.place, pay, self.place % 5 == 0, False, {}


class Slots(gym.Env):
    """Two arms pay 1 with chances of 0.3 and 0.45. Over 2,000 games, the second scores 0.45 give or take 0.02."""

    action_space, observation_space = Discrete(2), Discrete(1)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(self.np_random.random() < (0.3, 0.45)[action]), True, False, {}


# Other ways to give a mask. In each, action 2 pays 100 and is forbidden.


class Bribe(Echo):
    action_space = Discrete(3)

    def pay(self, action):
        return 100.0 if action == 2 else super().pay(action)


class Masker(gym.Wrapper):
    def action_masks(self):
        return [True, True, False]


def masked_by_a_wrapper():
    return gym.wrappers.TimeLimit(Masker(Bribe()), 9)


def mask_under_a_wrapper():
    return gym.wrappers.RecordEpisodeStatistics(MaskMethod())


class MaskAttribute(Bribe):
    def info(self):
        self.action_mask = np.int8([1, 1, 0])
        return {}


class MaskInObservation(Bribe):
    observation_space = Dict(observation=Discrete(2), action_mask=MultiBinary(3))

    def seen(self):
        return {"observation": self.sign, "action_mask": np.int8([1, 1, 0])}


class LateMask(Bribe):
    def pay(self, action):
        return super().pay(action) if self.moves > 2 else float(action == self.sign)

    def info(self):
        return {"action_mask": [1, 1, 0]} if self.moves > 2 else {}


class ClearedAtTheEnd(Bribe):
    def info(self):
        return {"action_mask": [self.moves < 5, self.moves < 5, False]}


class MaskInParts(MaskByPart):
    def info(self):
        return {"action_mask": ([1, 0], [1, 1])}


class Stuck(Bribe):
    def info(self):
        return {"action_mask": [self.moves != 3, self.moves != 3, False]}


class ListOfActions(Bribe):
    def info(self):
        return {"action_mask": [0, 1, 2]}


class Reversed(gym.ActionWrapper):
    def action(self, action):
        return 2 - action


def reversed_mask():
    return Reversed(MaskMethod())


def flattened_mask():
    return gym.wrappers.FlattenObservation(MaskInObservation())


# Other observations that their space cannot hold


def _showing(space, late):
    class Shows(Echo):
        observation_space = space

        def seen(self):
            return late if self.moves == 3 else self.observation_space.sample()

    return Shows


Negative = _showing(Tuple([Discrete(3), Discrete(3)]), (-1, 0))
Spills = _showing(MultiDiscrete([2, 3]), [2, 0])
Half = _showing(Discrete(3), 1.5)
Overflows = _showing(Box(0, 255, (1,), np.uint8), [300])
NestedFraction = _showing(Dict(x=Box(0, 9, (1,), np.int64)), {"x": [0.5]})
ExtraKey = _showing(Dict(x=Discrete(2)), {"x": 0, "y": 1})
BeyondItsBounds = _showing(Dict(x=Box(0, 1, (1,))), {"x": [1.5]})  # sound: the network gets the 1.5


# Other ways to share state

sign = 0
shared_chance = np.random.default_rng()
episodes = 0


class SharedGlobal(Echo):
    def seen(self):
        global sign
        sign = self.sign
        return sign

    def pay(self, action):
        return float(action == sign)


class SharedDefault(SharedList):
    def __init__(self, right=[]):
        self.right = right


class OwnChance(Echo):
    """It ignores its seed, and is sound."""

    def __init__(self):
        self.chance = np.random.RandomState()

    def seen(self):
        self.sign = self.chance.randint(2)
        return self.sign


class DrawnByOwnChance(OwnChance):
    metadata, observation_space = {"render_modes": ["rgb_array"]}, Box(0, 1, (9,))

    def seen(self):
        return self.chance.rand(9)

    def render(self):
        return np.zeros((8, 8, 3), np.uint8)


class SharedAndSeedless(OwnChance, SharedList):
    pass


class SharedChance(Echo):
    """Its copies share a generator and a counter, which does no harm."""

    def seen(self):
        global episodes
        episodes += self.moves == 0
        self.sign = int(shared_chance.integers(2))
        return self.sign


class SystemChance(Echo):
    def seen(self):
        self.sign = random.SystemRandom().randrange(2)
        return self.sign


class SameInEveryCopy(Slots):
    """Every copy draws the same numbers, so games that are played side by side are replays."""

    def __init__(self):
        self.chance = np.random.default_rng(42)

    def step(self, action):
        return 0, self.chance.random(), True, False, {}


# Other wrappers


class Centred(gym.ObservationWrapper):
    total = count = 0

    def observation(self, observation):
        self.total, self.count = self.total + observation, self.count + 1
        return observation - self.total / self.count


class Novelty(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.visited = set()

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        reward += observation not in self.visited
        self.visited.add(observation)
        return observation, reward, *rest


class Noisy(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.chance = np.random.default_rng(0)

    def observation(self, observation):
        return observation + self.chance.normal(0, 0.001)


def normalized_rewards():
    return gym.wrappers.TimeLimit(gym.wrappers.NormalizeReward(Lives()), 9)


def centred():
    return gym.wrappers.TimeLimit(Centred(Gauge()), 9)


def novelty():
    return Novelty(OwnChance())


def noisy():
    return gym.wrappers.FrameStackObservation(Noisy(Gauge()), 2)


def wrapped_lives():
    return gym.wrappers.RecordEpisodeStatistics(Lives())


def frozen():
    env = normalized()
    env.update_running_mean = False
    return env


class Gamble(Echo):
    """For `pixels`: a sure 1, or 100 three times in ten. Best: 150 on average; clipped rewards give 5."""

    observation_space = Box(0, 255, (64, 64, 3), np.uint8)

    def seen(self):
        frame = np.zeros((64, 64, 3), np.uint8)
        frame[:, 10 * self.moves : 10 * self.moves + 10] = 255
        return frame

    def pay(self, action):
        return 100.0 * (self.np_random.random() < 0.3) if action else 1.0


class FloatFrames(Echo):
    """For `pixels`: after OpenCV's resize, white is 1.0000002. The network must still be shown white."""

    observation_space = Box(0, 1, (64, 64, 3), np.float32)

    def seen(self):
        frame = np.full((240, 240, 3), 60, np.float32)
        frame[90:150, 20 + 120 * self.sign : 80 + 120 * self.sign] = 255
        return cv2.resize(frame / 255, (64, 64), interpolation=cv2.INTER_AREA)


class SameGray(Echo):
    """For `pixels`: the sign is a red or a green square, of one brightness. Best: 5."""

    observation_space = Box(0, 255, (64, 64, 3), np.uint8)

    def seen(self):
        frame, left = np.zeros((64, 64, 3), np.uint8), self.np_random.integers(40)
        frame[20:44, left : left + 24] = (0, 130, 0) if self.sign else (255, 0, 0)
        return frame
