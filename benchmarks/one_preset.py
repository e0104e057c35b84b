"""The default presets on many Gymnasium environments, with no tuning: python -m benchmarks.one_preset --help

With no flags, and with `--table grids`, it gives the two tables of docs/results.md. Stable-Baselines3 runs
at its defaults, for the CPU time that we took. They need `box2d`, `minatar`, `minigrid` and `stable-baselines3`.
Episodes are played in Gymnasium itself, by the final weights. Results are kept, so the command can be interrupted.
"""

import argparse
import importlib
import json
import os
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import dqn_games
from benchmarks.common import RUNS, machine
from dqn_games.runs.config import parse_assignment

OURS = "tests.environments.beginners_envs:"
SMALL = {
    "LunarLander-v3": 200,
    "MountainCar-v0": -115,
    "CartPole-v1": 475,
    "Acrobot-v1": -90,
    "Taxi-v4": 7,
    "FrozenLake-v1": 0.65,
    "Blackjack-v1": -0.07,
    f"{OURS}Goal-v0": 0.95,
    f"{OURS}NamedGoal-v0": 0.95,
    f"{OURS}Toll-v0": 89,
    f"{OURS}Loose-v0": 0.95,
    f"{OURS}RichPole-v0": 475_000,
    f"{OURS}PoorPole-v0": 0.475,
}
SNAKE = "examples.snake:Snake-v0"
GRIDS = {
    SNAKE: 12,
    "MinAtar/Breakout-v1": 13,
    "MinAtar/SpaceInvaders-v1": 110,
    "MiniGrid-DoorKey-5x5-v0": 0.9,
    "Pendulum-v1": -180,  # which has no grid, but a Box of actions
}
FLOORS = SMALL | GRIDS
# For each table: its environments, its runs and its episodes.
TABLES = {
    "small": (SMALL, "default:0,default:1,default:2,rainbow:0,sb3-dqn:0", 1000),
    "grids": (GRIDS, "default:0,default:1,sb3-dqn:0,sb3-ppo:0", 100),
}
SIDE_BY_SIDE = 100


def register(name):
    if name == SNAKE and "Snake-v0" not in gym.registry:
        gym.register("Snake-v0", "examples.snake:Snake")
    elif name.startswith("MinAtar") and name not in gym.registry:
        importlib.import_module("minatar.gym").register_envs()
    elif name.startswith("MiniGrid"):
        importlib.import_module("minigrid")


def cpu_seconds():
    """Return the time of this process, and of the processes that it has ended."""
    return sum(os.times()[:4])


def mean_score(name, act, episodes, make=gym.make):
    """`act(observations, masks)` gives actions. Every episode that is begun is played to its end, and counted."""
    episodes *= 100 if "Blackjack" in name else 1
    limit = 20 if "Goal" in name else 10_000
    envs = [make(name) for _ in range(min(episodes, SIDE_BY_SIDE))]
    total = 0.0
    for first in range(0, episodes, len(envs)):
        playing = {env: env.reset(seed=10**6 + first + n) for n, env in enumerate(envs[: episodes - first])}
        for _ in range(limit):
            observations, infos = zip(*playing.values(), strict=True)
            masks = [info["action_mask"] for info in infos] if "action_mask" in infos[0] else None
            for env, action in zip(list(playing), act(list(observations), masks), strict=True):
                observation, reward, ended, cut, info = env.step(action)
                total += reward
                playing[env] = observation, info
                if ended or cut:
                    del playing[env]
            if not playing:
                break
    return total / episodes


def ours(name, preset, seed, settings, episodes):
    with tempfile.TemporaryDirectory() as folder:
        started, preset = cpu_seconds(), None if preset == "default" else preset
        agent = dqn_games.train(f"gym:{name}", preset, Path(folder, "run"), {**settings, "seed": seed})
        seconds = cpu_seconds() - started
    return mean_score(name, lambda observations, masks: agent.act(observations, legal=masks), episodes), seconds


def stable_baselines(name, algorithm, seed, seconds, episodes):
    """DQN's ε falls over a tenth of the steps that it is told to make, so a short trial first finds how many fit."""
    import stable_baselines3
    import torch

    def make(name):
        """Add the wrappers without which it would refuse the environment."""
        env = gym.make(name)
        if name.startswith("MiniGrid"):
            env = gym.wrappers.FilterObservation(env, ["image", "direction"])
        if algorithm == "DQN" and isinstance(env.action_space, gym.spaces.Box):
            env = gym.wrappers.DiscretizeAction(env, bins=5)
        return gym.wrappers.FlattenObservation(env)

    def trained(steps, deadline):
        model = getattr(stable_baselines3, algorithm)("MlpPolicy", make(name), seed=seed, device="cpu")
        return model.learn(steps, lambda *_: time.process_time() < deadline)

    torch.set_num_threads(1)
    trained(200, np.inf)
    started = time.process_time()
    trained(4096, np.inf)
    steps = int(4096 * seconds / (time.process_time() - started))
    started = time.process_time()
    model = trained(steps if algorithm == "DQN" else 10 * steps, started + (1.1 if algorithm == "DQN" else 1) * seconds)
    seconds = time.process_time() - started

    def act(observations, masks):
        actions, _ = model.predict(np.array(observations), deterministic=True)
        return actions

    return mean_score(name, act, episodes, make), seconds


def measured(name, preset, seed, episodes, options):
    """Return the mean score and the CPU seconds of training, from a file if this was measured before."""
    changes = [] if preset.startswith("sb3") else options.set
    short_name = name.rpartition(":")[2].replace("/", "-")
    file = options.results / ("-".join([short_name, preset, str(seed), str(episodes), *changes]) + ".json")
    if not file.exists():
        register(name)
        if preset.startswith("sb3"):
            _, seconds = measured(name, "default", seed, episodes, options)
            result = stable_baselines(name, preset.removeprefix("sb3-").upper(), seed, seconds, episodes)
        else:
            result = ours(name, preset, seed, dict(map(parse_assignment, changes)), episodes)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps([float(number) for number in result]))
    return json.loads(file.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=TABLES, default="small")
    parser.add_argument("names", nargs="*", help="environments, in place of the table's own")
    parser.add_argument("--runs", help="PRESET:SEED, with commas between, in place of the table's own")
    parser.add_argument("--set", action="append", default=[], help="as in dqn-train, to see which parts matter")
    parser.add_argument("--results", type=Path, default=RUNS / "one-preset")
    options = parser.parse_args()
    names, runs, episodes = TABLES[options.table]
    full_names = {name.rpartition(":")[2]: name for name in FLOORS}
    print(machine(), *options.set)
    for run in (options.runs or runs).split(","):
        preset, seed = run.split(":")
        for typed in options.names or names:
            name = full_names.get(typed, typed)
            score, seconds = measured(name, preset, int(seed), episodes, options)
            verdict = "" if name not in FLOORS else "met" if score >= FLOORS[name] else "MISSED"
            print(f"{name.rpartition(':')[2]:26} {run:10} {score:12.3f} {seconds:5.0f} CPU s  {verdict}", flush=True)


if __name__ == "__main__":
    main()
