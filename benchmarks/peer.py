"""Stable-Baselines3's DQN, trained through our environments: python -m benchmarks.peer connect4|2048 [SECONDS]

It gets what a careful user would give it: one-hot boards from the mover's side, masked moves, self-play,
n-step returns, and an ε and a learning rate that fall with the clock. Its time is CPU time on one thread, so that
none is lost to a second thread's waiting. Needs `stable-baselines3`.
"""

import sys
import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork

import dqn_games
from benchmarks.common import machine, show
from dqn_games.evaluation.card import report_card
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.players.agent import NamedPlayer
from dqn_games.support.arrays import random_choice

SETTINGS = {
    "buffer_size": 200_000,
    "learning_starts": 0,
    "batch_size": 256,
    "train_freq": 4,  # steps of all the environments: an update every 64 moves
    "target_update_interval": 8000,
    "gamma": 0.99,
    "n_steps": 3,
    "policy_kwargs": {"net_arch": [256, 256]},
    "seed": 0,
}
ENVIRONMENTS, RATE, FINAL_EPSILON = 16, 1e-3, {"connect4": 0.05, "2048": 0.005}
RNG = np.random.default_rng(0)


def features(game, board, legal):
    """One board, as the environments give it, then its legal moves."""
    if game == "2048":
        planes = board[..., None] == 2 ** np.arange(16) - (np.arange(16) == 0)
    else:
        mover = 1 + np.count_nonzero(board) % 2
        planes = board[..., None] == [mover, 3 - mover]
    return np.concatenate([planes.ravel(), legal], dtype=np.float32)


class MaskedNetwork(QNetwork):
    def forward(self, seen):
        return super().forward(seen) - 1e4 * (1 - seen[:, -self.action_space.n :])


class MaskedPolicy(DQNPolicy):
    def make_q_net(self):
        return MaskedNetwork(**self._update_features_extractor(self.net_args, features_extractor=None))


class MaskedDQN(DQN):
    def predict(self, seen, state=None, episode_start=None, deterministic=False):
        with torch.no_grad():
            best = self.q_net(torch.from_numpy(seen)).argmax(1).numpy()
        explores = RNG.random(len(seen)) < (0 if deterministic else self.exploration_rate)
        if explores.any():
            best[explores] = random_choice(seen[explores, -self.action_space.n :] > 0, RNG)
        return best, state


class SelfPlay(gymnasium.Env):
    """One seat of the PettingZoo game, chosen at random; the model being trained takes the other."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1, (91,)), gymnasium.spaces.Discrete(7)
    model = None

    def __init__(self):
        self.duel = dqn_games.connect4_env().unwrapped

    def reset(self, *, seed=None, options=None):
        self.duel.reset()
        for _ in range(RNG.integers(6)):
            self.duel.step(RNG.integers(7))
        return self.seen(), {}

    def step(self, action):
        seat = self.duel.agent_selection
        self.duel.step(action)
        if not self.duel.terminations[seat]:
            self.duel.step(self.model.predict(self.seen()[None])[0][0])
        return self.seen(), self.duel.rewards[seat], self.duel.terminations[seat], False, {}

    def seen(self):
        view = self.duel.observe(self.duel.agent_selection)
        return features("connect4", view["observation"], view["action_mask"])


class Solo(gymnasium.Wrapper):
    observation_space = gymnasium.spaces.Box(0, 1, (260,))

    def __init__(self):
        super().__init__(gymnasium.make("dqn_games/2048-v0"))

    def reset(self, **options):
        board, info = self.env.reset(**options)
        return features("2048", board, info["action_mask"]), {}

    def step(self, action):
        board, reward, done, _, info = self.env.step(action)
        return features("2048", board, info["action_mask"]), reward / 100, done, False, {}


class Player(NamedPlayer):
    name = "Stable-Baselines3"

    def __init__(self, game, model):
        self.game, self.model = game, model

    def choose(self, state, rng):
        boards = np.where(state.board, 2 ** state.board.astype(int), 0) if self.game.name == "2048" else state.board
        seen = np.stack([features(self.game.name, *each) for each in zip(boards, state.legal, strict=True)])
        return self.model.predict(seen, deterministic=True)[0]


def main(game, seconds=600):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    environments, start = DummyVecEnv([Solo if game == "2048" else SelfPlay] * ENVIRONMENTS), time.process_time()

    def left():
        return max(0, 1 - (time.process_time() - start) / float(seconds))

    model = SelfPlay.model = MaskedDQN(MaskedPolicy, environments, lambda _: RATE * min(1, 2 * left()), **SETTINGS)
    model.exploration_schedule = lambda _: max(FINAL_EPSILON[game], 10 * left() - 9)
    model.learn(10**9, lambda *_: left() > 0)
    print(f"{machine()}\n{model.num_timesteps:,} steps in {seconds} CPU s")
    rules, games = (Twenty48(), 1000) if game == "2048" else (ConnectFour(), 400)
    show(game, report_card(Player(rules, model), games=games))


if __name__ == "__main__":
    main(*sys.argv[1:])
