import numpy as np

from dqn_games.networks.spec import NetworkSpec


def every_step():
    """A network spec that uses each op on uneven shapes, with its weights and a batch of inputs."""
    rng, net = np.random.default_rng(0), NetworkSpec((7, 6))
    x = net.lookup(net.input, rng.normal(size=(3, 2)))
    x = net.concatenate(net.signed_log(x), net.embed("e", net.scale(x, 3), 2))
    x = net.pool(net.convolve("a", x, 5, (4, 3), stride=2), 3)
    x = net.transpose(net.convolve("b", net.relu(x), 9, (1, 2)), 3, 1, 2)
    rows = net.reshape(net.mean(x, 2), 9, 1)
    table = net.multiply(net.subtract(rows, net.constant(rng.normal(size=(1, 3)))), net.scale(rows, 0.7))
    shares = net.softmax(net.concatenate(table, net.tanh(net.dense("c", table, 2))))
    shares = net.clip(net.layer_norm("d", shares), 0.3)
    marks = net.take(net.equal(net.input, net.constant([[0, 1, 2, 0, 1, 2]])), np.array([5, 0, 0]))
    net.add(net.reshape(net.product(shares, rng.normal(size=(5, 3))), 9, 3), net.reshape(net.mean(marks, 1), 1, 3))
    weights = {name: rng.normal(0, 0.3, weight.shape).astype(np.float32) for name, weight in net.weights.items()}
    return net, weights, rng.integers(3, size=(4, 7, 6)).astype(np.float32)
