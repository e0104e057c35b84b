"""Each preset's speed against another release's: python -m benchmarks.presets FOLDER [GAME:PRESET]...

FOLDER holds that release, as for benchmarks.tuples. Both train the same run, and take short turns at it, so a change in
the machine's speed meets both alike. The figure is the median, over the turns, of our speed divided by the other's.
It is given by the clock, and by CPU time, which is the only one that means anything on a busy machine.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

ROOT = Path(__file__).resolve().parents[1]
WARM_UP_TURNS, TURNS = 6, 30
MOVES_IN_A_TURN = {
    "connect4:classic": 40,
    "connect4:pixels": 512,
    "connect4:rainbow": 4096,
    "connect4:strong": 2048,
    "2048:classic": 6144,
    "2048:dqn": 10_240,
    "2048:rainbow": 5120,
    "2048:deep": 10_240,
    "2048:strong": 204_800,
    "gym:CartPole-v1:dqn": 3200,
    "gym:ALE/Pong-v5:pixels": 192,
    "examples/hex.py:Hex:strong": 1024,
    "examples/othello.py:Othello:strong": 6144,
    "openspiel:mancala:strong": 5120,
}


def clocks():
    """Return the time by the clock, and the CPU time of this process and of its workers."""
    workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    return np.array([time.perf_counter(), time.process_time() + workers])


def take_turns(row):
    """Train in this process. After each turn, print its seconds, and wait for a line. This uses only public names."""
    import dqn_games

    game, preset = row.rsplit(":", 1)
    settings = {"log.every": MOVES_IN_A_TURN[row], "eval.every": 0}
    if row not in ("2048:deep", "2048:strong"):  # they have no warm-up to shorten
        settings["learner.learning_starts"] = 3 * MOVES_IN_A_TURN[row]
    started = clocks()

    def after_a_turn(metrics):
        nonlocal started
        print(*(clocks() - started), flush=True)
        goes_on = bool(sys.stdin.readline())
        started = clocks()
        return goes_on

    with tempfile.TemporaryDirectory() as folder:
        dqn_games.train(game, preset, Path(folder, "run"), settings, callback=after_a_turn)


def seconds_of_turns(releases, row):
    """Return the seconds [turns, releases, clocks]."""
    command = [sys.executable, "-P", __file__, "--take-turns", row]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    trainers = [
        subprocess.Popen(command, cwd=one, env=os.environ | {"PYTHONPATH": str(one)}, **pipes) for one in releases
    ]
    for trainer in trainers:
        trainer.stdout.readline()
    seconds = np.zeros((WARM_UP_TURNS + TURNS, len(releases), 2))
    for turn, n in np.ndindex(seconds.shape[:2]):
        print(file=trainers[n].stdin, flush=True)
        seconds[turn, n] = trainers[n].stdout.readline().split()
    for trainer in trainers:
        trainer.communicate()
    return seconds[WARM_UP_TURNS:]


def main(other, *rows):
    from benchmarks.common import machine

    print(machine())
    for row in rows or MOVES_IN_A_TURN:
        theirs, ours = seconds_of_turns([Path(other).resolve(), ROOT], row).swapaxes(0, 1)
        rate = MOVES_IN_A_TURN[row] / np.median(ours[:, 0])
        by_clock, by_cpu = np.median(theirs / ours, axis=0)
        print(f"{row:36} {rate:10,.0f} moves/s, {by_clock:.2f} times the other's; {by_cpu:.2f} by CPU time", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--take-turns":
        take_turns(sys.argv[2])
    else:
        main(*sys.argv[1:])
