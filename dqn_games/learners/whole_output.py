"""The 2048 recipe's update: freeze a target for every output, then fit them in shuffled minibatches."""

import numpy as np

from dqn_games.learners import targets
from dqn_games.learners.dqn import DeepQNetwork
from dqn_games.networks.backends.tensorflow import Tensor, tf
from dqn_games.support.arrays import Array, Rng


class WholeOutputFit(DeepQNetwork):
    def build(self) -> None:
        network, batch = self.network, self.batch
        next_sums, best = self.next_move()
        y = targets.td_targets(batch["reward"], batch["discount"], targets.pick(network.finished(next_sums), best))
        self.frozen = tf.stop_gradient(targets.with_targets(network.q, batch["action"], y))
        errors = (self.frozen - network.q) / network.settings.output_scale
        self._errors = tf.abs(targets.pick(errors, batch["action"]))
        self.fit = network.minimizer(targets.LOSSES[self.rule.loss](errors), tf.ones_like(network.q))

    def descend(self, feed: dict[Tensor, Array], rate: float, rng: Rng) -> tuple[float, float, Array]:
        frozen, errors = self.network.session.run([self.frozen, self._errors], feed)
        inputs, size, results = feed[self.network.inputs], self.rule.minibatch_size, []
        for _ in range(self.rule.epochs):
            for rows in np.split(rng.permutation(len(frozen)), range(size, len(frozen), size)):
                results.append(self.fit({self.network.inputs: inputs[rows], self.frozen: frozen[rows]}, rate))
        loss, mean_q = np.mean(results, axis=0)
        return float(loss), float(mean_q), errors
