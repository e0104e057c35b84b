"""Environments and learners with the mistakes that beginners make, and a few without, for diagnosis.py."""

import gymnasium
import numpy as np
import tensorflow as tf
from gymnasium import spaces, wrappers

import dqn_games


class Corridor(gymnasium.Env):
    """Walk right to a reward of 1. Action 0 takes 0.05 and ends the game."""

    length = 6
    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, 1000, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return np.float32([0]), {}

    def step(self, action):
        self.place += action
        arrived = self.place == self.length
        reward = 1.0 if arrived else 0.05 * (action == 0)
        return np.float32([self.place]), reward, bool(arrived or action == 0), False, {}


class Maze(gymnasium.Env):
    """Walk from a random cell of a 5x5 grid to its corner, which pays 1."""

    prize = 1.0
    action_space, observation_space = spaces.Discrete(4), spaces.Box(0, 4, (2,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.moves = self.np_random.integers(0, 4, 2), 0
        return np.float32(self.place), {}

    def step(self, action):
        self.place = np.clip(self.place + [(0, 1), (1, 0), (0, -1), (-1, 0)][action], 0, 4)
        self.moves += 1
        arrived = bool((self.place == 4).all())
        return np.float32(self.place), self.prize * arrived, arrived, self.moves == 60, {}


class UnpaidMaze(Maze):
    prize = 0.0


class Lock(gymnasium.Env):
    """Only one order of twelve digits opens it, and nothing hints at it."""

    action_space, observation_space = spaces.Discrete(10), spaces.Discrete(13)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.typed = []
        return 0, {}

    def step(self, action):
        self.typed.append(action)
        opened = self.typed == [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]
        return len(self.typed), float(opened), len(self.typed) == 12, False, {}


class Guess(gymnasium.Env):
    """Say whether the number is above a half."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, 1, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.number = self.np_random.random(1, np.float32)
        return self.number, {}

    def step(self, action):
        return self.number, float(action == (self.number[0] > 0.5)), True, False, {}


def blind_guess():
    return wrappers.TransformObservation(Guess(), lambda seen: 0 * seen, Guess.observation_space)


def deaf_pole():
    """The agent's action never reaches the cart."""
    env = gymnasium.make("CartPole-v1")
    return wrappers.TransformAction(env, lambda action: int(env.np_random.integers(2)), env.action_space)


def short_car():
    """The time limit is too short to reach the flag."""
    return gymnasium.make("MountainCar-v0", max_episode_steps=50)


def rich_pole():
    return wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda reward: 1000 * reward)


class Endless(dqn_games.DQN):
    """Its target forgets both the discount and the end of the game."""

    def target(self, batch, online, frozen):
        return batch.reward + 1.02 * tf.reduce_max(frozen(batch.next_state), axis=1)


class Pessimist(dqn_games.DQN):
    """Its target has the reward's sign wrong."""

    def target(self, batch, online, frozen):
        return -batch.reward + batch.discount * tf.reduce_max(frozen(batch.next_state), axis=1)


class Forgetful(dqn_games.DQN):
    """It learns well, and late in the run its rewards change their sign."""

    moves = 0

    def reward(self, before, actions, after):
        self.moves += len(actions)
        return after.rewards * (1 if self.moves < 24_000 else -20)
