"""The shipped agents in play: python -m benchmarks.play levels|thinking|kaggle

`kaggle` needs kaggle-environments.
"""

import itertools
import sys
import tempfile
import time

import numpy as np

import dqn_games
from benchmarks.common import command, machine
from dqn_games.evaluation.matches import play_games
from dqn_games.players.levels import LEVELS, for_play


def levels():
    agent = dqn_games.load_agent("pretrained")
    for lower, higher in itertools.pairwise(LEVELS):
        players = [for_play(agent, higher), for_play(agent, lower)]
        results = play_games(agent.game, players, 400, np.random.default_rng(0), opening_moves=2)
        print(f"{higher} v {lower}: {results.points.mean():.3f} over 400 games, {len(set(results.keys))} distinct")


def thinking():
    """One board at a time, as in the window, after a first game that lets everything compile."""
    rng = np.random.default_rng(0)
    for game, search in (("connect4", 600), ("2048", 100)):
        agent, times = dqn_games.load_agent("pretrained", game, search), []
        for _ in range(2):
            state, times = agent.game.start(1, rng), []
            while not state.done[0] and len(times) < 1000:
                start = time.perf_counter()
                actions = agent.choose(state, rng)
                times.append(1000 * (time.perf_counter() - start))
                state = agent.game.step(state, actions, rng)
        print(f"{game}, --search {search}: {np.mean(times):.1f} ms a move, at most {max(times):.1f}, of {len(times)}")


def kaggle():
    import kaggle_environments

    points, slowest = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        command("dqn-export", "pretrained", "--format", "kaggle", "-o", path := f"{scratch}/submission.py")
        for seat in [0, 1] * 20:
            env = kaggle_environments.make("connectx")
            last = env.run([path, "negamax"][:: 1 - 2 * seat])[-1]
            assert [player.status for player in last] == ["DONE", "DONE"]
            points.append((last[seat].reward + 1) / 2)
            slowest = max(slowest, *(log[seat]["duration"] for log in env.logs if log and log[seat]))
    print(f"{np.mean(points):.3f} v Kaggle's negamax over {len(points)} games; slowest move {slowest:.2f} s")


if __name__ == "__main__":
    print(machine())
    {"levels": levels, "thinking": thinking, "kaggle": kaggle}[sys.argv[1]]()
