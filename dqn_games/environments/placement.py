"""Decides in which processes an environment's copies run.

Slow copies are spread over the cores. Each game gets the same copy wherever that runs, so the results are the same, and
the clock may decide. Copies that share their state get a process each. In both cases a few sample moves must first go
the same way in a worker as they do here.
"""

import contextlib
import time
from dataclasses import replace
from typing import Any

import numpy as np

from dqn_games.environments.episodes import Host, Stepper
from dqn_games.environments.processes import Workers, cores
from dqn_games.own.calls import cause_of
from dqn_games.support.errors import notice

GAMES_APART = 8  # so many games with shared state play side by side. It decides the weights, so the cores must not
_MOST_WORKERS = 32
_MOST_WITH_FRAMES = 6  # more would only wait for the network, and each takes about 100 MB
_SAMPLE_MOVES = 30


def is_slow(stepper: Stepper, slow_seconds: float) -> bool:
    """Time a few moves. The quicker of two tries counts, since one may load things, or meet a busy machine."""
    return all(_sample(stepper)[1] > slow_seconds for _ in range(2))


def plays_apart(stepper: Stepper) -> bool:
    """Return whether processes keep copies from each other's state. They do not if that is in a file, for example."""
    with contextlib.suppress(Exception):
        workers = _start(stepper, 2)
        return _sample(stepper, workers, with_company=True)[0] == _sample(stepper)[0]
    return False


def workers_apart(stepper: Stepper) -> Workers:
    return _start(stepper, GAMES_APART)


def workers_for_speed(stepper: Stepper, games: int, has_frames: bool) -> Workers | None:
    """Return a worker for each core, or None if the copies should stay in this process."""
    count = min(cores(), games, _MOST_WITH_FRAMES if has_frames else _MOST_WORKERS)
    if count < 2:
        return None
    try:
        workers = _start(stepper, count)
        there, _ = _sample(stepper, workers)
    except Exception as error:
        obstacle = cause_of(error)
    else:
        here, _ = _sample(stepper)
        if there == here or here != _sample(stepper)[0]:  # an environment that never repeats cannot be compared
            return workers
        obstacle = "it plays differently there"
    stepper.factory.is_slow = False
    notice(f"This environment is slow, but runs on one core, since other processes cannot run it: {obstacle}")
    return None


def _start(stepper: Stepper, count: int) -> Workers:
    supply = stepper.factory.supply
    return Workers(Host(stepper, bool(supply.has_many)), count, supply.folder)


def _sample(stepper: Stepper, workers: Workers | None = None, with_company: bool = False) -> tuple[list[Any], float]:
    """Make some random moves on a copy that is then dropped. Return all that they gave, and the seconds for each."""
    stepper = replace(stepper, factory=stepper.factory.with_new_pool())
    pool = stepper.factory.pool()
    pool.workers = workers

    def play() -> tuple[list[Any], float]:
        rngs = [np.random.default_rng(seed) for seed in range(2 if with_company else 1)]
        games = [stepper.reset(seed) for seed in range(len(rngs))]
        trace, started = [], time.perf_counter()
        for _ in range(_SAMPLE_MOVES):
            for n, (bookmark, outcome) in enumerate(games):
                games[n] = _random_move(stepper, bookmark, outcome, rngs[n])
            _, outcome = games[0]
            trace.append((outcome.numbers.tobytes(), outcome.reward, outcome.done))
        return trace, (time.perf_counter() - started) / _SAMPLE_MOVES

    return stepper.factory.run(play)


def _random_move(stepper: Stepper, bookmark: Any, outcome: Any, rng: np.random.Generator) -> Any:
    if outcome.done or outcome.truncated:
        return stepper.reset(int(rng.integers(2**31)))
    action = stepper.random_action(outcome, rng.random())
    return stepper.step(bookmark, action, stepper.numbering.move_of(action))
