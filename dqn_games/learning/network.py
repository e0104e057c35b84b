"""A Q-network in its own Graph and Session: its values, and an Adam step toward given targets."""

from typing import Any

import numpy as np

from dqn_games.arrays import Array, Rng, Tree
from dqn_games.games.contract import Game
from dqn_games.learning import architectures
from dqn_games.learning.contract import NotFiniteError
from dqn_games.learning.saver import MemorySaver
from dqn_games.learning.settings import ColumnsSettings, LayersSettings
from dqn_games.learning.targets import cross_entropy, squared
from dqn_games.learning.tensorflow import Tensor, new_session, tf, v1

_CHUNK = 1024  # boards per Session.run, which bounds the memory of a large request


class Network:
    """On its own, a network can only be asked for values. `FittedNetwork` and `DeepQNetwork` also learn."""

    def __init__(self, settings: LayersSettings | ColumnsSettings, game: Game, rng: Rng, threads: int = 1) -> None:
        self.settings, self.actions, self._threads = settings, game.actions, threads
        self.encode = game.encoders()[settings.encoder]()
        self._example = self.encode(np.zeros((1, *game.shape), np.int8))
        graph = tf.Graph()
        with graph.as_default():
            self.layers = architectures.Layers(settings, rng)
            self._inputs = self._placeholder()
            self._sums = self._last_sums(self._inputs, self.layers)
            self._q = architectures.squashed(self._sums, settings)
            self._build_update()
            weights = list(self.layers.variables.values())
            others = [v for v in v1.global_variables() if all(v is not w for w in weights)]
            self._savers = {"weights": MemorySaver(weights)}
            if others:
                self._savers["training"] = MemorySaver(others)
            self._finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(v)) for v in weights + others])
            self.session = new_session(graph, threads)
            self.session.run(v1.global_variables_initializer())
        graph.finalize()

    def values(self, boards: Array) -> Array:
        """boards [B, ...] -> Q [B, actions]."""
        q = np.empty((len(boards), self.actions), np.float32)
        for start in range(0, len(boards), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            q[chunk] = self.session.run(self._q, {self._inputs: self.encode(boards[chunk])})
        return q

    def weights(self) -> dict[str, Array]:
        return dict(self.session.run(self.layers.variables))

    def get_state(self) -> Tree:
        if not self.session.run(self._finite):
            raise NotFiniteError
        return {name: saver.save(self.session) for name, saver in self._savers.items()}

    def set_state(self, state: Tree) -> None:
        """Without the `training` part (Adam and any target network), only the weights are set."""
        for name, files in state.items():
            self._savers[name].restore(self.session, files)

    def _build_update(self) -> None:
        """Subclasses add their training operations here, before the graph is finalized."""

    def _placeholder(self) -> Tensor:
        return v1.placeholder(self._example.dtype, [None, *self._example.shape[1:]])

    def _forward(self, inputs: Tensor, layers: architectures.Layers) -> Tensor:
        return architectures.squashed(self._last_sums(inputs, layers), self.settings)

    def _last_sums(self, inputs: Tensor, layers: architectures.Layers) -> Tensor:
        """The batch is cut into a share per thread; the shares run side by side, backward too."""
        if self._threads == 1:
            return architectures.last_sums(inputs, layers, self.settings, self.actions)
        cuts = [tf.shape(inputs)[0] * n // self._threads for n in range(self._threads + 1)]
        shares = [inputs[cuts[n] : cuts[n + 1]] for n in range(self._threads)]
        return tf.concat([architectures.last_sums(x, layers, self.settings, self.actions) for x in shares], 0)


class FittedNetwork(Network):
    """Learns from targets that the learner supplies."""

    def fit(self, boards: Array, targets: Array, mask: Array, rate: float) -> tuple[float, float]:
        """One Adam step on the entries of `targets` [B, A] that `mask` marks. Returns loss and mean Q."""
        feed = {self._inputs: self.encode(boards), self._targets: targets, self._mask: mask}
        return self._step(feed, rate)

    def _build_update(self) -> None:
        self._targets = v1.placeholder(tf.float32, [None, self.actions])
        self._mask = v1.placeholder(tf.float32, [None, self.actions])
        if self.settings.output == "tanh":
            self._minimize(cross_entropy(self._sums, self._targets), self._mask)
        else:
            self._minimize(squared(self._targets - self._q), self._mask)

    def _minimize(self, errors: Tensor, mask: Tensor) -> None:
        self._rate = v1.placeholder(tf.float32, [])
        loss = tf.reduce_sum(mask * errors) / tf.reduce_sum(mask)
        mean_q = tf.reduce_sum(mask * self._q) / tf.reduce_sum(mask)
        adam = v1.train.AdamOptimizer(self._rate)
        self._fetches = [loss, mean_q, adam.minimize(loss, var_list=list(self.layers.variables.values()))]

    def _step(self, feed: dict[Tensor, Any], rate: float) -> tuple[float, float]:
        loss, mean_q, _ = self.session.run(self._fetches, {**feed, self._rate: rate})
        return float(loss), float(mean_q)
