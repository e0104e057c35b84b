"""The DQN update and its refinements, against NumPy and against values worked out on paper."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from dqn_games.learners import targets
from dqn_games.networks.tensorflow import tf
from dqn_games.runs import config, parts
from tests.support import random_states

RNG = np.random.default_rng(0)


def network(game="connect4", **changes):
    settings = config.from_preset(game, "classic", {key.replace("__", "."): v for key, v in changes.items()})
    game = parts.make_game(settings)
    return game, parts.make_learners(settings, game)[0].q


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


def assign(q, variable, value):
    q.network.session.run(variable.initializer, {variable.initializer.inputs[1]: value})


def with_output_biases(q, biases, layers=None):
    """Make a network answer `biases` for every board."""
    variables = (layers or q.network.model).variables
    for name, value in (("output/weights", np.zeros(variables["output/weights"].shape)), ("output/biases", biases)):
        assign(q, variables[name], value)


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
    game, q = network(threads=threads)
    batch, before = batch_of(game, 8), {name: array.astype(float) for name, array in q.network.weights.items()}
    pixels = q.sight.encode(batch["board"])
    best_next = np.where(batch["next_allowed"], numpy_q(before, q.sight.encode(batch["next_board"])), -np.inf).max(
        axis=1
    )
    wanted = batch["reward"] + batch["discount"] * best_next

    def loss(weights):
        return np.mean((wanted - numpy_q(weights, pixels)[np.arange(8), batch["action"]]) ** 2)

    assert q.update(batch, 1e-4, RNG)[0] == pytest.approx(loss(before), rel=1e-4)
    for name, after in q.network.weights.items():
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
    game, q = network(network__dense=[8], learner__target_every=int(double), learner__double=double)
    with_output_biases(q, [1, 2, 0, 1e9, 0, 0, 0])
    q.copy_to_target()
    loss, _ = q.update(one_transition(game, next_allowed=[np.arange(7) != 3]), 0, RNG)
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
    game, q = network(network__dense=[8], **changes)
    with_output_biases(q, [0, 4, 7, 0, 0, 0, 0], q.target)
    with_output_biases(q, [1, 3, 2, 0, 0, 0, 0])
    assert q.update(one_transition(game, next_allowed=np.ones((1, 7), bool)), 0, RNG)[0] == pytest.approx(loss)


def test_huber_on_paper():
    assert targets.huber(tf.constant([0.5, -1.0, -3.0])).numpy().tolist() == [0.125, 0.5, 2.5]


def test_the_dueling_head_on_paper():
    game, q = network(network__dense=[8], network__dueling=True)
    state = random_states(game, 3)
    with_output_biases(q, [7, 0, 0, 0, 0, 0, 0])
    assign(q, q.network.model.variables["value/weights"], np.zeros((8, 1)))
    assert q.values(state) == pytest.approx(np.tile([6.01] + [-0.99] * 6, (3, 1)))


def test_the_2048_fit_is_shuffled_minibatches_toward_frozen_targets_over_all_outputs(monkeypatch):
    game, q = network("2048", learner__epochs=2)
    batch, steps, step = batch_of(game, 512), [], q._step
    with_output_biases(q, [1, 2, 3, 4])
    q.copy_to_target()
    expected = np.tile([1.0, 2, 3, 4], (512, 1))
    best_next = np.where(batch["next_allowed"], expected, 0).max(axis=1)
    expected[np.arange(512), batch["action"]] = batch["reward"] + batch["discount"] * best_next

    def spy(feed, rate):
        steps.append((feed[q._targets], step(feed, rate)))
        return steps[-1][1]

    monkeypatch.setattr(q, "_step", spy)
    q.update(batch, 0.01, RNG)
    assert [len(wanted) for wanted, _ in steps] == [32] * 32
    epochs = np.concatenate([wanted for wanted, _ in steps]).reshape(2, 512, 4)
    assert not np.array_equal(*epochs)
    for epoch in epochs:
        assert np.sort(epoch, axis=0) == pytest.approx(np.sort(expected, axis=0), abs=1e-5)
    assert steps[0][1][0] == pytest.approx(np.mean((steps[0][0] - [1, 2, 3, 4]) ** 2))
