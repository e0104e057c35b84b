"""2048 `strong`'s moves a second against another release's: python -m benchmarks.tuples FOLDER

FOLDER holds that release: mkdir FOLDER && git archive COMMIT | tar -x -C FOLDER. Each contender has its own process,
and trains its own preset from the shipped weights and the same mid-game boards, as late in a run. They take short
turns, so that a machine whose speed drifts is fair to all. Each is held to as many cores as it has threads, which
needs Linux.
"""

import multiprocessing
import os
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.common import machine

TURNS, SECONDS, GAMES = 8, 1.5, 256


def shipped():
    from dqn_games import load_agent

    return load_agent("pretrained:strong", game="2048")


def positions():
    """Boards from all through the shipped agent's games."""
    agent, rng, seen = shipped(), np.random.default_rng(0), []
    state = agent.game.start(GAMES, rng)
    while len(state):
        seen.append(state.board)
        state = agent.game.step(state, agent.choose(state, rng), rng)
        state = state[~state.done]
    return rng.permutation(np.concatenate(seen))[:65_536]


def serve(release, threads, boards, pipe):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    sys.path.insert(0, str(release))
    from dqn_games.runs.config import from_preset
    from dqn_games.training import loop
    from dqn_games.training.run import Run, checked_game

    assert release in Path(loop.__file__).parents, f"{release} holds no release"
    config = from_preset("2048", "strong", {"threads": threads})
    play = Run(config, checked_game(config, None)).play
    play.learners[0].q.set_state(shipped().q_functions[0].get_state())
    play.state = play.game.state_of(boards[: config.parallel_games])
    loop.train(play, 50 * config.parallel_games, threads, [], lambda: False)
    while seconds := pipe.recv():
        step, start, cpu = play.step, time.perf_counter(), time.process_time()
        loop.train(play, 10**13, threads, [], lambda end=start + seconds: time.perf_counter() > end)
        pipe.send((play.step - step) / np.array([time.perf_counter() - start, time.process_time() - cpu]))


def main(other):
    here, boards = Path(__file__).resolve().parents[1], positions()
    contenders = {
        "other, 1 thread": (Path(other).resolve(), 1),
        "this, 1 thread": (here, 1),
        "this, 2 threads": (here, 2),
    }
    context, pipes = multiprocessing.get_context("spawn"), {}
    for name, contender in contenders.items():
        pipes[name], theirs = context.Pipe()
        context.Process(target=serve, args=(*contender, boards, theirs), daemon=True).start()
        theirs.close()
    results = {name: [] for name in pipes}
    for _ in range(1 + TURNS):
        for name, pipe in pipes.items():
            pipe.send(SECONDS)
            results[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(0)
    print(machine())
    rates = {name: np.mean(turns[1:], axis=0) for name, turns in results.items()}
    for name, (wall, cpu) in rates.items():
        ratios = rates[name] / rates["other, 1 thread"]
        print(f"{name:16} {wall:9,.0f} moves a second ({ratios[0]:.1f}x); {cpu:9,.0f} a CPU second ({ratios[1]:.1f}x)")


if __name__ == "__main__":
    main(*sys.argv[1:])
