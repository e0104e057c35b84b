from types import SimpleNamespace

import numpy as np
import pytest

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.learners.full_width import move_targets
from dqn_games.learners.returns import lambda_returns
from dqn_games.learners.targets import cross_entropy
from dqn_games.networks.tensorflow import tf
from tests.support import played

GAME = ConnectFour()
BY_COLUMN = SimpleNamespace(values=lambda boards: np.tile([0.8, 0.1, 0.2, 0.5, 0, 0, 0], (len(boards), 1)))


def targets_after(moves):
    state = played(GAME, moves)
    return move_targets(GAME, state, state.legal, BY_COLUMN, 0.9, np.random.default_rng(0))


def test_a_child_is_worth_minus_its_best_legal_q():
    assert targets_after("11111")[0][0] == pytest.approx([-0.9 * 0.5] + [-0.9 * 0.8] * 6)
    assert targets_after("111111")[0][0] == pytest.approx([-np.inf] + [-0.9 * 0.5] * 6)


def test_the_rules_value_a_win_now_and_the_opponents_win_next():
    """X can win in column 2. Otherwise O wins in column 3, unless X blocks there."""
    targets, blunders = targets_after("232323")
    assert targets[0] == pytest.approx([-0.9, 1, -0.9 * 0.8, -0.9, -0.9, -0.9, -0.9])
    assert blunders[0].tolist() == [True, False, False, True, True, True, True]


def with_lambda_returns(targets, actions, gamma, decay, fade):
    made, result = (np.arange(3), actions), targets.copy()
    own, discounts = targets[made], np.full(3, -gamma)
    result[made], _ = lambda_returns(own, own, targets.max(axis=1), 0 * discounts, discounts, decay, fade, 1.0)
    return result


def test_lambda_returns_on_paper():
    targets = np.array([[0.2, 0.0], [0.1, -0.4], [0.3, -1.0]], np.float32)
    # All moves were the best: G2 = 0.3; G1 = 0.5·0.1 - 0.5·0.8·0.3 = -0.07; G0 = 0.5·0.2 + 0.5·0.8·0.07.
    returns = with_lambda_returns(targets, np.array([0, 0, 0]), 0.8, 0.5, 0.5)
    assert returns == pytest.approx(np.array([[0.128, 0], [-0.07, -0.4], [0.3, -1]]))
    # The second move fell 0.5 short of the best: G1 = -0.2 - 0.12, and its news, +0.08, is trusted by 1/e.
    returns = with_lambda_returns(targets, np.array([0, 1, 0]), 0.8, 0.5, 0.5)
    assert returns == pytest.approx(np.array([[0.1 - 0.4 * (0.1 + 0.08 / np.e), 0], [0.1, -0.32], [0.3, -1]]))
    assert np.array_equal(with_lambda_returns(targets, np.array([0, 1, 0]), 0.8, 0.0, 0.5), targets)


def test_cross_entropy_on_paper():
    """Q = 0 is an even chance and Q = 0.6 a chance of 0.8; the targets are a win, a loss and Q itself."""
    sums = tf.Variable(np.arctanh([0, 0.6, 0.6]))
    with tf.GradientTape() as tape:
        losses = cross_entropy(sums, np.array([1, -1, 0.6]))
    assert losses.numpy() == pytest.approx([-np.log(0.5), -np.log(0.2), 0])
    assert tape.gradient(losses, sums).numpy() == pytest.approx([-1, 1.6, 0])
