"""Ten times the work, the cost of --render and of saving, and twenty runs in one process.

python -m benchmarks.resources scaling|render|saving|repeats
"""

import contextlib
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

import dqn_games
from benchmarks.common import BIN, machine
from dqn_games.cli import train
from dqn_games.runs import checkpoint
from dqn_games.runs.folder import RunFolder
from dqn_games.runs.metrics import read_metrics
from dqn_games.training.run import Run

# The replay learner with a network small enough that ten times the steps takes seconds.
QUICK = (
    "--set network.encoder=planes --set network.convolutions=[] --set network.dense=[64] --set parallel_games=128 "
    "--set learner.moves_per_update=128 --learning-starts 0 --set learner.epsilon_updates=100"
)


def used(name, flags):
    """Wall seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([BIN / name, *flags.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, flags
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def scaling(folder):
    for steps in (250_000, 2_500_000):
        _, megabytes = used("dqn-train", f"{QUICK} --steps {steps} --run {folder}/{steps}")
        seconds = read_metrics(folder / str(steps))[-1]["seconds"]
        print(f"{steps:,} steps: {seconds:.1f} s of training, {megabytes:.0f} MB")
    for games in (200, 2000, 20_000):
        seconds, megabytes = used("dqn-eval", f"{folder}/250000 --opponent negamax:4 --games {games}")
        print(f"{games:,} games: {seconds:.1f} s with start-up, {megabytes:.0f} MB")


def render(folder):
    """Needs a display. Runs with and without the window take turns, many times, since like runs differ by a tenth."""
    speeds, weights = {"": [], "--render": []}, []
    for n, flag in enumerate(["", "--render", "--render", ""] * 3):
        used("dqn-train", f"--learning-starts 0 --steps 2000 --set log.every=200 --run {folder}/{n} {flag}")
        rows = read_metrics(folder / str(n))[1:-1]
        speeds[flag].append((rows[-1]["step"] - rows[0]["step"]) / (rows[-1]["seconds"] - rows[0]["seconds"]))
        weights.append(checkpoint.read_manifest(RunFolder(folder / str(n)).checkpoints()[0])["agents"])
    assert all(other == weights[0] for other in weights)
    cost = 1 - np.mean(speeds["--render"]) / np.mean(speeds[""])
    print(f"moves/s {np.round(speeds[''])} without and {np.round(speeds['--render'])} with: {cost:.1%}; same weights")


def saving(folder):
    """The whole of 2048's `strong`, which has the largest checkpoints."""
    save, seconds = Run.save, []

    def timed(*args):
        start = time.perf_counter()
        save(*args)
        seconds.append(time.perf_counter() - start)

    with mock.patch.object(Run, "save", timed), contextlib.suppress(SystemExit):
        train.main(["--game", "2048", "--preset", "strong", "--run", str(folder)])
    whole = read_metrics(folder)[-1]["seconds"]
    print(f"{sum(seconds):.1f} s of saving in a run of {whole:.0f} s: {sum(seconds) / whole:.1%}")


def repeats(folder):
    """Twenty `train` calls for each kind of Q-function, each agent dropped for the next."""
    short = {"eval.games": 2, "eval.opponent": "random"}
    for game, preset, settings in [
        ("connect4", "classic", {"steps": 120, "learner.learning_starts": 110}),
        ("connect4", "strong", {"steps": 1024, "learner.learning_starts": 0}),
        ("2048", "tabular", {"steps": 8192}),
    ]:
        megabytes = []
        for n in range(20):
            with contextlib.redirect_stderr(io.StringIO()):
                dqn_games.train(game, preset, folder / f"{preset}-{n}", short | settings)
            shutil.rmtree(folder / f"{preset}-{n}")
            megabytes.append(psutil.Process().memory_info().rss // 2**20)
        print(f"{game} {preset}, MB after each call:", *megabytes, flush=True)


if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        {"scaling": scaling, "render": render, "saving": saving, "repeats": repeats}[sys.argv[1]](Path(scratch))
