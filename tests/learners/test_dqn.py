"""The DQN update and its refinements, against NumPy and against values worked out on paper."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from dqn_games.learners import losses
from dqn_games.networks.backends.tensorflow import tf, v1
from dqn_games.networks.backends.tensorflow_ops import NOISE, NoisyModel
from dqn_games.networks.spec import NetworkSpec
from dqn_games.runs import build, config
from dqn_games.runs.build import make_q_function
from tests.support import random_states

RNG = np.random.default_rng(0)


def dqn(game="connect4", **changes):
    settings = config.from_preset(game, "classic", {key.replace("__", "."): v for key, v in changes.items()})
    game = build.make_game(settings)
    return game, build.make_learners(settings, game)[0]


def batch_of(game, size):
    now, later = random_states(game, size, seed=1), random_states(game, size, seed=2)
    return {
        "board": now.board,
        "action": RNG.integers(game.actions, size=size),
        "reward": RNG.normal(size=size),
        "discount": 0.9 * (np.arange(size) % 4 > 0),
        "next_board": later.board,
        "next_allowed": later.legal,
    }


def assign(agent, variable, value):
    agent.q.session.run(variable.initializer, {variable.initializer.inputs[1]: value})


def with_output_biases(agent, biases, layers=None):
    """Make a network answer `biases` for every board."""
    variables = (layers or agent.q.model).variables
    for name, value in (("output/weights", np.zeros(variables["output/weights"].shape)), ("output/biases", biases)):
        assign(agent, variables[name], value)


def windows(x, size, stride, fill=0):
    """TensorFlow's SAME windows: [B, rows, columns, channels, size, size]."""
    pad = max(0, (-(-x.shape[1] // stride) - 1) * stride + size - x.shape[1])
    x = np.pad(x, [(0, 0), *[(pad // 2, pad - pad // 2)] * 2, (0, 0)], constant_values=fill)
    return sliding_window_view(x, (size, size), axis=(1, 2))[:, ::stride, ::stride]


def numpy_q(weights, pixels):
    x = pixels.astype(float)
    for name, stride in (("conv1", 4), ("conv2", 2), ("conv3", 1)):
        kernel = weights[f"{name}/weights"]
        x = np.tensordot(windows(x, len(kernel), stride), kernel, ([4, 5, 3], [0, 1, 2])) + weights[f"{name}/biases"]
        x = np.maximum(x, 0)
        if name == "conv1":
            x = windows(x, 2, 2, -np.inf).max(axis=(4, 5))
    hidden = np.maximum(x.reshape(len(x), -1) @ weights["dense1/weights"] + weights["dense1/biases"], 0)
    return hidden @ weights["output/weights"] + weights["output/biases"]


@pytest.mark.parametrize("threads", [2, 6])
def test_one_update_equals_a_numpy_calculation(threads):
    game, agent = dqn(threads=threads)
    batch, before = batch_of(game, 8), {name: array.astype(float) for name, array in agent.q.weights.items()}
    pixels = agent.q.encoder.encode(batch["board"])
    best_next = np.where(
        batch["next_allowed"], numpy_q(before, agent.q.encoder.encode(batch["next_board"])), -np.inf
    ).max(axis=1)
    wanted = batch["reward"] + batch["discount"] * best_next

    def loss(weights):
        return np.mean((wanted - numpy_q(weights, pixels)[np.arange(8), batch["action"]]) ** 2)

    assert agent.update(batch, 1e-4)[0] == pytest.approx(loss(before), rel=1e-4)
    for name, after in agent.q.weights.items():
        for index in np.random.default_rng(0).integers(after.size, size=3):
            nudged = before[name].copy()
            nudged.flat[index] += 1e-8
            gradient = (loss({**before, name: nudged}) - loss(before)) / 1e-8
            first_adam_step = -1e-4 * gradient / (abs(gradient) + 1e-8 / np.sqrt(1 - 0.999))
            assert after.flat[index] - before[name].flat[index] == pytest.approx(first_adam_step, abs=2e-6)


def one_transition(game, **fields):
    return {**batch_of(game, 1), "action": [0], "reward": [0.5], "discount": [0.9], **fields}


@pytest.mark.parametrize("double", [False, True])
def test_a_huge_q_on_a_full_column_changes_no_target(double):
    game, agent = dqn(network__dense=[8], learner__target_every=int(double), learner__double=double)
    with_output_biases(agent, [1, 2, 0, 1e9, 0, 0, 0])
    agent.q.copy_to_target()
    loss, *_ = agent.update(one_transition(game, next_allowed=[np.arange(7) != 3]), 0)
    assert loss == pytest.approx((0.5 + 0.9 * 2 - 1) ** 2)


@pytest.mark.parametrize(
    ("changes", "loss"),
    [
        ({}, (0.5 + 0.9 * 3 - 1) ** 2),  # the online network's own best
        ({"learner__target_every": 5}, (0.5 + 0.9 * 7 - 1) ** 2),  # the target network's best
        ({"learner__target_every": 5, "learner__double": True}, (0.5 + 0.9 * 4 - 1) ** 2),  # its value of move 1
        ({"learner__loss": "huber"}, (0.5 + 0.9 * 3 - 1) - 0.5),
    ],
)
def test_refinements_on_paper(changes, loss):
    game, agent = dqn(network__dense=[8], **changes)
    with_output_biases(agent, [0, 4, 7, 0, 0, 0, 0], agent.q.target_model)
    with_output_biases(agent, [1, 3, 2, 0, 0, 0, 0])
    assert agent.update(one_transition(game, next_allowed=np.ones((1, 7), bool)), 0)[0] == pytest.approx(loss)


def test_advantage_learning_on_paper_measures_the_gap_to_the_best_legal_move():
    game, agent = dqn(network__dense=[8], learner__gap_share=0.5)
    with_output_biases(agent, [1, 3, 9, 0, 0, 0, 0])
    legal = [np.arange(7) != 2]
    loss, *_ = agent.update(one_transition(game, allowed=legal, next_allowed=legal), 0)
    assert loss == pytest.approx((0.5 + 0.9 * 3 - 0.5 * (3 - 1) - 1) ** 2)


def test_huber_on_paper():
    assert losses.huber(tf.constant([0.5, -1.0, -3.0])).numpy().tolist() == [0.125, 0.5, 2.5]


def test_the_dueling_head_on_paper():
    game, agent = dqn(network__dense=[8], network__dueling=True)
    state = random_states(game, 3)
    with_output_biases(agent, [7, 0, 0, 0, 0, 0, 0])
    assign(agent, agent.q.model.variables["value/weights"], np.zeros((8, 1)))
    assert agent.q.values(state) == pytest.approx(np.tile([6.01] + [-0.99] * 6, (3, 1)))


def test_the_2048_fit_is_shuffled_minibatches_toward_frozen_targets_over_all_outputs(monkeypatch):
    game, agent = dqn("2048", learner__epochs=2)
    batch, steps, step = batch_of(game, 512), [], agent._fit.step
    with_output_biases(agent, [1, 2, 3, 4])
    agent.q.copy_to_target()
    expected = np.tile([1.0, 2, 3, 4], (512, 1))
    best_next = np.where(batch["next_allowed"], expected, 0).max(axis=1)
    expected[np.arange(512), batch["action"]] = batch["reward"] + batch["discount"] * best_next

    def spy(feed, rate):
        steps.append((feed[agent._fit.targets], step(feed, rate)))
        return steps[-1][1]

    monkeypatch.setattr(agent._fit, "step", spy)
    agent.update(batch, 0.01)
    assert [len(wanted) for wanted, _ in steps] == [32] * 32
    epochs = np.concatenate([wanted for wanted, _ in steps]).reshape(2, 512, 4)
    assert not np.array_equal(*epochs)
    for epoch in epochs:
        assert np.sort(epoch, axis=0) == pytest.approx(np.sort(expected, axis=0), abs=1e-5)
    assert steps[0][1][0] == pytest.approx(np.mean((steps[0][0] - [1, 2, 3, 4]) ** 2))


def test_a_soft_target_moves_its_share_of_the_way_after_every_second_update():
    game, agent = dqn(
        network__dense=[8], learner__target_every=2, learner__target_share=0.25, learner__schedule_steps=1
    )
    with_output_biases(agent, [8] * 7, agent.q.target_model)
    with_output_biases(agent, [0] * 7)
    agent.replay.extend(batch_of(game, 48))
    seen = []
    for _ in range(4):
        agent._moves_since_update = 1
        agent.learn(step=1)  # where the learning rate is zero
        seen.append(agent.q.session.run(agent.q.target_model.variables["output/biases"])[0])
    assert seen == [8, 6, 6, 4.5]


def test_importance_weights_scale_each_loss_and_the_errors_come_back_unweighted():
    game, agent = dqn(network__dense=[8])
    with_output_biases(agent, [0] * 7)
    batch = batch_of(game, 2) | {"reward": [-3, 2], "weight": [1, 0.25]}
    loss, _, errors = agent.update(batch, 0)
    assert (loss, errors.tolist()) == ((9 + 0.25 * 4) / 2, [3, 2])


@pytest.mark.parametrize(
    ("reward", "discount", "wanted"),
    [
        (0, 1, [0.2, 0.3, 0.5]),
        (0, -1, [0.5, 0.3, 0.2]),  # the other seat's win is the mover's loss
        (0.25, 0, [0, 0.75, 0.25]),  # a finished game
        (0.25, 0.5, [0.2 * 0.25, 0.2 * 0.75 + 0.3 * 0.75 + 0.5 * 0.25, 0.3 * 0.25 + 0.5 * 0.75]),
        (5, 1, [0, 0, 1]),
        (-1, 1, [0.5, 0.5, 0]),
    ],
)
def test_the_categorical_projection_on_paper(reward, discount, wanted):
    given = ([0, reward], [1, discount], [[1, 0, 0], [0.2, 0.3, 0.5]])
    found = losses.projected(*(tf.constant(x, tf.float32) for x in given), np.float32([-1, 0, 1]))
    assert found.numpy() == pytest.approx(np.array([[1, 0, 0], wanted]))


def test_a_distributional_update_on_paper_takes_the_best_legal_moves_distribution():
    game, agent = dqn(network__dense=[8], network__atoms=3)
    chances = np.array([[0.25, 0.5, 0.25], [0.1, 0.2, 0.7], [0.01, 0.01, 0.98], *[[0.8, 0.1, 0.1]] * 4])
    with_output_biases(agent, np.log(chances).ravel())
    assert agent.q.values(random_states(game, 1))[0] == pytest.approx([0, 0.6, 0.97, -0.7, -0.7, -0.7, -0.7], abs=1e-6)
    batch = one_transition(game, reward=[0], discount=[-1], next_allowed=[np.arange(7) != 2])
    wanted = 0.7 * np.log(0.7 / 0.25) + 0.2 * np.log(0.2 / 0.5) + 0.1 * np.log(0.1 / 0.25)
    assert agent.update(batch, 0)[0] == pytest.approx(wanted, rel=1e-5)


def test_a_noisy_layer_on_paper():
    """Noise 4 and -9 on the inputs and 16 on the outputs give factors 2, -3 and 4."""
    net = NetworkSpec((2,))
    net.dense("only", net.input, 1)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        model = NoisyModel(net, 0.5, RNG, "")
        output, (normal,) = model(tf.constant([[1.0, 10]])), graph.get_collection(NOISE)
        session.run(v1.global_variables_initializer())
        mean = session.run(model.variables["only/weights"])[:, 0] @ [1, 10]
        assert session.run(output)[0, 0] == pytest.approx(mean)
        noise = 0.5 / np.sqrt(2) * (1 * 2 * 4 + 10 * -3 * 4 + 4)
        assert session.run(output, {normal: [4, -9, 16]})[0, 0] == pytest.approx(mean + noise)


@pytest.mark.parametrize(("name", "threads"), [("connect4", 3), ("2048", 1)])
def test_rainbow_explores_with_noise_that_it_learns_and_plays_the_mean_without_it(name, threads):
    settings = config.from_preset(name, "rainbow", {"threads": threads})
    game = build.make_game(settings)
    agent, state = build.make_learners(settings, game)[0], random_states(game, 5)
    before = agent.q.weights["output/weights_spread"]
    agent.update(batch_of(game, 2), 0.01)
    assert not np.array_equal(before, agent.q.weights["output/weights_spread"])
    assert not np.allclose(agent.q.noisy_values(state, RNG), agent.q.noisy_values(state, RNG))
    assert agent.q.noisy_values(state[:0], RNG).shape == (0, game.actions)

    played = make_q_function(settings, game)
    played.set_state(agent.q.get_state())
    assert played.values(state) == pytest.approx(agent.q.values(state), rel=1e-4, abs=1e-5)
    assert played.weights.keys() == played.spec.weights.keys()
