"""The 2048 recipe's update: freeze a target for every output, then fit them all in shuffled minibatches."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dqn_games.learners import losses
from dqn_games.networks.backends import Tensor, tf
from dqn_games.support.arrays import Array, Rng

if TYPE_CHECKING:
    from dqn_games.networks.graph import Network


def with_targets(q: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
    """A copy of the outputs [B, A] in which each played action's is replaced by its target [B]."""
    played = tf.one_hot(actions, q.shape[1], True, False)
    return tf.where(played, targets[:, None], q)


class WholeOutputFit:
    """Make one inside `network.building()`."""

    def __init__(self, network: "Network", actions: Tensor, y: Tensor, errors: Tensor, loss: str) -> None:
        self._network = network
        self._errors = errors
        self.targets = tf.stop_gradient(with_targets(network.q, actions, y))
        differences = (self.targets - network.q) / network.scale
        each_loss = losses.huber(differences) if loss == "huber" else tf.square(differences)
        self.step = network.minimizer(each_loss, tf.ones_like(network.q))

    def run(self, feed: dict[Tensor, Any], epochs: int, size: int, rng: Rng) -> tuple[float, float, Array]:
        """Make one whole update, in minibatches of `size`. Returns what `DQN.update` does."""
        network = self._network
        targets, errors = network.run([self.targets, self._errors], feed)
        inputs, rate = feed[network.inputs], feed[network.rate]
        results = []
        for _ in range(epochs):
            order = rng.permutation(len(targets))
            for start in range(0, len(order), size):
                rows = order[start : start + size]
                results.append(self.step({network.inputs: inputs[rows], self.targets: targets[rows]}, rate))
        loss, mean_q = np.mean(results, axis=0)
        return float(loss), float(mean_q), errors
