"""The updates that fit a network's outputs to targets which were worked out beforehand."""

from typing import Any

import numpy as np

from dqn_games.games.game import State
from dqn_games.learners import losses
from dqn_games.networks.backends import Tensor, tf, v1
from dqn_games.networks.graph import Network
from dqn_games.support.arrays import Array, Rng


class Fit:
    """This update makes one step toward the targets. The learners of λ-returns and of afterstates use it."""

    def __init__(self, network: Network, optimizer: str = "adam", batch_multiple: int = 32) -> None:
        self.network = network
        self.padded = Padded(network, batch_multiple)
        scale = network.settings.output_scale
        with network.building():
            self._targets = v1.placeholder(tf.float32, [None, network.width])
            self._mask = v1.placeholder(tf.float32, [None, network.width])
            if network.settings.output == "tanh":
                errors = losses.cross_entropy(network.logits, self._targets / scale)
            else:
                errors = tf.square(self._targets / scale - network.logits)
            self._step = network.minimizer(errors, self._mask, optimizer)

    def __call__(self, observations: Array, targets: Array, rate: float) -> tuple[float, float]:
        """Fit the entries of `targets` [B, outputs] that are not -inf. Returns the loss and the mean Q."""
        inputs, known = self.network.encoder.encode(observations), targets != -np.inf
        feed = {self.network.inputs: inputs, self._targets: np.where(known, targets, 0), self._mask: known}
        return self._step(feed, rate)


class Padded:
    """A network in training. oneDNN compiles and keeps a kernel for every size of batch, so sizes are rounded up."""

    def __init__(self, network: Network, multiple: int) -> None:
        self._network, self._multiple = network, multiple
        self.neural_network = network.neural_network
        self.get_state, self.set_state = network.get_state, network.set_state

    def values(self, state: State) -> Array:
        observations = self._network.encoder.observe(state)
        missing = -len(observations) % self._multiple
        padded = np.concatenate([observations, observations[-1:].repeat(missing, axis=0)])
        return self._network.outputs(padded)[: len(observations)]


def with_targets(q: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
    """A copy of the outputs [B, A] in which each played action's is replaced by its target [B]."""
    played = tf.one_hot(actions, q.shape[1], True, False)
    return tf.where(played, targets[:, None], q)


class WholeOutputFit:
    """This is the 2048 recipe's update: freeze a target for every output, then fit them all in shuffled minibatches.

    Make it inside `network.building()`.
    """

    def __init__(self, network: Network, actions: Tensor, y: Tensor, errors: Tensor, loss: str) -> None:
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
