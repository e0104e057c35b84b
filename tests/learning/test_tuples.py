from types import SimpleNamespace

import numpy as np
import pytest

from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.learners.afterstate import AfterstateLearner
from dqn_games.networks.tuples_xla import TupleNetwork
from tests.support import random_states, small_config

GAME = Twenty48()


def network(cells, coherence=False):
    config = small_config("strong-2048", network__cells=cells, learner__coherence=coherence)
    return TupleNetwork(config.network, GAME, 1, coherence)


def corners(*exponents):
    board = np.zeros((1, 4, 4), np.int8)
    board[0, [0, 0, 3, 3], [0, 3, 0, 3]] = exponents
    return board


def test_an_update_on_paper_averages_duplicate_indices():
    """The one-cell tuple "0" reads each corner twice: eight lookups, so a step is rate / 8 of the error."""
    q = network(["0"])
    loss, _ = q.fit(np.concatenate([corners(1, 1, 2, 3), corners(1, 4, 4, 4)]), np.array([80.0, 320.0]), 0.5)
    assert loss == (80**2 + 320**2) / 2
    entries = q.afterstate_values(np.concatenate([corners(k, k, k, k) for k in range(5)])) / 8
    # Entry 1 is read four times with an error of 80 and twice with 320: a mean of 160.
    assert entries.tolist() == [0, 160 / 16, 80 / 16, 80 / 16, 320 / 16]


def test_temporal_coherence_on_paper():
    q, board = network(["0"], coherence=True), corners(1, 1, 1, 1)
    values = []
    for target in (80.0, 0.0, 100.0):
        q.fit(board, np.array([target]), 0.5)
        values.append(q.afterstate_values(board)[0])
    # Errors of 80 and -40 take full steps; the third step is scaled by |80 - 40| / (80 + 40).
    assert values == pytest.approx([40, 20, 20 + 0.5 * 80 / 3])


def test_the_value_is_the_same_under_all_eight_symmetries_and_q_adds_the_merge():
    q, boards = network(["0123", "0156", "459"]), random_states(GAME, 200).board
    q.fit(boards, np.random.default_rng(0).normal(100, 50, 200), 1.0)
    values = q.afterstate_values(boards)
    assert len(np.unique(values)) > 150
    for turns in range(4):
        turned = np.rot90(boards, turns, axes=(1, 2))
        assert np.array_equal(q.afterstate_values(turned), values)
        assert np.array_equal(q.afterstate_values(turned[:, ::-1]), values)
    before, after = (GAME.parse([[row] + [[0] * 4] * 3]).board for row in ([0, 4, 4, 2], [8, 2, 0, 0]))
    assert q.values(GAME.state_of(before))[0, 3] == 8 + q.afterstate_values(after)[0]


def test_tiles_above_32768_are_clamped():
    q = network(["03"])
    q.fit(corners(15, 1, 2, 15), np.array([64.0]), 1.0)
    assert q.afterstate_values(corners(16, 1, 2, 16)).tolist() == [64]


def test_lambda_targets_on_paper_stop_at_a_games_end():
    """V is 10, 20, 30 and the merges pay 0, 2, 4; the game ends; the next one has V = 1000."""
    script, fitted = iter([(10, 0), (20, 2), (30, 4), (1000, 0), (1000, 0)]), []

    def look(boards):
        value, reward = next(script)
        return np.zeros((1, 4, 4, 4), np.int8), np.full((1, 4), value), np.full((1, 4), value + reward)

    q = SimpleNamespace(look=look, fit=lambda _, targets, rate: fitted.append(float(targets[0])) or (0, 0))
    settings = small_config("strong-2048", learner__horizon=2, learner__trace_decay=0.5).learner
    learner, state = AfterstateLearner(settings, GAME, q, 1), random_states(GAME, 1)
    for move in range(5):
        learner.observe(state, learner.act(state), SimpleNamespace(done=np.array([move == 2])), move)
        learner.learn(move)
    assert fitted == [10 + 12 + 0.5 * 14, 20 + 14 - 0.5 * 30, 0]
