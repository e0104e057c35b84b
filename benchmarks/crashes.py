"""Kill a run with SIGKILL at random moments and resume it each time: python -m benchmarks.crashes [KILLS]"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import BIN
from dqn_games.runs import checkpoint
from dqn_games.runs.folder import RunFolder, step_of
from dqn_games.runs.metrics import read_metrics

FLAGS = "--learning-starts 100 --batch-size 8 --set save.every=20 --set log.every=20 --set eval.every=200"


def start(*flags):
    return subprocess.Popen([BIN / "dqn-train", *map(str, flags)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def finish(*flags):
    with start(*flags) as process:
        assert process.wait() == 0, process.stderr.read()


def survives(flags, kills, folder):
    """Asserts that the run ends as an unbroken one does. Returns how many kills came during a save."""
    rng, run, whole, during_saves = random.Random(0), folder / "killed", folder / "whole", 0
    for n in range(kills):
        with start(*(["--resume", run] if n else [*flags, "--run", run]), "--steps", 10**9) as process:
            assert b"Device" in process.stderr.readline()
            time.sleep(rng.uniform(0, 0.4))
            if n % 2:  # every other kill waits for a checkpoint to be written or removed
                step = step_of(RunFolder(run).checkpoints()[0])
                while step_of(RunFolder(run).checkpoints()[0]) == step or not (run / checkpoint.PARTIAL).exists():
                    assert process.poll() is None, process.stderr.read()
                    time.sleep(0.0005)
                time.sleep(rng.uniform(0, 0.02) if n % 4 == 1 else 0)
            process.kill()
            assert b"damaged" not in process.stderr.read()
        during_saves += (run / checkpoint.PARTIAL).exists()
    steps = step_of(RunFolder(run).checkpoints()[0]) + 200
    finish("--resume", run, "--steps", steps)
    # It needs the same plan, and so the same schedules. It is stopped once, after its first round.
    finish(*flags, "--run", whole, "--steps", 10**9, "--max-time", "0.001s")
    finish("--resume", whole, "--steps", steps, "--set", "save.every=1e9")

    ends = [checkpoint.read_manifest(RunFolder(path).checkpoints()[0]) for path in (run, whole)]
    assert {**ends[0], "seconds": 0, "config": 0} == {**ends[1], "seconds": 0, "config": 0}
    assert ends[0]["agents"]["0"]["progress"]["updates"] > 0
    rows = read_metrics(run)
    assert len({row["step"] for row in rows}) == len(rows)
    for column in ("step", "updates", "seconds"):
        assert [row[column] for row in rows] == sorted(row[column] for row in rows), column
    return during_saves


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 50
    with tempfile.TemporaryDirectory() as scratch:
        hits = survives([*FLAGS.split(), "--set", "eval.games=4"], count, Path(scratch))
    print(f"{count} kills, {hits} of them during a save: the same bits as an unbroken run, and metrics that only rise")
