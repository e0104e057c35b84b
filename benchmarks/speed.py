"""`classic`'s updates a second beside its peers and the arithmetic limit: python -m benchmarks.speed

Each contender has its own process. They take short turns, so that a machine whose speed drifts is fair to all.
Stable-Baselines3 is left out unless it is installed.

On two idle cores of an AMD EPYC, `classic` makes 285 updates a second, which is 45% of the limit. XLA is not used,
since an update under it takes 1.5 times as long. The first layer stays a convolution: as a matrix product it saves
about 3% of an update if its patches come free, and doubles the time if TensorFlow cuts them.
"""

import importlib.util
import multiprocessing
import resource
import time

import numpy as np

from benchmarks.common import machine

THREADS, TURNS, SECONDS = 2, 20, 2
GFLOP_PER_UPDATE = 0.73  # 48 boards forward twice and backward once, at 3.8 MFLOP a forward pass


def classic():
    from dqn_games.runs.config import from_preset
    from dqn_games.training.loop import train
    from dqn_games.training.run import Run, checked_game

    # As late in a run: most moves ask the network.
    config = from_preset("connect4", "classic", {"learner.learning_starts": 0, "learner.epsilon_updates": 1})
    play = Run(config, checked_game(config, None)).play
    while True:
        before = play.updates
        train(play, play.step + 100, THREADS, [], lambda: False)
        yield play.updates - before


def plain_loop():
    """examples/recipe.py, in which TensorFlow chooses its own threads."""
    from dqn_games.networks.backends import tensorflow  # noqa: F401 (it switches oneDNN on, as for `classic`)
    from examples import recipe

    agents = [recipe.Agent(), recipe.Agent()]
    for agent in agents:
        agent.epsilon = recipe.EPSILON_FINAL
    return (1 for _, loss in recipe.self_play(agents, warm_up=0) if loss is not None)


def stable_baselines3():
    from benchmarks.sb3 import updates

    return (20 for _ in updates(THREADS))


def arithmetic_limit():
    from dqn_games.networks.backends.tensorflow import tf
    from dqn_games.networks.graph import new_session

    with tf.Graph().as_default() as graph:
        matrices = [tf.Variable(tf.ones([1024, 1024])) for _ in range(THREADS)]
        products, session = [tf.matmul(m, m).op for m in matrices], new_session(graph, THREADS)
        session.run([m.initializer for m in matrices])
    while True:
        session.run(products)
        yield THREADS * 2 * 1024**3 / 1e9 / GFLOP_PER_UPDATE


def serve(contender, pipe):
    work = contender()
    for _ in range(3):
        next(work)
    while seconds := pipe.recv():
        start, done = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            done += next(work)
        pipe.send((done / (time.perf_counter() - start), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))


def main():
    contenders = [classic, plain_loop, arithmetic_limit]
    contenders += [stable_baselines3] if importlib.util.find_spec("stable_baselines3") else []
    context, pipes = multiprocessing.get_context("spawn"), {}
    for contender in contenders:
        pipes[contender.__name__], theirs = context.Pipe()
        context.Process(target=serve, args=(contender, theirs), daemon=True).start()
    results = {name: [] for name in pipes}
    for seconds in [0.5] + [SECONDS] * TURNS:
        for name, pipe in pipes.items():
            pipe.send(seconds)
            results[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(0)
    print(machine())
    rates = {name: np.array(turns)[1:, 0] for name, turns in results.items()}
    for name, rate in rates.items():
        print(
            f"{name:18} {rate.mean():5.0f} updates/s ({rate.min():.0f} to {rate.max():.0f}); classic is "
            f"{rates['classic'].mean() / rate.mean():.2f} times that; peak memory {results[name][-1][1] / 1024:.0f} MB"
        )


if __name__ == "__main__":
    main()
