"""The DQN update: Q(s, a) takes a step toward r + γ · max Q(s')."""

import numpy as np

from dqn_games.arrays import Rng, Tree
from dqn_games.games.contract import Game
from dqn_games.learning import targets
from dqn_games.learning.architectures import Layers
from dqn_games.learning.network import FittedNetwork
from dqn_games.learning.settings import ColumnsSettings, LayersSettings, ReplaySettings
from dqn_games.learning.tensorflow import tf, v1


class DeepQNetwork(FittedNetwork):
    def __init__(
        self,
        settings: LayersSettings | ColumnsSettings,
        rule: ReplaySettings,
        game: Game,
        rng: Rng,
        threads: int,
    ) -> None:
        self._rule, self._rng = rule, rng
        super().__init__(settings, game, rng, threads)
        self.copy_to_target()

    def _build_update(self) -> None:
        rule, online = self._rule, self.layers
        self._batch = batch = {
            "board": self._inputs,
            "action": v1.placeholder(tf.int32, [None]),
            "reward": v1.placeholder(tf.float32, [None]),
            "discount": v1.placeholder(tf.float32, [None]),  # γ, or 0 after a game's last move
            "next_board": self._placeholder(),
            "next_allowed": v1.placeholder(tf.bool, [None, self.actions]),
        }
        self.target = Layers(self.settings, self._rng, "target/") if rule.target_every else online
        next_q = self._forward(batch["next_board"], self.target)
        chooser_q = self._forward(batch["next_board"], online) if rule.double else next_q
        y = targets.td_targets(batch["reward"], batch["discount"], next_q, chooser_q, batch["next_allowed"])
        self._targets = tf.stop_gradient(targets.with_targets(self._q, batch["action"], y))
        self._mask = tf.ones_like(self._q) if rule.epochs else tf.one_hot(batch["action"], self.actions)
        loss = targets.huber if rule.loss == "huber" else targets.squared
        self._minimize(loss(self._targets - self._q), self._mask)
        self._copy = [self.target.variables[name].assign(v).op for name, v in online.variables.items()]

    def update(self, batch: Tree, rate: float, rng: Rng) -> tuple[float, float]:
        """Learn from a batch of transitions. Returns the loss and the mean Q."""
        encoded = {
            **batch,
            "board": self.encode(batch["board"]),
            "next_board": self.encode(batch["next_board"]),
        }
        feed = {self._batch[name]: array for name, array in encoded.items()}
        if not self._rule.epochs:
            return self._step(feed, rate)
        # The 2048 recipe: freeze the targets of all outputs, then fit them in shuffled minibatches.
        frozen, size, results = self.session.run(self._targets, feed), self._rule.minibatch_size, []
        for _ in range(self._rule.epochs):
            for rows in np.split(rng.permutation(len(frozen)), range(size, len(frozen), size)):
                results.append(self._step({self._inputs: encoded["board"][rows], self._targets: frozen[rows]}, rate))
        loss, mean_q = np.mean(results, axis=0)
        return float(loss), float(mean_q)

    def copy_to_target(self) -> None:
        self.session.run(self._copy)

    def set_state(self, state: Tree) -> None:
        super().set_state(state)
        if "training" not in state:
            self.copy_to_target()
