"""A network that trains, in its own Graph and Session. A learner adds its update to the graph, then it opens."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from dqn_games.games.contract import Game, State
from dqn_games.games.encoders import encoder_of
from dqn_games.networks.backends.tensorflow import Tensor, new_session, tf, v1
from dqn_games.networks.contract import NotFiniteError
from dqn_games.networks.neural import Model, NeuralKind, in_chunks
from dqn_games.networks.noisy import NOISE
from dqn_games.networks.saver import MemorySaver
from dqn_games.support.arrays import Array, NestedDict, Rng

_CHUNK = 1024  # boards per Session.run

Step = Callable[[dict[Tensor, Any], float], tuple[float, float]]
"""Takes a feed and a learning rate, makes one step, and returns the loss and the mean Q."""

Optimizer = Callable[[Tensor, list[Tensor], Tensor], Tensor]
"""From a loss, the weights and a learning rate to the operation that makes one step."""


class Network:
    def __init__(self, settings: NeuralKind, game: Game, outputs: int, rng: Rng, threads: int = 1) -> None:
        self.settings, self.width, self._rng, self._threads = settings, outputs, rng, threads
        self.encoder = encoder_of(game, settings.encoder)
        self._example = self.encoder.encode(self.encoder.example())
        self.graph = tf.Graph()
        with self.graph.as_default():
            self.model = self.new_model("")
            self.inputs = self.new_inputs()
            self.sums = self.sums_of(self.inputs, self.model)
            self.q = self.finished(self.sums)
            self.rate = v1.placeholder(tf.float32, [])

    # For building an update, inside `building`.

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """Operations made inside join the graph. Afterwards it is closed to changes, and its Session is open."""
        with self.graph.as_default():
            yield
            weights = list(self.model.variables.values())
            others = [v for v in v1.global_variables() if all(v is not w for w in weights)]
            parts = {"weights": weights, "training": others}
            self._savers = {name: MemorySaver(variables) for name, variables in parts.items() if variables}
            self._finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(v)) for v in weights + others])
            self.session = new_session(self.graph, self._threads)
            self.session.run(v1.global_variables_initializer())
        self.graph.finalize()

    def new_model(self, prefix: str) -> Model:
        return self.settings.model(self._example.shape[1:], self.width, self._rng, prefix)

    def new_inputs(self) -> Tensor:
        return v1.placeholder(self._example.dtype, [None, *self._example.shape[1:]])

    def sums_of(self, inputs: Tensor, model: Model) -> Tensor:
        """The batch is cut into a share per thread; the shares run side by side, backward too.

        oneDNN mishandles a batch of none, so an empty share borrows a board, whose result is dropped.
        """
        if self._threads == 1:
            return model(inputs)
        cuts = [tf.shape(inputs)[0] * n // self._threads for n in range(self._threads + 1)]
        shares = itertools.pairwise(cuts)
        return tf.concat([model(inputs[a : tf.maximum(b, a + 1)])[: b - a] for a, b in shares], 0)

    def finished(self, sums: Tensor) -> Tensor:
        """The last layer's sums -> Q [B, outputs]."""
        if (support := self.settings.atom_values) is not None:
            chances = tf.exp(self.by_atom(sums) - tf.reduce_max(self.by_atom(sums), axis=2, keepdims=True))
            return tf.reduce_sum(chances * support, axis=2) / tf.reduce_sum(chances, axis=2)
        q = tf.tanh(sums) if self.settings.output == "tanh" else sums
        return q if self.settings.output_scale == 1 else q * self.settings.output_scale

    def by_atom(self, sums: Tensor) -> Tensor:
        """A distributional network's sums as logits [B, outputs, atoms]."""
        return tf.reshape(sums, [-1, self.width, sums.shape[1] // self.width])

    def adam(self, loss: Tensor) -> Tensor:
        """The operation that makes one step at the rate fed to `rate`."""
        return v1.train.AdamOptimizer(self.rate).minimize(loss, var_list=list(self.model.variables.values()))

    def minimizer(self, errors: Tensor, mask: Tensor, optimizer: Optimizer | None = None) -> Step:
        """Adam, or another optimizer, on the mean of the `errors` [B, outputs] that `mask` marks."""
        loss = tf.reduce_sum(mask * errors) / tf.reduce_sum(mask)
        mean_q = tf.reduce_sum(mask * self.q) / tf.reduce_sum(mask)
        descend = optimizer(loss, list(self.model.variables.values()), self.rate) if optimizer else self.adam(loss)

        def step(feed: dict[Tensor, Any], learning_rate: float) -> tuple[float, float]:
            results = self.session.run([loss, mean_q, descend], {**feed, self.rate: learning_rate})
            return float(results[0]), float(results[1])

        return step

    # Once it is open.

    def values(self, state: State) -> Array:
        return self.outputs(self.encoder.observe(state))

    def noise(self, rng: Rng) -> dict[Tensor, Array]:
        """A feed of new noise for the noisy layers, if there are any."""
        return {normal: rng.standard_normal(normal.shape[0], np.float32) for normal in self.graph.get_collection(NOISE)}

    def outputs(self, seen: Array, noise: Mapping[Tensor, Array] = {}) -> Array:
        def run(chunk: Array) -> Any:
            return self.session.run(self.q, {self.inputs: self.encoder.encode(chunk), **noise})

        return in_chunks(run, seen, _CHUNK, self.width)

    @property
    def weights(self) -> dict[str, Array]:
        return dict(self.session.run(self.model.variables))

    def get_state(self) -> NestedDict:
        if not self.session.run(self._finite):
            raise NotFiniteError
        return {name: saver.save(self.session) for name, saver in self._savers.items()}

    def set_state(self, state: NestedDict) -> None:
        """Without the `training` part (the optimizer's and any target network), only the weights are set."""
        for name, files in state.items():
            self._savers[name].restore(self.session, files)
