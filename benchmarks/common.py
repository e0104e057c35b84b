"""What the benchmarks share: running the real commands, and naming the machine."""

import json
import os
import platform
import shlex
import subprocess
import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

import numpy as np

RUNS = Path("checkpoints/benchmarks")
USAGE = "usage.txt"  # written when a run has finished
BIN = Path(sysconfig.get_path("scripts"))


def command(name, *args):
    """Run one of the product's commands, showing it first. Returns its stdout."""
    words = [str(arg) for arg in args]
    print("$", shlex.join([name, *words]), file=sys.stderr, flush=True)
    return subprocess.run([BIN / name, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def trained(name, flags):
    """The folder of a run with these flags. One that was interrupted is resumed; a finished one is reused."""
    run = RUNS / name
    if not (run / USAGE).exists():
        import resource  # Windows has none, and the tests import this file

        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command("dqn-train", *(["--resume", run] if run.exists() else [*shlex.split(flags), "--run", run]))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        (run / USAGE).write_text(f"{seconds:.0f} CPU s; largest process so far {after.ru_maxrss / 1024:.0f} MB")
    return run


def card(agent, *flags):
    return json.loads(command("dqn-eval", agent, *flags, "--json"))


def show(name, result, *first):
    """Print a card's figures, a line each."""
    notes = list(first)
    for match in result["matches"]:
        low, high = match["interval"]
        notes.append(f"{match['score']:.3f} ({low:.2f}-{high:.2f}) v {match['opponent']}, first {match['first']}")
    notes += [f"{key} {result[key]}" for key in ("wins_in_one", "blocks") if key in result]
    if errors := [100 * positions["error"] for positions in result["positions"]]:
        notes.append(f"Pons error {np.mean(errors):.2f}% {np.round(errors, 1)}")
    for line in [result, *result["baselines"]] if "mean" in result else []:
        tiles = {tile: share for tile, share in line["tiles"].items() if 0 < share < 1 and int(tile) >= 256}
        notes.append(f"{line['agent']}: mean {line['mean']:.0f} {np.round(line['interval'])}, tiles {tiles}")
    print(name, *notes, sep="\n    ", flush=True)


def machine():
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    processor = names[0].partition(": ")[2] if names else platform.processor()
    return (
        f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}, TensorFlow {version('tensorflow')}"
    )
