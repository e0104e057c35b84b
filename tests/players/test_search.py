import numpy as np
import pytest

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.players import expectimax as module
from dqn_games.players.tree_search import tree_search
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
        ("7422341735647741166133573473242566", {2, 6}),
    ],
)
def test_tree_search_finds_forced_lines_with_a_network_that_knows_nothing(moves, best):
    assert tree_search(GAME, knows_nothing, played(GAME, moves), 2000).argmax() + 1 in best


def test_tree_search_takes_every_forced_win_within_three_plies():
    from tests.games.test_connect4 import plain_negamax

    state = random_states(GAME, 300)
    state = state[plain_negamax(state, 3).max(axis=1) > 0]
    chosen = tree_search(GAME, knows_nothing, state, 600).argmax(axis=1)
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
    assert state.legal[np.arange(40), together.argmax(axis=1)].all()
    assert np.array_equal(tree_search(GAME, values, state[3:4], budget), together[3:4])


def leaf_values(boards):
    return np.sin(boards.reshape(len(boards), -1) @ np.arange(boards[0].size))[:, None] * [1, 2, -3, 4] * 10


def plain_expectimax(game, board, depth):
    """Q of each legal move."""
    q = {}
    for action, (after, reward, legal) in enumerate(zip(*(a[0] for a in game.afterstates(board[None])), strict=True)):
        if legal and depth == 0:
            q[action] = leaf_values(board[None])[0, action]
        elif legal:
            q[action], empty = float(reward), np.argwhere(after == 0)
            for row, column in empty:
                for exponent, chance in ((1, 0.9), (2, 0.1)):
                    child = after.copy()
                    child[row, column] = exponent
                    q[action] += chance / len(empty) * max(plain_expectimax(game, child, depth - 1).values(), default=0)
    return q


@pytest.mark.parametrize(("size", "depth"), [(2, 4), (3, 2), (4, 1)])
def test_expectimax_agrees_with_a_plain_recursive_one(size, depth, monkeypatch):
    monkeypatch.setattr(module, "MAX_DEPTH", depth)
    game = Twenty48(size)
    boards = random_states(game, 8).board
    for board, q in zip(boards, module.expectimax(game, leaf_values, boards, 10_000), strict=True):
        expected = plain_expectimax(game, board, depth)
        assert q[list(expected)] == pytest.approx(list(expected.values()))


@pytest.mark.parametrize("budget", [1, 50, 1000])
def test_expectimax_keeps_to_its_budget(budget):
    game = Twenty48()
    for board in random_states(game, 10).board:
        sizes = []
        module.expectimax(game, lambda b, sizes=sizes: sizes.append(len(b)) or leaf_values(b), board[None], budget)
        assert sum(sizes) <= budget
