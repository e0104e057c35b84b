import re
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import dqn_games
from dqn_games.export.description import describe
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.moves import children
from dqn_games.games.twenty48.slides import TILES
from dqn_games.networks.backends.tensorflow import tf
from dqn_games.networks.neural import NumpyNetwork
from tests.export.agents import positions, train
from tests.support import ROOT, played, random_states, small_flags

SHIPPED = [(f"pretrained:{preset}", "connect4") for preset in ("classic", "pixels", "strong", "long")]
SHIPPED += [("pretrained:classic", "2048")]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "game"), [*SHIPPED, ("transfer", "2048")])
def test_onnx_and_savedmodel_match_q_values_on_1000_boards(cli, name, game):
    import onnxruntime

    if name == "transfer":
        cli("dqn-train", *small_flags(name, "network.mirror=true", "network.dueling=true"), "--run", name)
    agent = dqn_games.load_agent(name, game)
    state = random_states(agent.game, 1000)
    boards = (TILES[state.board] if game == "2048" else state.board).astype(np.int32)
    assert len(set(state.to_move)) == agent.game.players
    # 2048's Q-values reach 400, where neighbouring float32 numbers are already 3e-5 apart.
    expected = pytest.approx(agent.q_values(boards), abs=1e-4, rel=1e-6 if game == "2048" else 0)
    assert cli("dqn-export", name, "--game", game, "--format", "onnx", "-o", "a [1].onnx").code == 0
    assert cli("dqn-export", name, "--game", game, "--format", "savedmodel", "-o", "model").code == 0
    assert onnxruntime.InferenceSession("a [1].onnx").run(["q_values"], {"boards": boards})[0] == expected
    assert tf.saved_model.load("model").signatures["serving_default"](boards=boards)["q_values"].numpy() == expected


def flattened(agent, state):
    space = agent.game.observation_space
    numbers = spaces.Dict({key: part for key, part in space.items() if key != "task"})
    return {"boards": np.array([spaces.flatten(numbers, one) for one in agent.game.unparse(state)], np.float32)}


def arrays(*names):
    fields = {name: "board" if name == "boards" else name for name in names}
    return lambda agent, state: {name: getattr(state, field).astype(np.int32) for name, field in fields.items()}


def as_act_takes_them(dtype):
    return lambda agent, state: {"boards": np.asarray(agent.game.unparse(state), dtype)}


# For each kind of agent, the inputs that export/models.py gives its model.
INPUTS = {
    "box": as_act_takes_them(np.float32),
    "distributional": as_act_takes_them(np.float32),
    "discrete-with-masks": as_act_takes_them(np.int32),
    "dict": flattened,
    "frames": lambda agent, state: {"boards": state.board},
    "per-seat": arrays("boards", "to_move"),
    "batched-chance": arrays("boards", "extra", "to_move", "legal"),
    "batched-cells": arrays("boards", "extra", "to_move", "legal"),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", INPUTS)
def test_onnx_takes_environments_and_batched_games(cli, kind):
    import onnxruntime

    run, game = train(cli, kind)
    outcome = cli("dqn-export", run, "--game", game, "--format", "onnx", "-o", "a.onnx")
    assert outcome.code == 0, outcome.err
    agent = dqn_games.load_agent(run, game)
    state = positions(agent.game, 200)
    (q,) = onnxruntime.InferenceSession("a.onnx").run(["q_values"], INPUTS[kind](agent, state))
    assert q == pytest.approx(agent.q_values(agent.game.unparse(state)), rel=1e-4, abs=1e-4)


def test_a_savedmodel_takes_several_inputs_by_name(cli):
    run, game = train(cli, "per-seat")
    assert cli("dqn-export", run, "--game", game, "--format", "savedmodel", "-o", "model").code == 0
    agent = dqn_games.load_agent(run, game)
    state = positions(agent.game, 50)
    q = tf.saved_model.load("model").signatures["serving_default"](**INPUTS["per-seat"](agent, state))["q_values"]
    assert q.numpy() == pytest.approx(agent.q_values(state.board), abs=1e-5)


@pytest.mark.parametrize(("kind", "cause"), [("secret", "is an object"), ("batched-look-ahead", "the game's rules")])
def test_what_needs_the_rules_is_sent_to_the_format_python(cli, kind, cause):
    run, game = train(cli, kind)
    cli("dqn-export", run, "--game", game, "--format", "savedmodel", "-o", "model").refused(cause, "--format python")


NETWORK = """
from keras import Input, Sequential, layers

def net(shape, actions):
    hidden = [layers.Conv2D(4, 3, activation="elu"), layers.LayerNormalization(), layers.Flatten()]
    return Sequential([Input(shape), *hidden, layers.Dense(actions)])
"""


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["keras", "rainbow"])
def test_a_keras_network_and_a_noisy_distributional_one_export_too(cli, kind):
    import onnxruntime

    Path("net.py").write_text(NETWORK)
    name, flags = {
        "keras": ("run+net.py:net", [*small_flags("strong", "steps=96"), "--network", "net.py:net"]),
        "rainbow": ("run", ["--preset", "rainbow", "--steps", 1024, "--set", "learner.learning_starts=512"]),
    }[kind]
    assert cli("dqn-train", *flags, "--set", "eval.every=0", "--run", "run").code == 0
    agent = dqn_games.load_agent(name)
    boards = random_states(agent.game, 50).board.astype(np.int32)
    expected = pytest.approx(agent.q_values(boards), abs=1e-4)
    assert cli("dqn-export", name, "--format", "onnx", "-o", "a.onnx").code == 0
    assert cli("dqn-export", name, "--format", "savedmodel", "-o", "model").code == 0
    assert onnxruntime.InferenceSession("a.onnx").run(["q_values"], {"boards": boards})[0] == expected
    assert tf.saved_model.load("model").q_values(boards)["q_values"].numpy() == expected
    if kind == "keras":
        cli("dqn-export", name, "--format", "html", "-o", "a.html").refused("needs TensorFlow")
        cli("dqn-export", name, "--format", "python", "-o", "a.py").refused("needs TensorFlow", "onnx")
    else:
        assert submission(cli, name)[0]["q_values"](boards) == expected


@pytest.mark.parametrize("there", [False, True])
def test_tensorflow_never_sees_the_path_of_a_savedmodel(cli, monkeypatch, there):
    folders, save, path = [], tf.saved_model.save, Path("Zoë [1]", "模型")
    monkeypatch.setattr(tf.saved_model, "save", lambda *args, **more: folders.append(args[1]) or save(*args, **more))
    if there:
        path.mkdir(parents=True)
    assert cli("dqn-export", "pretrained:classic", "--game", "2048", "--format", "savedmodel", "-o", path).code == 0
    assert [folder[:6] for folder in folders] == ["ram://"]
    assert not list(path.glob(".*"))
    path.rename("model")
    boards = np.array([[[0, 2, 4, 8]] * 4], np.int32)
    expected = dqn_games.load_agent("pretrained:classic", "2048").q_values(boards)
    assert tf.saved_model.load("model").q_values(boards)["q_values"].numpy() == pytest.approx(expected, rel=1e-5)


def submission(cli, name):
    """Its globals, and the agent as Kaggle finds it: the last function."""
    assert cli("dqn-export", name, "--format", "kaggle", "-o", "submission.py").code == 0
    namespace = runpy.run_path("submission.py")
    return namespace, [value for value in namespace.values() if callable(value)][-1]


@pytest.mark.parametrize("name", ["pretrained", "pretrained:pixels", "pretrained:classic"])
def test_the_kaggle_file_needs_only_numpy_and_computes_the_same_q(cli, name):
    (namespace, _), agent = submission(cli, name), dqn_games.load_agent(name)
    imports = re.findall(r"^\s*(?:import|from) (\w+)", Path("submission.py").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(imports) - sys.stdlib_module_names == {"numpy"}
    boards = random_states(agent.game, 70).board
    assert namespace["q_values"](boards) == pytest.approx(agent.q_values(boards), abs=1e-4)


def test_the_kaggle_agent_wins_and_blocks_and_fails_clearly_on_another_board(cli):
    _, act = submission(cli, "pretrained")
    for moves, mark, column in (("131313", 1, 0), ("17171", 2, 0), ("17273", 2, 3)):
        board = played(ConnectFour(), moves).board.ravel()
        assert act({"board": board.tolist(), "mark": mark}, {"rows": 6, "columns": 7, "inarow": 4}) == column
        assert act({"board": (-board % 3).tolist(), "mark": 3 - mark}, {}) == column
    for cells, configuration in ((42, {"rows": 7, "columns": 6}), (42, {"inarow": 5}), (20, {})):
        with pytest.raises(ValueError, match="trained for the configuration"):
            act({"board": [0] * cells, "mark": 1}, configuration)


def test_the_kaggle_agent_knows_the_rules_of_the_board_that_it_was_trained_on(cli):
    cli("dqn-train", *small_flags("strong", "game.rows=4", "game.columns=5", "game.connect=3"), "--run", "run")
    (namespace, _), game = submission(cli, "run"), ConnectFour(4, 5, 3)
    state = random_states(game, 300)
    state = state[state.to_move == 1]
    moves = children(game, state, np.random.default_rng(0))
    values = namespace["search"](state.board, 2, 1)[moves.parents, moves.actions]
    assert moves.rewards.any() and ((values > 1) == (moves.rewards == 1)).all()


def test_what_cannot_be_exported_is_refused_by_name(cli, monkeypatch):
    cli("dqn-train", *small_flags("strong-2048"), "--run", "run")
    cli("dqn-export", "run", "--format", "onnx", "-o", "a.onnx").refused("preset strong")
    cli("dqn-export", "pretrained:classic", "--game", "2048", "--format", "kaggle", "-o", "a.py").refused("not 2048")
    cli("dqn-export", "pretrained", "--format", "savedmodel", "-o", "run").refused("already exists")
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    cli("dqn-export", "pretrained", "--format", "onnx", "-o", "a.onnx").refused('pip install ".[export]"')


def test_a_network_that_values_positions_and_the_encoder_of_a_subclass_are_refused():
    agent = dqn_games.load_agent("pretrained:pixels")
    with pytest.raises(ValueError, match="needs the game's rules"):
        describe(replace(agent, q_functions=[NumpyNetwork(agent.config.network, agent.game, 1)]))
    with pytest.raises(ValueError, match="is Python code"):
        describe(replace(agent, game=type("Mine", (ConnectFour,), {})()))


@pytest.mark.slow
def test_a_game_of_ones_own_works_everywhere_but_only_when_its_file_is_named(cli):
    game = ["--game", f"{ROOT}/examples/tic_tac_toe.py:TicTacToe"]
    assert "tic_tac_toe.py:TicTacToe" in cli("dqn-train", *game, "--steps", 4000).out
    run = "checkpoints/tictactoe-classic-1"
    for command in (["dqn-train", "--resume", run], ["dqn-eval", run], ["dqn-play", "--agent", run]):
        cli(*command).refused("--game FILE.py:TicTacToe")
    assert "step 5,120" in cli("dqn-train", "--resume", run, *game, "--steps", 5000).out
    assert "random" in cli("dqn-eval", run, *game, "--search", 20, "--games", 4).out
    assert "Game 1" in cli("dqn-play", *game, "--record", "game.gif").out
    cli("dqn-export", run, *game, "--format", "html", "-o", "a.html").refused("TicTacToe", "--format python")
    cli("dqn-export", run, "--format", "python", "-o", "a.py").refused("--game FILE.py:TicTacToe")
