"""Stable-Baselines3's DQN with `classic`'s network, batch and one update a move. Needs `stable-baselines3`."""

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.support.arrays import random_choice


class RecipeLayers(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 512)
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 32, 6, 4, 1), nn.ReLU(), nn.MaxPool2d(2, ceil_mode=True)),
            *(nn.Conv2d(32, 64, 4, 2, 1), nn.ReLU(), nn.Conv2d(64, 64, 3, 1, 1), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(1024, 512), nn.ReLU()),
        )

    def forward(self, frames):
        return self.layers(frames)


class BothSeats(gymnasium.Env):
    """The cheapest fair source of frames: the atlas, a move a step, a random move for a full column."""

    observation_space = gymnasium.spaces.Box(0, 255, (1, 60, 60), np.uint8)
    action_space = gymnasium.spaces.Discrete(7)

    def __init__(self):
        self.game = ConnectFour()
        self.encode = self.game.encoders()["pixels"]()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.game.start(1, self.np_random)
        return self.encode(self.state.board)[..., 0], {}

    def step(self, action):
        legal = self.state.legal
        actions = np.array([action]) if legal[0, action] else random_choice(legal, self.np_random)
        state = self.state = self.game.step(self.state, actions, self.np_random)
        return self.encode(state.board)[..., 0], float(state.rewards.max()), bool(state.done[0]), False, {}


def updates(threads):
    """Trains for ever, and yields after each 20 updates."""
    torch.set_num_threads(threads)
    policy = {"features_extractor_class": RecipeLayers, "net_arch": [], "normalize_images": False}
    model = DQN("CnnPolicy", BothSeats(), 1e-6, 100_000, 0, 48, gamma=0.9, train_freq=1, policy_kwargs=policy, seed=0)
    assert sum(weights.numel() for weights in model.q_net.parameters()) == 599_335
    while True:
        model.learn(20, reset_num_timesteps=False)
        yield
