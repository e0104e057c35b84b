"""Muon (Jordan et al., 2024): momentum whose step is made orthogonal, so that rare directions learn as fast as common.

The step's size and the weight decay follow Liu et al., 2025, so that Adam's learning rates carry over.
"""

from collections.abc import Sequence

from dqn_games.networks.backends import Tensor, tf, v1

_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.05
_NARROWEST = 8  # outputs; narrower layers, and biases, are left to Adam


def muon(loss: Tensor, variables: Sequence[Tensor], rate: Tensor) -> Tensor:
    """The operation that makes one step."""
    pairs = [pair for pair in zip(tf.gradients(loss, variables), variables, strict=True) if pair[0] is not None]
    steps, others = [], []
    with tf.control_dependencies([gradient for gradient, _ in pairs]):  # no weight moves while another's needs it
        for gradient, weights in pairs:
            if len(weights.shape) < 2 or weights.shape[-1] < _NARROWEST:
                others.append((gradient, weights))
                continue
            with tf.control_dependencies(None):
                momentum = tf.Variable(tf.zeros(weights.shape), name=f"{weights.op.name}/Muon")
            dense = tf.convert_to_tensor(gradient)
            ahead = dense + _MOMENTUM * momentum.assign(_MOMENTUM * momentum + dense)
            matrix = orthogonal(tf.reshape(ahead, [-1, weights.shape[-1]]))
            step = 0.2 * max(matrix.shape) ** 0.5 * tf.reshape(matrix, weights.shape)
            steps.append(weights.assign_sub(rate * (step + _WEIGHT_DECAY * weights)))
        if others:
            steps.append(v1.train.AdamOptimizer(rate).apply_gradients(others))
    return tf.group(steps)


def orthogonal(x: Tensor) -> Tensor:
    """U·S·Vᵀ -> about U·Vᵀ, by five Newton-Schulz steps, which leave singular values near 1."""
    if x.shape[0] < x.shape[1]:
        return tf.transpose(orthogonal(tf.transpose(x)))
    x /= tf.norm(x) + 1e-12
    for _ in range(5):
        gram = tf.matmul(x, x, transpose_a=True)
        x = 3.4445 * x + x @ (2.0315 * gram @ gram - 4.775 * gram)
    return x
