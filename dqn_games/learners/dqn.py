"""The DQN update: Q(s, a) takes a step toward r + γ · max Q(s')."""

import numpy as np

from dqn_games.arrays import Rng, Tree
from dqn_games.learners import targets
from dqn_games.learners.replay_learner import ReplaySettings
from dqn_games.networks.graph import Network
from dqn_games.networks.tensorflow import tf, v1


class DeepQNetwork:
    def __init__(self, network: Network, rule: ReplaySettings) -> None:
        self.network, self._rule, self.sight = network, rule, network.sight
        self.values, self.get_state = network.values, network.get_state
        with network.building():
            self._build_update(network, rule)
        self.copy_to_target()

    def _build_update(self, network: Network, rule: ReplaySettings) -> None:
        self._batch = batch = {
            "board": network.inputs,
            "action": v1.placeholder(tf.int32, [None]),
            "reward": v1.placeholder(tf.float32, [None]),
            "discount": v1.placeholder(tf.float32, [None]),  # γ, or 0 after a game's last move
            "next_board": network.new_inputs(),
            "next_allowed": v1.placeholder(tf.bool, [None, network.width]),
        }
        online = network.model
        self.target = network.new_model("target/") if rule.target_every else online
        next_q = network.finished(network.sums_of(batch["next_board"], self.target))
        chooser_q = network.finished(network.sums_of(batch["next_board"], online)) if rule.double else next_q
        y = targets.td_targets(batch["reward"], batch["discount"], next_q, chooser_q, batch["next_allowed"])
        self._targets = tf.stop_gradient(targets.with_targets(network.q, batch["action"], y))
        mask = tf.ones_like(network.q) if rule.epochs else tf.one_hot(batch["action"], network.width)
        loss = targets.huber if rule.loss == "huber" else targets.squared
        self._step = network.minimizer(loss(self._targets - network.q), mask)
        self._copy = [self.target.variables[name].assign(v).op for name, v in online.variables.items()]

    def update(self, batch: Tree, rate: float, rng: Rng) -> tuple[float, float]:
        """Learn from a batch of transitions. Returns the loss and the mean Q."""
        encoded = {
            **batch,
            "board": self.sight.encode(batch["board"]),
            "next_board": self.sight.encode(batch["next_board"]),
        }
        feed = {self._batch[name]: array for name, array in encoded.items()}
        if not self._rule.epochs:
            return self._step(feed, rate)
        # The 2048 recipe: freeze the targets of all outputs, then fit them in shuffled minibatches.
        frozen, size, results = self.network.session.run(self._targets, feed), self._rule.minibatch_size, []
        for _ in range(self._rule.epochs):
            for rows in np.split(rng.permutation(len(frozen)), range(size, len(frozen), size)):
                results.append(
                    self._step({self.network.inputs: encoded["board"][rows], self._targets: frozen[rows]}, rate)
                )
        loss, mean_q = np.mean(results, axis=0)
        return float(loss), float(mean_q)

    def copy_to_target(self) -> None:
        self.network.session.run(self._copy)

    def set_state(self, state: Tree) -> None:
        self.network.set_state(state)
        if "training" not in state:
            self.copy_to_target()
