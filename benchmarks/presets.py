"""Each preset's speed against another release's: python -m benchmarks.presets FOLDER [GAME:PRESET]...

FOLDER holds that release, as for benchmarks.tuples. The two take turns at the same short run. The rate is that of the
run's second half, when learning has begun. The whole command's time and page faults include its start.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import BIN, machine
from dqn_games.runs.metrics import read_metrics

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
TURNS = 2
STEPS = {
    "connect4:classic": 1_200,
    "connect4:pixels": 20_000,
    "connect4:rainbow": 60_000,
    "connect4:strong": 60_000,
    "2048:classic": 60_000,
    "2048:dqn": 100_000,
    "2048:rainbow": 100_000,
    "2048:deep": 100_000,
    "2048:strong": 3_000_000,
    "gym:CartPole-v1:dqn": 80_000,
    "gym:ALE/Pong-v5:pixels": 6_400,
    f"{EXAMPLES / 'hex.py'}:Hex:strong": 25_000,
    f"{EXAMPLES / 'othello.py'}:Othello:strong": 80_000,
    "openspiel:mancala:strong": 50_000,
}


def one_run(release, row):
    """Returns the moves a second, the command's seconds, and its page faults."""
    game, preset = row.rsplit(":", 1)
    flags = ["--game", game, "--preset", preset, "--steps", str(STEPS[row]), "--run", "run"]
    flags += ["--set", f"log.every={STEPS[row] // 10}", "--set", "eval.every=0", "--set", "save.every=1e9"]
    if row not in ("2048:deep", "2048:strong"):  # they have no warm-up to shorten
        flags += ["--set", f"learner.learning_starts={STEPS[row] // 5}"]
    with tempfile.TemporaryDirectory() as scratch:
        faults, started = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt, time.perf_counter()
        env = os.environ | {"PYTHONPATH": str(release)}
        subprocess.run([BIN / "dqn-train", *flags], check=True, capture_output=True, cwd=scratch, env=env)
        seconds = time.perf_counter() - started
        rows = read_metrics(Path(scratch, "run"))
    first, last = rows[3], rows[8]  # the very last row waits for the final evaluation
    rate = (last["step"] - first["step"]) / (last["seconds"] - first["seconds"])
    return rate, seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - faults


def main(other, *rows):
    releases = [Path(other).resolve(), Path(__file__).resolve().parents[1]]
    print(machine())
    for row in rows or STEPS:
        theirs, ours = np.mean([[one_run(release, row) for release in releases] for _ in range(TURNS)], axis=0)
        print(
            f"{row[-26:]:26} {ours[0]:7,.0f} moves/s, {ours[0] / theirs[0]:.2f} times the other's; "
            f"{ours[1]:.1f} s against {theirs[1]:.1f}; {ours[2]:,.0f} page faults against {theirs[2]:,.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
