"""How long a player waits, against another release: python -m benchmarks.waiting FOLDER

FOLDER holds that release, as for benchmarks.tuples. Both play its shipped `long`, in short turns.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import BIN, machine

TURNS = 3
SEARCH = """
import sys, time, numpy as np, dqn_games
agent, rng, seconds = dqn_games.load_agent(sys.argv[1], search=600), np.random.default_rng(0), []
state = agent.game.start(1, rng)
for column in [3, 3, 3, 2, 4, 3, 2, 4, 1]:
    start = time.perf_counter()
    agent.act(state.board)
    seconds.append(time.perf_counter() - start)
    state = agent.game.step(state, np.array([column]), rng)
print(np.mean(seconds[1:]))
"""


def one_search(agent, **where):
    return float(subprocess.check_output([sys.executable, "-c", SEARCH, agent], **where))


def first_move(agent, **where):
    """From starting the command until it says what the agent plays."""
    words = [BIN / "dqn-play", "--agent", agent, "--seat", "second", "--display", "terminal"]
    start = time.perf_counter()
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **where
    ) as p:
        next(line for line in p.stdout if b" plays " in line)
        seconds = time.perf_counter() - start
        p.communicate(b"quit\n")
    return seconds


def main(other):
    releases = [Path(other).resolve(), Path(__file__).resolve().parents[1]]
    agent = releases[0] / "checkpoints" / "pretrained" / "connect4-long"
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        envs = [os.environ | {"PYTHONPATH": str(release), "PYTHONUNBUFFERED": "1"} for release in releases]
        for measure in (one_search, first_move):
            turns = [[measure(agent, env=env, cwd=scratch) for env in envs] for _ in range(TURNS)]
            theirs, ours = np.median(turns, axis=0)  # the first turn may have to compile
            print(f"{measure.__name__}: {ours:.3f} s, and the other's {theirs:.3f} s: {theirs / ours:.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
