"""The shipped agents in play: python -m benchmarks.play levels|thinking|solver|kaggle

`kaggle` needs kaggle-environments.
"""

import itertools
import sys
import tempfile
import time

import numpy as np

import dqn_games
from benchmarks.common import command, machine
from dqn_games.evaluation.rollout import play_games
from dqn_games.games.connect4.analysis import Solver
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.players.agent import LEVELS, for_play
from dqn_games.support.arrays import random_choice


def levels():
    agent = dqn_games.load_agent("pretrained")
    for lower, higher in itertools.pairwise(LEVELS):
        players = [for_play(agent, higher), for_play(agent, lower)]
        results = play_games(agent.game, players, 400, np.random.default_rng(0), opening_moves=2)
        print(f"{higher} v {lower}: {results.points.mean():.3f} over 400 games, {len(set(results.keys))} distinct")


def thinking():
    """One board at a time, as in the window, after a first move that lets everything compile."""
    rng = np.random.default_rng(0)
    searches = [("connect4", 600), ("connect4", ConnectFour.max_search), ("2048", 600), ("2048", Twenty48.max_search)]
    for game, search in searches:
        agent, times = dqn_games.load_agent("pretrained", game, search), []
        agent.choose(agent.game.start(1, rng), rng)
        state = agent.game.start(1, rng)
        while not state.done[0] and len(times) < (3000 if search <= 600 else 300):
            start = time.perf_counter()
            actions = agent.choose(state, rng)
            times.append(1000 * (time.perf_counter() - start))
            state = agent.game.step(state, actions, rng)
        print(f"{game}, --search {search}: {np.mean(times):.1f} ms a move, at most {max(times):.1f}, of {len(times)}")


def solver(name="pretrained"):
    """`max` moves first, with no opening moves. It has no randomness, so a position met twice is searched once."""
    agent, rng = for_play(dqn_games.load_agent(name), "max"), np.random.default_rng(0)
    game, results, ends = agent.game, [], set()
    state, perfect = game.start(100, rng), Solver(game)
    while len(state):
        _, firsts, places = np.unique(state.board, axis=0, return_index=True, return_inverse=True)
        if state.to_move[0]:
            scores = perfect.scores(state[firsts])[places]
            actions = random_choice(scores == scores.max(axis=1, keepdims=True), rng)
        else:
            actions = agent.choose(state[firsts], rng)[places]
        state = game.step(state, actions, rng)
        results += state.rewards[state.done, 0].tolist()
        ends |= set(map(bytes, state.board[state.done]))
        state = state[~state.done]
    print(f"max first v solver: won, drew, lost {[results.count(r) for r in (1, 0, -1)]}; {len(ends)} distinct ends")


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
    {"levels": levels, "thinking": thinking, "solver": solver, "kaggle": kaggle}[sys.argv[1]](*sys.argv[2:])
