"""A Keras network either trains as it is written, plays and exports, or is refused with the reason."""

from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers

import dqn_games
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.networks.neural import input_shape
from dqn_games.runs import build
from dqn_games.runs.own_code import load_own_code, with_own_code
from tests.support import bits, random_states, small_config, stopped_at

SETTINGS = {
    **{"steps": 192, "parallel_games": 16, "eval.every": 0, "threads": 1},
    **{"learner.learning_starts": 64, "learner.batch_size": 8},
}


def stack(*middle):
    """`middle` makes the layers between the flattened board and the output."""

    def network(shape, actions):
        made = [make() for make in middle]
        return keras.Sequential([keras.Input(shape), *made, layers.Flatten(), layers.Dense(actions)])

    return network


def tried(network):
    own = load_own_code(network)
    build.check(with_own_code(small_config("strong"), own), ConnectFour(), own)


class OwnLoss(layers.Layer):
    def call(self, x, training=False):
        if training:
            self.add_loss(keras.ops.sum(x))
        return x


def hidden_layer():
    inner = layers.Dense(3)
    return layers.Lambda(lambda x: inner(x), output_shape=(6, 7, 3))


def random_constant():
    factors = np.random.randn(7, 1).astype("float32")
    return layers.Lambda(lambda x: x * factors)


def big_constant():
    table = keras.ops.convert_to_tensor(np.linspace(1, 2, 6 * 7 * 4, dtype="float32").reshape(6, 7, 4))
    return keras.Sequential([layers.Dense(4), layers.Lambda(lambda x: x * table)])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: layers.Dense(4, activity_regularizer="l2", name="calm"), "Dense 'calm' has a regularizer"),
        (OwnLoss, "a loss of its own"),
        (lambda: layers.Lambda(lambda x: x - keras.ops.mean(x)), "other boards in its batch"),
        (hidden_layer, "never be trained"),
        (random_constant, "comes out differently each time"),
    ],
)
def test_a_network_that_would_not_train_as_written_is_refused(make, words):
    with pytest.raises(ValueError, match=words):
        tried(stack(make))


def test_weights_that_get_no_gradient_and_an_ignored_optimizer_are_named(capsys):
    def network(shape, actions):
        model = stack(lambda: layers.Dense(4, name="cut"), lambda: layers.Lambda(keras.ops.stop_gradient))(
            shape, actions
        )
        model.compile("sgd", "mse")
        return model

    tried(network)
    err = capsys.readouterr().err
    assert "cut/kernel" in err and "`compile`" in err


@pytest.mark.slow
def test_a_stored_run_whose_network_is_now_refused_still_plays_and_resumes(monkeypatch):
    network = stack(lambda: layers.Dense(4, activity_regularizer="l2"))
    with monkeypatch.context() as patch:
        patch.setattr("dqn_games.networks.keras.check_trainable", lambda built, twin: [])
        dqn_games.train("connect4", "dqn", "run", SETTINGS, network=network)
    assert dqn_games.train(resume="run", settings={"steps": 256}, network=network).steps == 256


@pytest.mark.slow
def test_recurrent_layers_and_constants_train_resume_and_play_as_keras_computes_them():
    network = stack(
        lambda: layers.Normalization(mean=0.5, variance=2.0),
        big_constant,
        lambda: layers.Reshape((6, 28)),
        lambda: layers.LSTM(5, return_sequences=True),
        lambda: layers.GRU(5),
    )
    settings = {**SETTINGS, "network.mirror": False, "learner.schedule_steps": 0}  # its one update is at the end
    agent = dqn_games.train("connect4", "dqn", "whole", settings, network=network)
    with stopped_at(128):
        early = dqn_games.train("connect4", "dqn", "parts", settings, network=network)
    dqn_games.train(resume="parts", settings={"steps": 192}, network=network)
    assert bits("parts") == bits("whole")
    (before, *_), (after, *_) = early.q_functions, agent.q_functions
    model = network(input_shape(agent.config.network, agent.game), 7)
    names = list(after.model.variables)[: len(model.trainable_variables)]
    for variable, name in zip(model.trainable_variables, names, strict=True):
        assert not np.array_equal(before.weights[name], after.weights[name]), name
        variable.assign(after.weights[name])
    state = random_states(agent.game, 9)
    logits = model(after.encoder.encode(after.encoder.observe(state)))
    assert after.values(state) == pytest.approx(np.array(logits) * after.settings.output_scale, abs=1e-5)


@pytest.mark.slow
def test_gelu_groups_and_channels_first_export_and_play_alike_in_any_batch(tmp_path):
    import onnxruntime

    from dqn_games.export.formats import export

    network = stack(
        lambda: layers.Dense(4, activation="gelu"),
        lambda: layers.Conv2D(6, 3, groups=2),
        lambda: layers.Conv2D(3, 2, data_format="channels_first"),
        layers.LayerNormalization,
    )
    normalized = {"network.normalize_inputs": True, "network.normalize_returns": True}
    agent = dqn_games.train("connect4", "dqn", "run", {**SETTINGS, **normalized, "steps": 96}, network=network)
    boards = random_states(agent.game, 20).board.astype(np.int32)
    q = agent.q_values(boards)
    assert np.array_equal(q, np.concatenate([agent.q_values(board[None]) for board in boards]))
    export(agent, "onnx", Path("a.onnx"))
    assert onnxruntime.InferenceSession("a.onnx").run(None, {"boards": boards})[0] == pytest.approx(q, abs=1e-4)
    export(agent, "savedmodel", Path("model"))


@pytest.mark.slow
def test_an_operation_that_onnx_lacks_leaves_no_file():
    from dqn_games.export.formats import export
    from dqn_games.networks.backends.tensorflow import tf

    network = stack(lambda: layers.Lambda(lambda x: tf.math.lgamma(x + 1.5)))
    agent = dqn_games.train("connect4", "dqn", "run", {**SETTINGS, "steps": 32}, network=network)
    with pytest.raises(ValueError, match=r"cannot be exported as onnx.*Lgamma"):
        export(agent, "onnx", Path("a.onnx"))
    assert not Path("a.onnx").exists()
