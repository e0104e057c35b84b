"""Every fixed value of the two published recipes."""

import runpy

import numpy as np
import pytest

from dqn_games.learners.fit import with_targets
from dqn_games.networks.backends.tensorflow import tf
from dqn_games.runs import build, config
from tests.support import ROOT, random_states


@pytest.fixture(scope="module")
def agents():
    classic = config.from_preset("connect4", "classic")
    return build.make_learners(classic, build.make_game(classic))


def test_connect_fours_fixed_settings():
    settings = config.from_preset("connect4", "classic").flat()
    fixed = {
        "game.columns": 7,
        "network.encoder": "pixels",
        "network.input_scale": 1,
        "network.output": "linear",
        "network.mirror": False,
        "network.dueling": False,
        "learner.kind": "dqn",
        "learner.learning_rate": 1e-6,
        "learner.schedule_steps": 0,
        "learner.batch_size": 48,
        "learner.learning_starts": 50_000,
        "learner.moves_per_update": 1,
        "learner.target_every": 0,
        "learner.double": False,
        "learner.n_step": 1,
        "learner.loss": "squared",
        "learner.epochs": 0,
        "learner.bootstrap_terminal": False,
        "learner.epsilon_in_use": True,
    }
    assert {key: settings[key] for key in fixed} == fixed


def test_2048s_fixed_settings():
    settings = config.from_preset("2048", "classic").flat()
    fixed = {
        "game.size": 4,
        "network.encoder": "log_tiles",
        "network.output": "linear",
        "network.dueling": False,
        "learner.reward": "recipe",
        "learner.batch_size": 512,
        "learner.minibatch_size": 32,
        "learner.target_every": 10,
        "learner.useless_moves": True,
        "learner.double": False,
        "learner.n_step": 1,
        "learner.loss": "squared",
    }
    assert {key: settings[key] for key in fixed} == fixed
    assert settings["learner.epochs"] >= 1


def test_transfer_is_the_connect_four_recipe_but_for_the_reward():
    original, transfer = config.from_preset("connect4", "classic"), config.from_preset("2048", "transfer")
    assert transfer.network == original.network
    assert transfer.learner == original.learner.model_copy(update={"reward": "recipe"})


def test_layer_shapes_and_parameter_count(agents):
    network = agents[0].q
    weights = network.weights
    kernels = [weights[f"{name}/weights"].shape for name in ("conv1", "conv2", "conv3", "dense1", "output")]
    assert kernels == [(6, 6, 1, 32), (4, 4, 32, 64), (3, 3, 64, 64), (1024, 512), (512, 7)]
    assert sum(array.size for array in weights.values()) == 599_335
    layers = [op for op in network.session.graph.get_operations() if op.type in ("Relu", "MaxPool")]
    assert [(op.type, op.outputs[0].shape[1:]) for op in layers[:5]] == [
        ("Relu", (15, 15, 32)),
        ("MaxPool", (8, 8, 32)),
        ("Relu", (4, 4, 64)),
        ("Relu", (4, 4, 64)),
        ("Relu", (512,)),
    ]


def test_initial_values(agents):
    weights = agents[0].q.weights
    assert all(np.all(array == np.float32(0.01)) for name, array in weights.items() if name.endswith("biases"))
    assert all(0.037 < np.abs(array).max() <= 0.04 for name, array in weights.items() if name.endswith("weights"))
    assert weights["dense1/weights"].std() == pytest.approx(0.02 * 0.8796, rel=0.01)  # a normal cut at two deviations


def test_each_agent_has_its_own_graph_session_and_replay(agents):
    first, second = agents
    assert first.q.session is not second.q.session
    assert first.q.session.graph is not second.q.session.graph
    assert first.replay is not second.replay
    assert not np.array_equal(first.q.weights["conv1/weights"], second.q.weights["conv1/weights"])


def test_the_2048_recipes_worked_example():
    outputs = tf.constant([[2.0, 5, 1, -2], [3, 8, 6, 10]])
    wanted = with_targets(outputs, tf.constant([1, 3]), tf.constant([8.0, 1]))
    assert wanted.numpy().tolist() == [[2, 8, 1, -2], [3, 8, 6, 1]]
    assert tf.square(wanted - outputs).numpy().tolist() == [[0, 9, 0, 0], [0, 0, 0, 81]]


def test_one_update_of_the_plain_script_equals_classics():
    recipe = runpy.run_path(str(ROOT / "examples" / "recipe.py"))
    classic = config.from_preset("connect4", "classic", {"threads": 1})
    game, settings = build.make_game(classic), classic.learner
    assert (recipe["BATCH_SIZE"], recipe["WARM_UP"]) == (settings.batch_size, settings.learning_starts)
    ours, plain = build.make_learners(classic.model_copy(update={"parallel_games": 1}), game)[0], recipe["Agent"]()
    before = ours.q.weights
    variables = {variable.op.name: variable for variable in plain.session.graph.get_collection("trainable_variables")}
    assert variables.keys() == before.keys()
    for name, variable in variables.items():
        plain.session.run(variable.initializer, {variable.initializer.inputs[1]: before[name]})

    now, later, rng = random_states(game, 12, seed=1), random_states(game, 12, seed=2), np.random.default_rng(0)
    actions, over = rng.integers(7, size=12), np.arange(12) % 3 == 0
    rewards = over * rng.choice([-1.0, 1.0], 12)
    frames, next_frames = ours.q.encoder.encode(now.board), ours.q.encoder.encode(later.board)
    assert np.abs(recipe["observe"](now.board[0]).astype(int) - frames[0]).max() <= 1  # OpenCV's builds round apart
    plain_loss = plain.update(list(zip(frames, actions, rewards, next_frames, later.legal, over, strict=True)))
    batch = {"board": now.board, "action": actions, "reward": rewards, "discount": settings.gamma * ~over}
    loss, *_ = ours.update(batch | {"next_board": later.board, "next_allowed": later.legal}, settings.learning_rate)

    assert plain_loss == pytest.approx(loss, rel=1e-4)
    after = plain.session.run(variables)
    for name, weights in ours.q.weights.items():
        assert np.abs(weights - before[name]).max() == pytest.approx(1e-6, rel=0.01)
        assert np.mean(np.abs(after[name] - weights) < 2e-8) > 0.999, name  # a gradient near 0 is mostly rounding
