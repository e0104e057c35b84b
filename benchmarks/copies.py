"""Measures how much faster a slow environment trains on two cores than on one, and that the weights are the same.

    python -m benchmarks.copies

Each step of the environment computes for 1 ms. The time runs from the first row of metrics to the last, so it leaves
out the start, which is printed beside it. It needs Linux or Windows, where a process can be held to some of the cores.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

FLOOR = 1.6
STEPS = 12_000
STEP_SECONDS = 0.001


def train_on(cores: int) -> dict[str, Any]:
    """Train in this process, on so many cores. Libraries count the cores as they load, so they are imported late."""
    process = psutil.Process()
    process.cpu_affinity(process.cpu_affinity()[:cores])
    started = time.perf_counter()
    import gymnasium
    import numpy as np

    import dqn_games

    class Computing(gymnasium.Wrapper[Any, Any, Any, Any]):
        def step(self, action: Any) -> Any:
            end = time.thread_time() + STEP_SECONDS
            while time.thread_time() < end:
                pass
            return self.env.step(action)

    rows: list[tuple[float, float]] = []  # the time and the step of each
    workers: set[int] = set()

    def note(row: dict[str, float]) -> None:
        if row["step"] < STEPS:  # the last row waits for the final check-up
            rows.append((time.perf_counter(), row["step"]))
            workers.update(child.pid for child in process.children())

    with tempfile.TemporaryDirectory() as folder:
        env = Computing(gymnasium.make("CartPole-v1"))
        agent = dqn_games.train(env, run=Path(folder, "run"), settings={"steps": STEPS, "eval.every": 0}, callback=note)
    (first_time, first_step), (last_time, last_step) = rows[0], rows[-1]
    q = agent.q_values(np.random.default_rng(0).normal(size=(100, 4)))
    return {
        "speed": (last_step - first_step) / (last_time - first_time),
        "workers": len(workers),
        "start": first_time - started,
        "whole": time.perf_counter() - started,
        "weights": hashlib.sha256(q.tobytes()).hexdigest()[:10],
    }


def main() -> int:
    results = []
    for cores in (1, 2):
        command = [sys.executable, "-m", "benchmarks.copies", str(cores)]
        result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        print(
            f"cores: {cores}  workers: {result['workers']}  {result['speed']:,.0f} steps/s  "
            f"start {result['start']:.1f} s  whole run {result['whole']:.1f} s  weights {result['weights']}"
        )
        results.append(result)
    one, two = results
    gain, is_same = two["speed"] / one["speed"], one["weights"] == two["weights"]
    print(f"{gain:.2f} times as fast (floor {FLOOR}), to {'the same' if is_same else 'OTHER'} weights")
    return 0 if gain >= FLOOR and is_same else 1


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(train_on(int(sys.argv[1]))))
    else:
        sys.exit(main())
