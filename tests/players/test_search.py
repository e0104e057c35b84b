import numpy as np
import pytest

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.search.tree import tree_search
from tests.support import played, random_states

GAME = ConnectFour()


def knows_nothing(state):
    return np.zeros(state.legal.shape, np.float32)


@pytest.mark.parametrize(
    ("moves", "best"),
    [
        ("121212", {1}),  # win now, rather than block
        ("12121", {1}),  # block
        ("3344", {2, 5}),  # an open three: a win in three plies
        ("334", {2, 5}),  # the only ways to stop that
    ],
)
def test_tree_search_finds_forced_lines_with_a_network_that_knows_nothing(moves, best):
    assert tree_search(GAME, knows_nothing, played(GAME, moves), 2000).best[0] + 1 in best


def test_tree_search_takes_every_forced_win_within_three_plies():
    from tests.games.test_connect4 import plain_negamax

    state = random_states(GAME, 300)
    state = state[plain_negamax(state, 3).max(axis=1) > 0]
    chosen = tree_search(GAME, knows_nothing, state, 600).best
    assert len(state) > 50
    assert (plain_negamax(state, 3)[np.arange(len(state)), chosen] > 0).all()


@pytest.mark.parametrize("budget", [1, 2, 7, 100])
def test_tree_search_keeps_to_its_budget_and_to_legal_moves(budget):
    state, sizes = random_states(GAME, 40), []

    def values(leaves):
        sizes.append(len(leaves))
        return np.cos(leaves.board.sum(axis=1) + np.arange(7), dtype=np.float32)

    together = tree_search(GAME, values, state, budget)
    assert sum(sizes) <= budget * len(state)
    assert state.legal[np.arange(40), together.best].all()
    assert np.array_equal(tree_search(GAME, values, state[3:4], budget).values, together.values[3:4], equal_nan=True)
