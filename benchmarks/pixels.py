"""The preset `pixels` on video games: python -m benchmarks.pixels [ROW]... Needs the `atari` extra.

A ROW is a game and a seed, such as pong:0. `sb3` is Stable-Baselines3's DQN on Pong, for the CPU time of pong:0.
`shares` says where the time of a round goes.
"""

import sys
import time
from collections import Counter

import numpy as np

from benchmarks.common import RUNS, USAGE, card, machine, trained
from dqn_games.environments import frames as gym_frames
from dqn_games.networks.neural import NumpyNetwork
from dqn_games.runs import build
from dqn_games.runs.config import for_game
from dqn_games.runs.games import load_game

GAMES = {
    "pong": "gym:ALE/Pong-v5",
    "catch": "gym:benchmarks/catch.py:Catch",
    "breakout": "gym:ALE/Breakout-v5",
    "freeway": "gym:ALE/Freeway-v5",
    "invaders": "gym:ALE/SpaceInvaders-v5",
}
EPISODES = 30


def ours(name, seed):
    run = trained(f"pixels-{name}-{seed}", f"--game {GAMES[name]} --seed {seed}")
    result = card(run, "--game", GAMES[name], "--games", EPISODES)
    size = sum(path.stat().st_size for path in run.rglob("*"))
    print(f"{name}, seed {seed}: {(run / USAGE).read_text()}; the folder has {size / 1e6:.0f} MB")
    for line in (result, *result["baselines"]):
        print(f"    {line['agent']}: {line['mean']:.1f} {line['interval']}; {line['cut']} cut short", flush=True)


def stable_baselines():
    """The Zoo's Atari settings. The environment skips frames itself, so the wrapper skips none."""
    import ale_py  # noqa: F401
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecFrameStack

    def pong(copies):
        return VecFrameStack(make_atari_env("ALE/Pong-v5", copies, seed=0, wrapper_kwargs={"frame_skip": 1}), 4)

    torch.set_num_threads(1)
    zoo = {"buffer_size": 100_000, "learning_rate": 1e-4, "batch_size": 32, "learning_starts": 100_000}
    zoo |= {"target_update_interval": 1000, "train_freq": 4, "exploration_fraction": 0.1, "exploration_final_eps": 0.01}
    deadline = time.process_time() + float((RUNS / "pixels-pong-0" / USAGE).read_text().split()[0])
    model = DQN("CnnPolicy", pong(1), seed=0, **zoo).learn(10**7, lambda *_: time.process_time() < deadline)
    score, _ = evaluate_policy(model, pong(10), EPISODES)
    print(f"Stable-Baselines3: {score:.1f} after {model.num_timesteps:,} moves")


def shares(rounds=300):
    """The parts run one after another here, and each is timed by the process's CPU clock."""
    named = load_game(GAMES["pong"])
    config = for_game(named, None, {"learner.learning_starts": 0})
    game, seconds = build.make_game(config, named), Counter()
    play = build.make_self_play(config, game)
    [learner] = play.learners

    def timed(owner, method, label):
        function = getattr(owner, method)

        def wrapper(*arguments):
            started = time.process_time()
            result = function(*arguments)
            seconds[label] += time.process_time() - started
            return result

        setattr(owner, method, wrapper)

    timed(gym_frames, "reduce", "reduction")
    timed(game, "step", "emulator")
    for method, label in (("act", "acting"), ("observe", "remembering"), ("learn", "updating")):
        timed(learner, method, label)
    while play.updates < 20 + rounds:
        if play.updates == 20:
            seconds.clear()
        play.round()
        learner.learn(play.step)
    seconds["emulator"] -= seconds["reduction"]
    for label, spent in seconds.most_common():
        print(f"{label:12} {1000 * spent / rounds:5.1f} ms a round, {spent / seconds.total():.0%}")

    spec = NumpyNetwork(config.network, game, game.actions).spec
    layers = [step for step in spec.steps if step["op"] in ("convolve", "dense")]
    products = [np.prod(step["shape"][:-1]) * np.prod(spec.weights[step["weights"][0]].shape) for step in layers]
    operations = 2 * config.learner.batch_size * (4 * sum(products) - products[0])  # two passes forward, one back
    print(f"The update reaches {operations * rounds / seconds['updating'] / peak_rate():.0%} of the arithmetic limit.")


def peak_rate():
    """One core's operations a second on a large matrix product."""
    matrix, started = np.ones((2000, 2000), np.float32), time.process_time()
    for _ in range(5):
        matrix @ matrix
    return 5 * 2 * 2000**3 / (time.process_time() - started)


def main(rows):
    print(machine())
    for row in rows or [*(f"{name}:{seed}" for name in GAMES for seed in (0, 1)), "sb3", "shares"]:
        if row in ("sb3", "shares"):
            {"sb3": stable_baselines, "shares": shares}[row]()
        else:
            ours(*row.split(":"))


if __name__ == "__main__":
    main(sys.argv[1:])
