"""The Connect Four recipe as a first script would write it: the yardstick for `speed`.

Each move draws a frame, copies it with `array3d`, reduces it, and makes three Session.run calls; the replay is
a deque of frames. TensorFlow chooses its own threads.
"""

import random
from collections import deque

import cv2
import numpy as np
import pygame

from dqn_games.games.connect4 import frame
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.networks.backends.tensorflow import tf, v1
from dqn_games.runs.config import from_preset


class PlainAgent:
    def __init__(self, rng):
        settings = from_preset("connect4", "classic").network
        self.replay, self.pending = deque(maxlen=100_000), None
        with tf.Graph().as_default():
            self.frames = v1.placeholder(tf.float32, [None, 60, 60, 1])
            self.q = settings.model((60, 60, 1), 7, rng, "")(self.frames)
            self.actions, self.targets = v1.placeholder(tf.float32, [None, 7]), v1.placeholder(tf.float32, [None])
            loss = tf.reduce_mean(tf.square(self.targets - tf.reduce_sum(self.q * self.actions, axis=1)))
            self.train = v1.train.AdamOptimizer(1e-6).minimize(loss)
            self.session = v1.Session()
            self.session.run(v1.global_variables_initializer())

    def close_move(self, reward, seen, done):
        if self.pending:
            self.replay.append((*self.pending, reward, seen, done))
        self.pending = None

    def update(self):
        frames, actions, rewards, later, done = zip(*random.sample(self.replay, 48), strict=True)
        best = self.session.run(self.q, {self.frames: later}).max(axis=1)
        targets = rewards + 0.9 * best * np.logical_not(done)
        self.session.run(self.train, {self.frames: frames, self.actions: actions, self.targets: targets})


def observe(board):
    bgr = pygame.surfarray.array3d(frame.draw(board))[..., ::-1]
    return cv2.resize(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), (60, 60), interpolation=cv2.INTER_CUBIC)[..., None]


def updates():
    """Plays for ever, and yields after each update."""
    game, rng = ConnectFour(), np.random.default_rng(0)
    agents, state = [PlainAgent(rng), PlainAgent(rng)], game.start(1, rng)
    while True:
        agent, seen = agents[state.to_move[0]], observe(state.board[0])
        agent.close_move(0, seen, False)
        q = agent.session.run(agent.q, {agent.frames: [seen]})[0]
        action = np.where(state.legal[0], rng.random(7) if rng.random() < 0.05 else q, -np.inf).argmax()
        agent.pending = seen, np.eye(7)[action]
        state = game.step(state, np.array([action]), rng)
        if state.done[0]:
            for each, reward in zip(agents, state.rewards[0], strict=True):
                each.close_move(reward, seen, True)
            state = game.start(1, rng)
        if len(agent.replay) >= 48:
            agent.update()
            yield
