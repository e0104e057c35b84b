"""One preset on many Gymnasium environments, with no tuning: python -m benchmarks.one_preset --help

With no flags it gives the whole table of docs/results.md: `dqn` on three seeds, `rainbow` on one, and
Stable-Baselines3's DQN at its defaults for the CPU time that `dqn` took. That needs `box2d` and `stable-baselines3`.
Episodes are played in Gymnasium itself, by the final weights. Results are kept, so the command can be interrupted.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import dqn_games
from benchmarks.common import RUNS, machine
from dqn_games.runs.config import parse_assignment

OURS = "tests.environments.beginners_envs:"
FLOORS = {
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
SIDE_BY_SIDE = 100


def mean_score(name, act, episodes):
    """`act(observations, masks)` gives actions. Every episode that is begun is played to its end, and counted."""
    episodes *= 100 if "Blackjack" in name else 1
    limit = 20 if "Goal" in name else 10_000
    envs = [gym.make(name) for _ in range(min(episodes, SIDE_BY_SIDE))]
    total = 0.0
    for first in range(0, episodes, len(envs)):
        playing = {env: env.reset(seed=10**6 + first + n) for n, env in enumerate(envs[: episodes - first])}
        for _ in range(limit):
            observations, infos = zip(*playing.values(), strict=True)
            masks = [info["action_mask"] for info in infos] if "action_mask" in infos[0] else None
            for env, action in zip(list(playing), act(list(observations), masks), strict=True):
                observation, reward, ended, cut, info = env.step(int(action))
                total += reward
                playing[env] = observation, info
                if ended or cut:
                    del playing[env]
            if not playing:
                break
    return total / episodes


def ours(name, preset, seed, settings, episodes):
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        agent = dqn_games.train(f"gym:{name}", preset, Path(folder, "run"), {**settings, "seed": seed})
        seconds = time.process_time() - started
    return mean_score(name, lambda observations, masks: agent.act(observations, legal=masks), episodes), seconds


def stable_baselines(name, seed, seconds, episodes):
    """Its ε falls over a tenth of the steps that it is told to make, so a short trial first finds how many fit."""
    import torch
    from stable_baselines3 import DQN

    def trained(steps, deadline):
        model = DQN("MlpPolicy", gym.wrappers.FlattenObservation(gym.make(name)), seed=seed)
        return model.learn(steps, lambda *_: time.process_time() < deadline)

    torch.set_num_threads(1)
    trained(200, np.inf)
    started = time.process_time()
    trained(3000, np.inf)
    steps = int(3000 * seconds / (time.process_time() - started))
    started = time.process_time()
    model = trained(steps, started + 1.1 * seconds)
    seconds, space = time.process_time() - started, gym.make(name).observation_space

    def act(observations, masks):
        return model.predict(np.array([gym.spaces.flatten(space, seen) for seen in observations]), deterministic=True)[
            0
        ]

    return mean_score(name, act, episodes), seconds


def measured(name, preset, seed, options):
    """The mean score and the CPU seconds of training, from a file if this was measured before."""
    changes = [] if preset == "sb3" else options.set
    label = "-".join([name.removeprefix(OURS).replace(":", "-"), preset, str(seed), str(options.episodes), *changes])
    file = options.results / f"{label}.json"
    if not file.exists():
        if preset == "sb3":
            result = stable_baselines(name, seed, measured(name, "dqn", seed, options)[1], options.episodes)
        else:
            result = ours(name, preset, seed, dict(map(parse_assignment, changes)), options.episodes)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps([float(number) for number in result]))
    return json.loads(file.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="environments; by default, all that have a floor")
    parser.add_argument("--runs", default="dqn:0,dqn:1,dqn:2,rainbow:0,sb3:0", help="PRESET:SEED, with commas between")
    parser.add_argument("--set", action="append", default=[], help="as in dqn-train, to see which parts matter")
    parser.add_argument("--episodes", type=int, default=1000, help="Blackjack gets a hundred times as many")
    parser.add_argument("--results", type=Path, default=RUNS / "one-preset")
    options = parser.parse_args()
    print(machine(), *options.set)
    for run in options.runs.split(","):
        preset, seed = run.split(":")
        for typed in options.names or FLOORS:
            name = OURS + typed if OURS + typed in FLOORS else typed
            score, seconds = measured(name, preset, int(seed), options)
            verdict = "" if name not in FLOORS else "met" if score >= FLOORS[name] else "MISSED"
            print(f"{name.removeprefix(OURS):16} {run:10} {score:12.3f} {seconds:5.0f} CPU s  {verdict}", flush=True)


if __name__ == "__main__":
    main()
