"""Time and memory of a class's tournament: twenty copies of shipped Connect Four agents, at 100 games a pair.

python -m benchmarks.tournament [PRESET...]   (default: strong)
"""

import itertools
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import RUNS, command, machine
from dqn_games.support.files import PRETRAINED

if __name__ == "__main__":
    RUNS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        agents = [
            shutil.copytree(PRETRAINED / f"connect4-{preset}", Path(folder, f"{preset}-{n}"))
            for n, preset in zip(range(20), itertools.cycle(sys.argv[1:] or ["strong"]), strict=False)
        ]
        started = time.monotonic()
        print(command("dqn-tournament", *agents, "--games", 100, "-o", RUNS / "tournament.png"))
    seconds, used = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{seconds:.0f} s, {used.ru_utime + used.ru_stime:.0f} CPU s, {used.ru_maxrss / 1024:.0f} MB; {machine()}")
