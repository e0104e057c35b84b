"""An agent's move depends on the position alone, never on the batch or on the threads."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import dqn_games
from dqn_games.players.search.tree import tree_search
from dqn_games.runs.games import load_game
from tests.support import ROOT, played, random_states


def one_by_one(function, state):
    return np.concatenate([function(state[n : n + 1]) for n in range(len(state))])


@pytest.mark.parametrize(
    ("game", "preset"), [("connect4", "long"), ("connect4", "pixels"), ("connect4", "classic"), ("2048", "classic")]
)
def test_values_and_searches_are_those_of_each_position_alone(game, preset):
    agent = dqn_games.load_agent(f"pretrained:{preset}", game)
    state = random_states(agent.game, 37)
    assert np.array_equal(agent.values(state), one_by_one(agent.values, state))

    def searched(state):
        return replace(agent, search=40).searched(state).values

    assert np.array_equal(searched(state[:5]), one_by_one(searched, state[:5]), equal_nan=True)


def test_copies_of_a_board_with_two_equal_moves_all_get_the_same_move():
    agent = dqn_games.load_agent("pretrained")
    board = played(agent.game, "4").board
    assert agent.act(board.repeat(100, axis=0)).tolist() == agent.act(board).tolist() * 100


def test_a_search_with_dice_does_not_depend_on_the_other_positions():
    game = load_game(f"{ROOT / 'examples' / 'pig.py'}:Pig")
    state = random_states(game, 4)

    def searched(state):
        return tree_search(game, lambda state: np.zeros(state.legal.shape), state, 30).visits

    assert np.array_equal(searched(state), one_by_one(searched, state))


def test_play_uses_one_blas_thread_and_gives_the_users_threads_back():
    def threads():
        return {info["num_threads"] for info in threadpool_info() if "numpy" in info["filepath"]}

    if not threads():
        pytest.skip("this NumPy has no matrix library whose threads can be set")
    agent, seen = dqn_games.load_agent("pretrained:strong"), set()

    class Watched:
        def values(self, state):
            seen.update(threads())
            return agent.q_functions[0].values(state)

    watched = replace(agent, q_functions=[Watched()])
    with threadpool_limits(2, user_api="blas"):
        watched.act(played(agent.game, "44"))
        assert (seen, threads()) == ({1}, {2})
    before = threads()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(watched.act, [played(agent.game, "44")] * 8))
    assert threads() == before
