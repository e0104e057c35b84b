from types import SimpleNamespace

import numpy as np
import pytest

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.learners.lookahead import Lookahead, move_targets
from dqn_games.learners.losses import cross_entropy
from dqn_games.learners.returns import lambda_returns
from dqn_games.networks.backends.tensorflow import tf, v1
from dqn_games.networks.graph import muon
from dqn_games.networks.keras import KerasNetwork, OwnNetwork
from dqn_games.networks.settings import KerasSettings
from dqn_games.runs import build
from dqn_games.runs.config import from_preset, with_changes
from tests.support import played, small_config

GAME = ConnectFour()
BY_COLUMN = SimpleNamespace(values=lambda boards: np.tile([0.8, 0.1, 0.2, 0.5, 0, 0, 0], (len(boards), 1)))


def targets_after(moves):
    state = played(GAME, moves)
    return move_targets(Lookahead(0.9, replies=True), GAME, state, BY_COLUMN.values, np.random.default_rng(0))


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
    logits = tf.Variable(np.arctanh([0, 0.6, 0.6]))
    with tf.GradientTape() as tape:
        losses = cross_entropy(logits, np.array([1, -1, 0.6]))
    assert losses.numpy() == pytest.approx([-np.log(0.5), -np.log(0.2), 0])
    assert tape.gradient(losses, logits).numpy() == pytest.approx([-1, 1.6, 0])


@pytest.mark.parametrize("shape", [(3, 2, 12), (40, 8)])
def test_muons_step_points_along_the_gradients_singular_vectors_and_evens_out_their_sizes(shape):
    rng = np.random.default_rng(0)
    u, _, vt = np.linalg.svd(rng.normal(size=shape).reshape(-1, shape[-1]), full_matrices=False)
    gradient = (u * np.geomspace(1, 0.02, len(vt)) @ vt).reshape(shape).astype(np.float32)
    with tf.Graph().as_default(), v1.Session() as session:
        weights, biases = tf.Variable(tf.ones(shape)), tf.Variable(tf.ones(2))
        loss = tf.reduce_sum(weights * gradient) + tf.reduce_sum(biases * [5, -0.1])
        step = muon(loss, [weights, biases], [weights], 0.1)
        session.run(v1.global_variables_initializer())
        session.run(step)
        moved = ((1 - session.run(weights)) / 0.1 - 0.05).reshape(len(u), -1)
        assert session.run(biases) == pytest.approx([0.9, 1.1], abs=1e-4)  # Adam's first step
    sizes = u.T @ moved @ vt.T / (0.2 * max(moved.shape) ** 0.5)
    assert sizes == pytest.approx(np.diag(sizes.diagonal()), abs=1e-2)
    assert sizes.diagonal() == pytest.approx(1, abs=0.33)


def _keras_dueling(shape, outputs):
    import keras

    inputs = keras.Input(shape)
    hidden = keras.layers.Dense(3, "relu")(keras.layers.Flatten()(inputs))
    return keras.Model(inputs, keras.layers.Dense(outputs)(hidden) + keras.layers.Dense(1)(hidden))


@pytest.mark.parametrize("is_keras", [False, True])
def test_muon_takes_the_hidden_layers_however_narrow_and_no_output_layer_however_wide(is_keras):
    config = from_preset("2048", "dqn")
    changes = {"network.dense": [3], "network.dueling": True, "network.atoms": 11, "learner.optimizer": "muon"}
    config = with_changes(config, changes)
    game = build.make_game(config)
    if is_keras:
        settings = KerasSettings(kind="keras", function="dueling", encoder="cells", output="linear", mirror=False)
        network = KerasNetwork(settings, OwnNetwork("dueling", _keras_dueling), game, 12, np.random.default_rng(0))
        with network.building():
            network.descent(tf.reduce_sum(network.q), "muon")
    else:
        network = build.make_learners(config, game)[0].network
    with network.graph.as_default():
        assert [one.shape[-1] for one in v1.global_variables() if "Muon" in one.name] == [3]


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_serious_game_has_no_random_move(share):
    """Every other move is random here, so one in seven of those is the best."""
    changes = {"learner__serious_games": share, "learner__epsilon": 1, "learner__temperature": 1e-6}
    learner = build.make_self_play(small_config("strong", parallel_games=400, **changes), GAME).learners[0]
    learner._fit.padded = SimpleNamespace(values=lambda state: -state.board[:, -1, [3] * 7].astype(np.float32))
    central = learner.act(GAME.start(400, np.random.default_rng(0))) == 3
    assert central.mean() == pytest.approx(share + (1 - share) / 7, abs=0.07)
