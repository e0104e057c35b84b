"""The whole Connect Four recipe of zm2229's "use DQN to play a simple game", as one plain script.

    python examples/recipe.py          trains two agents against each other, and saves them in checkpoints/recipe
    python examples/recipe.py use      restores them, and lets them play without learning

It takes only the rules and the drawing from dqn-games. `dqn-train --game connect4` makes the same updates, faster.
"""

import random
import sys
from collections import deque
from pathlib import Path

import cv2
import numpy as np
import pygame
import tensorflow.compat.v1 as tf

from dqn_games.games.connect4.frame import draw
from dqn_games.games.connect4.rules import ConnectFour

COLUMNS = 7
GAMMA = 0.9
LEARNING_RATE = 1e-6
BATCH_SIZE = 48
REPLAY_SIZE = 100_000
WARM_UP = 50_000  # moves before the first update
MOVES = 120_000
SAVE_EVERY = 20_000
EPSILON_INITIAL, EPSILON_FINAL, EPSILON_UPDATES = 1.0, 0.05, 30_000
FOLDER = Path("checkpoints/recipe")


def observe(board):
    """pygame draws the board at 700x700, and OpenCV makes that a gray picture of 60x60."""
    rgb = pygame.surfarray.array3d(draw(board)).swapaxes(0, 1)  # pygame puts x first, and OpenCV puts rows first
    gray = cv2.cvtColor(rgb[..., ::-1], cv2.COLOR_BGR2GRAY)
    small = cv2.resize(gray, (60, 60), interpolation=cv2.INTER_CUBIC)
    return small[:, :, None]


def new_weights(name, shape):
    weights = tf.Variable(tf.truncated_normal(shape, stddev=0.02), name=f"{name}/weights")
    biases = tf.Variable(tf.constant(0.01, shape=shape[-1:]), name=f"{name}/biases")
    return weights, biases


def convolution(name, x, size, filters, stride):
    weights, biases = new_weights(name, [size, size, x.shape[-1], filters])
    return tf.nn.relu(tf.nn.conv2d(x, weights, stride, "SAME") + biases)


def dense(name, x, width):
    weights, biases = new_weights(name, [x.shape[-1], width])
    return tf.matmul(x, weights) + biases


def q_network(frames):
    """From frames [B, 60, 60, 1] to a Q-value for each column [B, 7]."""
    x = convolution("conv1", frames, size=6, filters=32, stride=4)
    x = tf.nn.max_pool2d(x, 2, 2, "SAME")
    x = convolution("conv2", x, size=4, filters=64, stride=2)
    x = convolution("conv3", x, size=3, filters=64, stride=1)
    x = tf.reshape(x, [-1, 1024])
    x = tf.nn.relu(dense("dense1", x, 512))
    return dense("output", x, COLUMNS)


class Agent:
    """One player, with its own Graph, Session, replay and ε."""

    def __init__(self):
        self.replay = deque(maxlen=REPLAY_SIZE)
        self.epsilon = EPSILON_INITIAL
        self.last_move = None  # its frame and action, until the agent sees what came of them
        with tf.Graph().as_default():
            self.frames = tf.placeholder(tf.float32, [None, 60, 60, 1])
            self.actions = tf.placeholder(tf.int32, [None])
            self.targets = tf.placeholder(tf.float32, [None])
            self.q = q_network(self.frames)
            played_q = tf.reduce_sum(self.q * tf.one_hot(self.actions, COLUMNS), axis=1)
            self.loss = tf.reduce_mean(tf.square(self.targets - played_q))
            self.adam_step = tf.train.AdamOptimizer(LEARNING_RATE).minimize(self.loss)
            self.saver = tf.train.Saver()
            self.session = tf.Session()
            self.session.run(tf.global_variables_initializer())

    def act(self, frame, legal):
        """Play a random column with probability ε, and otherwise the one with the highest Q."""
        if random.random() < self.epsilon:
            action = random.choice(np.flatnonzero(legal))
        else:
            q = self.session.run(self.q, {self.frames: [frame]})[0]
            action = np.argmax(np.where(legal, q, -np.inf))
        self.last_move = frame, action
        return action

    def remember(self, reward, next_frame, next_legal, game_over):
        """The agent's next state is the board at its own next turn, or at the end of the game."""
        if self.last_move is not None:
            frame, action = self.last_move
            self.replay.append((frame, action, reward, next_frame, next_legal, game_over))
        self.last_move = None

    def update(self, batch):
        """Take one step toward y = r + γ · max Q(s'), or y = r at the end of a game. Returns the loss."""
        frames, actions, rewards, next_frames, next_legal, game_over = map(np.array, zip(*batch, strict=True))
        next_q = self.session.run(self.q, {self.frames: next_frames})
        best_next_q = np.where(next_legal, next_q, -np.inf).max(axis=1)
        targets = np.where(game_over, rewards, rewards + GAMMA * best_next_q)
        feed = {self.frames: frames, self.actions: actions, self.targets: targets}
        loss, _ = self.session.run([self.loss, self.adam_step], feed)
        self.epsilon = max(EPSILON_FINAL, self.epsilon - (EPSILON_INITIAL - EPSILON_FINAL) / EPSILON_UPDATES)
        return loss


def self_play(agents, warm_up):
    """Play for ever. After each move, yield the state of the game and the loss, which is None with no update."""
    game, rng = ConnectFour(), np.random.default_rng()
    state = game.start(1, rng)  # the rules play a batch of games, and this is a batch of one
    moves = 0
    while True:
        agent = agents[state.to_move[0]]
        frame, legal = observe(state.board[0]), state.legal[0]
        agent.remember(0.0, frame, legal, game_over=False)
        state = game.step(state, np.array([agent.act(frame, legal)]), rng)
        if state.done[0]:  # the winner gets +1 and the loser -1
            for each, reward in zip(agents, state.rewards[0], strict=True):
                each.remember(reward, observe(state.board[0]), state.legal[0], game_over=True)
        moves += 1
        loss = None
        if moves > warm_up and len(agent.replay) >= BATCH_SIZE:
            loss = agent.update(random.sample(agent.replay, BATCH_SIZE))
        yield state, loss
        if state.done[0]:
            state = game.start(1, rng)


def train(agents):
    FOLDER.mkdir(parents=True, exist_ok=True)
    for move, (_, loss) in zip(range(1, MOVES + 1), self_play(agents, WARM_UP), strict=False):
        if move % 1000 == 0:
            print(f"move {move:,}: " + ("warming up" if loss is None else f"loss {loss:.4f}"))
        if move % SAVE_EVERY == 0:
            for seat, agent in enumerate(agents):
                with agent.session.graph.as_default():
                    agent.saver.save(agent.session, f"{FOLDER}/agent{seat}", write_meta_graph=False)


def use(agents):
    if not (FOLDER / "agent1.index").exists():
        sys.exit(f"There is no checkpoint in {FOLDER}. Train first: python examples/recipe.py")
    for seat, agent in enumerate(agents):
        with agent.session.graph.as_default():
            agent.saver.restore(agent.session, f"{FOLDER}/agent{seat}")
        agent.epsilon = EPSILON_FINAL
    for state, _ in self_play(agents, warm_up=float("inf")):
        print(state.board[0], end="\n\n")
        if state.done[0]:
            return


if __name__ == "__main__":
    mode = use if sys.argv[1:] == ["use"] else train
    mode([Agent(), Agent()])
