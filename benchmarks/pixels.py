"""The preset `pixels` on video games: python -m benchmarks.pixels [ROW]... Needs the `atari` extra.

A ROW is a game and a seed, such as pong:0. `sb3` is Stable-Baselines3's DQN on Pong, for the CPU time of pong:0.
`cores` compares one core with two.
"""

import csv
import shutil
import statistics
import subprocess
import sys
import time

from benchmarks.common import BIN, RUNS, USAGE, card, machine, trained

GAMES = {
    "pong": "gym:ALE/Pong-v5",
    "catch": "gym:benchmarks/catch.py:Catch",
    "breakout": "gym:ALE/Breakout-v5",
    "freeway": "gym:ALE/Freeway-v5",
    "invaders": "gym:ALE/SpaceInvaders-v5",
    "boxing": "gym:ALE/Boxing-v5",
}
ROWS = ["breakout:0", "breakout:1", "pong:0", "pong:1", "invaders:0", "boxing:0", "catch:0", "cores"]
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


def cores():
    """Time the same run on one core and on two, from its first update to its last. This needs Linux."""
    speeds, weights = [], []
    for allowed in ("0", "0,1"):
        run = RUNS / f"pixels-cores-{len(speeds) + 1}"
        shutil.rmtree(run, ignore_errors=True)
        flags = ["--game", GAMES["breakout"], "--steps", "48000", "--set", "log.every=8000", "--run", run]
        subprocess.run(["taskset", "-c", allowed, BIN / "dqn-train", *flags], check=True, capture_output=True)
        rows = list(csv.DictReader((run / "metrics.csv").read_text().splitlines()))
        speeds.append(statistics.harmonic_mean(float(row["steps_per_second"]) for row in rows[1:]))
        weights.append([path.read_bytes() for path in sorted(run.rglob("*weights.data*"))][-1])
    same = "the same" if weights[0] == weights[1] else "DIFFERENT"
    print(f"{speeds[0]:.0f} moves a second on one core, {speeds[1]:.0f} on two: {speeds[1] / speeds[0]:.2f} times")
    print(f"The weights are {same}.")


def main(rows):
    print(machine())
    for row in rows or ROWS:
        if row in ("sb3", "cores"):
            {"sb3": stable_baselines, "cores": cores}[row]()
        else:
            ours(*row.split(":"))


if __name__ == "__main__":
    main(sys.argv[1:])
