"""A learner and a network of one's own, as they were when their runs were stored."""

import collections

import keras
import numpy as np
import tensorflow as tf

import dqn_games


class Curious(dqn_games.DQN):
    """It keeps a number, an array and a Counter, and each of them changes what is learned."""

    trust = 0.9

    def __init__(self):
        self.rounds = 0
        self.tried = np.zeros(2)
        self.visits = collections.Counter()

    def reward(self, before, actions, after):
        self.rounds += 1
        self.tried += np.bincount(actions, minlength=2)
        places = [round(float(angle) * 20) for angle in after.board[:, 2]]
        self.visits.update(places)
        bonus = np.array([self.visits[place] ** -0.5 for place in places]) + 10 / self.tried[actions].clip(10)
        return after.rewards + bonus[:, None] + 1 / self.rounds

    def target(self, batch, online, frozen):
        return batch.reward + self.trust * batch.discount * tf.reduce_max(frozen(batch.next_state), axis=1)


def small(input_shape, actions):
    layers = [keras.layers.Flatten(), keras.layers.Dense(8, activation="relu"), keras.layers.LayerNormalization()]
    return keras.Sequential([keras.Input(input_shape), *layers, keras.layers.Dense(actions)])
