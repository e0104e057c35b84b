import numpy as np
import pytest

from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.search import expectimax as module
from tests.support import random_states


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
