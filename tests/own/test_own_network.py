import json
import random
from pathlib import Path

import numpy as np
import pytest

import dqn_games
from dqn_games.networks.neural import input_shape
from tests.support import ROOT, bits, random_states, small_flags, stopped_at

NETWORKS = """\
import keras
from keras import layers

def stack(shape, actions, *middle):
    return keras.Sequential([keras.Input(shape), layers.Flatten(), *middle, layers.Dense(actions)])

def Small(shape, actions):
    return stack(shape, actions, layers.Dense(8, activation="relu"), layers.LayerNormalization())

def convolving(shape, actions):
    boards = keras.Input(shape)
    x = layers.Conv2D(4, 3, padding="same", activation="relu")(boards)
    x = layers.Conv2D(4, 1, trainable=False)(x) + x
    return keras.Model(boards, layers.Dense(actions)(layers.Flatten()(x)))

class Subclassed(keras.Model):
    def __init__(self, shape, actions):
        super().__init__()
        self.flat, self.last = layers.Flatten(), layers.Dense(actions)

    def call(self, boards):
        return self.last(self.flat(boards))

def dropout(shape, actions):
    return stack(shape, actions, keras.Sequential([layers.Dropout(0.1, name="inner")]))

def batch_norm(shape, actions):
    return stack(shape, actions, layers.BatchNormalization())

def decayed(shape, actions):
    return stack(shape, actions, layers.Dense(4, kernel_regularizer="l2", name="shrunk"))

def wide(shape, actions):
    return stack(shape, actions + 1)

def unflattened(shape, actions):
    return keras.Sequential([layers.Dense(actions)])

def nothing(shape, actions):
    pass

def typo(shape, actions):
    return layers.Dence(actions)
"""
RUNS = {
    "target": (small_flags("classic", "learner.target_every=7", "learner.double=true"), "net.py:Subclassed", 120),
    "full_width": (small_flags("strong", "threads=3"), "net.py:convolving", 960),
    "lookahead": (
        [
            *("--game", f"{ROOT / 'examples' / 'tic_tac_toe.py'}:TicTacToe", "--preset", "strong"),
            *(f"--set={setting}" for setting in ("eval.every=0", "parallel_games=16", "learner.learning_starts=0")),
            *("--set=learner.batch_size=16", "--set=learner.moves_per_update=16", "--set=learner.horizon=4"),
        ],
        "net.py:Small",
        320,
    ),
    "afterstate": (
        [
            *("--game", "2048", "--preset", "deep"),
            *(f"--set={setting}" for setting in ("eval.every=0", "parallel_games=16")),
        ],
        "net.py:Small",
        640,
    ),
}


@pytest.fixture(autouse=True)
def _networks(tmp_path):
    (tmp_path / "net.py").write_text(NETWORKS)


@pytest.fixture
def run(cli):
    assert cli("dqn-train", *small_flags("strong", "steps=96"), "--network", "net.py:Small", "--run", "run").code == 0


@pytest.mark.parametrize("learner", RUNS)
@pytest.mark.slow
def test_every_learner_trains_it_and_resumes_exactly(cli, learner):
    flags, network, steps = RUNS[learner]
    game, named = flags[:2], ["--network", network]
    assert cli("dqn-train", *flags, *named, "--steps", steps, "--run", "whole").code == 0
    with stopped_at(steps * 3 // 4):
        assert cli("dqn-train", *flags, *named, "--steps", steps, "--run", "parts").code == 0
    early = dqn_games.load_agent(f"parts+{network}", game[1])
    assert cli("dqn-train", *game, *named, "--resume", "parts", "--steps", steps).code == 0
    assert bits("parts") == bits("whole")
    state = random_states(early.game, 5)
    assert not np.allclose(early.q_values(state), dqn_games.load_agent(f"parts+{network}", game[1]).q_values(state))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("dropout", ["Dropout 'inner'", "random"]),
        ("batch_norm", ["BatchNormalization", "LayerNormalization"]),
        ("decayed", ["Dense 'shrunk'", "regularizer"]),
        ("wide", ["(7,)", "(8,)"]),
        ("unflattened", ["(7,)", "(6, 7, 7)"]),
        ("nothing", ["must return a Keras model"]),
        ("wode", ["did you mean 'wide'"]),
    ],
)
def test_a_network_that_cannot_work_is_refused_before_any_folder_is_made(cli, function, words):
    cli("dqn-train", *small_flags("strong"), "--network", f"net.py:{function}", "--run", "run").refused(*words)
    assert not Path("run").exists()


def test_an_error_in_the_file_has_its_line_and_some_presets_take_no_network(cli):
    outcome = cli("dqn-train", *small_flags("strong"), "--network", "net.py:typo")
    assert outcome.code == 2 and "net.py, line 43: AttributeError" in outcome.err
    cli("dqn-train", *small_flags("tabular"), "--network", "net.py:Small").refused("tabular")
    cli("dqn-train", "--preset", "rainbow", "--network", "net.py:Small").refused("network.noise")


@pytest.mark.slow
def test_its_run_is_an_agent_only_with_its_function_named(cli, run):
    states = random.getstate(), np.random.get_state()[1].tolist()
    result = json.loads(cli("dqn-tournament", "run+net.py:Small", "random", "run", "--games", 2, "--json").out)
    assert len(result["ranking"]) == 2 and "RUN+FILE.py:Small" in result["left_out"][0]["reason"]
    assert (random.getstate(), np.random.get_state()[1].tolist()) == states
    cli("dqn-train", "--resume", "run").refused("--network FILE.py:Small")
    cli("dqn-eval", "run+net.py:wide").refused("Small, not wide")
    Path("net.py").write_text(NETWORKS.replace('8, activation="relu"', '8, activation="tanh"'))
    cli("dqn-eval", "run+net.py:Small").refused("Dense_relu")


@pytest.mark.slow
def test_onnx_gives_the_same_values_and_so_does_keras(cli, run):
    runtime = pytest.importorskip("onnxruntime")
    agent = dqn_games.load_agent("run+net.py:Small")
    state = random_states(agent.game, 9)
    assert cli("dqn-export", "run+net.py:Small", "--format", "onnx", "-o", "run.onnx").code == 0
    (q,) = runtime.InferenceSession("run.onnx").run(None, {"boards": state.board.astype(np.int32)})
    assert q == pytest.approx(agent.q_values(state.board), abs=1e-5)
    (network,), made = agent.q_functions, {}
    exec(NETWORKS, made)
    model = made["Small"](input_shape(agent.config.network, agent.game), 7)
    model.set_weights([network.weights[name] for name in network.model.variables])
    assert np.tanh(model(network.encoder.encode(state.board))) == pytest.approx(network.values(state), abs=1e-5)
