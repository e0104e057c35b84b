"""Unchanged pygame scripts: python -m benchmarks.scripts [SCRIPT:SEED]..., such as hurdles:0. Needs the `gym` extra.

Each script is trained with only the flags in its own header. A run that was interrupted is resumed.
"""

import contextlib
import json
import shlex
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.common import BIN, RUNS, card, machine

EXAMPLES = Path(__file__).parent.parent / "examples"
SCRIPTS = ("hurdles", "glider", "tennis")
EPISODES = 30


def flags_of(script):
    """Return the flags in the script's second line, with its full path."""
    header = (EXAMPLES / f"{script}.py").read_text().splitlines()[1]
    _, _, _, _, *flags = shlex.split(header)
    return ["--game", f"pygame:{EXAMPLES / script}.py", *flags]


def usage_of(trainer):
    """Return the CPU seconds of a process and all of its children, also those that have ended, and their memory."""
    seconds = memory = 0
    with contextlib.suppress(psutil.Error):
        for process in [trainer, *trainer.children(recursive=True)]:
            seconds += sum(process.cpu_times()[:4])
            memory += process.memory_info().rss
    return seconds, memory


def trained(script, seed):
    """Return the run's folder, and what training has used. That is written down every second, for a resume."""
    run = RUNS / f"script-{script}-{seed}"
    record = run.with_suffix(".json")
    usage = json.loads(record.read_text()) if record.exists() else {"seconds": 0, "memory": 0, "finished": False}
    if usage["finished"]:
        return run, usage
    RUNS.mkdir(parents=True, exist_ok=True)
    how = ["--resume", run] if run.exists() else ["--seed", str(seed), "--run", run]
    trainer = psutil.Popen([BIN / "dqn-train", *flags_of(script), *how], stdout=subprocess.DEVNULL)
    earlier_seconds = usage["seconds"]
    while trainer.poll() is None:
        seconds, memory = usage_of(trainer)
        usage["seconds"] = max(usage["seconds"], earlier_seconds + seconds)
        usage["memory"] = max(usage["memory"], memory)
        record.write_text(json.dumps(usage))
        time.sleep(1)
    if trainer.returncode:
        sys.exit(trainer.returncode)
    record.write_text(json.dumps(usage | {"finished": True}))
    return run, usage


def main(rows):
    print(machine())
    for row in rows or [f"{script}:{seed}" for seed in (0, 1) for script in SCRIPTS]:
        script, seed = row.split(":")
        run, usage = trained(script, seed)
        result = card(run, *flags_of(script), "--games", EPISODES)
        print(f"{script}, seed {seed}: {usage['seconds'] / 60:.1f} CPU minutes; {usage['memory'] / 1e9:.2f} GB at most")
        for line in (result, *result["baselines"]):
            low, high = line["interval"]
            print(f"    {line['agent']}: {line['mean']:.1f} ({low:.1f} to {high:.1f}); {line['cut']} cut", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
