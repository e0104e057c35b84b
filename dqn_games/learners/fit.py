"""The update of learners that work out their own targets: one step toward them."""

import numpy as np

from dqn_games.games.game import State
from dqn_games.learners.losses import cross_entropy
from dqn_games.networks.backends import tf, v1
from dqn_games.networks.graph import Network
from dqn_games.support.arrays import Array


class Fit:
    def __init__(self, network: Network, optimizer: str = "adam", batch_multiple: int = 32) -> None:
        self.network, self.padded, scale = network, Padded(network, batch_multiple), network.settings.output_scale
        with network.building():
            self._targets = v1.placeholder(tf.float32, [None, network.width])
            self._mask = v1.placeholder(tf.float32, [None, network.width])
            if network.settings.output == "tanh":
                errors = cross_entropy(network.logits, self._targets / scale)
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
        padded = np.concatenate([observations, observations[-1:].repeat(-len(observations) % self._multiple, axis=0)])
        return self._network.outputs(padded)[: len(observations)]
