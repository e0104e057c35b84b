"""Q(s, a) = the merge reward + V(the board after sliding), where V is a sum of table lookups.

This is a linear function of tuple features, not a deep network.
"""

import numpy as np

from dqn_games.arrays import Array, Tree
from dqn_games.errors import InputError
from dqn_games.games.contract import AfterstateGame, Game
from dqn_games.games.twenty48.encoders import Tuples
from dqn_games.learning import sparse
from dqn_games.learning.settings import AfterstateSettings, TuplesSettings
from dqn_games.learning.tensorflow import Tensor, new_session, tf, v1


class TupleNetwork:
    def __init__(
        self, settings: TuplesSettings, game: Game, threads: int = 1, rule: AfterstateSettings | None = None
    ) -> None:
        assert isinstance(game, AfterstateGame)
        self._game, self._encode = game, Tuples(settings.cells, game.symmetries)
        self._variables: dict[str, dict[str, Tensor]] = {"weights": {}}
        self._setters: dict[tuple[str, str], tuple[Tensor, Tensor]] = {}
        graph = tf.Graph()
        with graph.as_default():
            self._indices = [v1.placeholder(tf.int32, [self._encode.views, None]) for _ in settings.cells]
            tables = [self._table("weights", f"{n}-{c}", self._encode.sizes[n]) for n, c in enumerate(settings.cells)]
            lookups = [tf.gather(table, index) for table, index in zip(tables, self._indices, strict=True)]
            # Summed in float64, so that the order of the eight views cannot show in the result.
            sums = [tf.reduce_sum(tf.cast(values, tf.float64), axis=0) for values in lookups]
            self._v = tf.cast(sum(sums[1:], sums[0]), tf.float32)
            if rule is not None:
                self._build_update(rule.coherence)
            self.session = new_session(graph, threads)
            for variable in v1.global_variables():
                self.session.run(variable.initializer)
        graph.finalize()

    def values(self, boards: Array) -> Array:
        return self.look(boards)[2]

    def look(self, boards: Array) -> tuple[Array, Array, Array]:
        """For each action: the afterstate [B, A, ...], its V [B, A] and Q [B, A]. An illegal one has 0."""
        afterstates, rewards, legal = self._game.afterstates(boards)
        v = np.zeros(legal.shape, np.float32)
        v[legal] = self.afterstate_values(afterstates[legal])
        return afterstates, v, rewards + v

    def afterstate_values(self, afterstates: Array) -> Array:
        return np.asarray(self.session.run(self._v, self._feed(afterstates)))

    def fit(self, afterstates: Array, targets: Array, rate: float) -> tuple[float, float]:
        """Move V(afterstates) toward `targets` [B]. Returns the mean squared error and the mean V."""
        feed = {**self._feed(afterstates), self._targets: targets, self._rate: rate}
        v, _ = self.session.run([self._v, self._update], feed)
        return float(np.mean(np.square(targets - v, dtype=float))), float(v.mean())

    def get_state(self) -> Tree:
        return {
            part: {name: sparse.pack(self.session.run(table)) for name, table in tables.items()}
            for part, tables in self._variables.items()
        }

    def set_state(self, state: Tree) -> None:
        if list(state["weights"]) != list(self._variables["weights"]):
            raise InputError("the stored tables have another shape: they are for other tuples of cells")
        for part, tables in state.items():
            for name, packed in tables.items():
                value, assign = self._setters[part, name]
                self.session.run(assign, {value: sparse.unpack(packed, tuple(value.shape))})

    def _build_update(self, coherence: bool) -> None:
        """Each entry looked up moves by its share of the error, averaged over its repeats in the batch."""
        self._targets, self._rate = v1.placeholder(tf.float32, [None]), v1.placeholder(tf.float32, [])
        errors = tf.tile(self._targets - self._v, [self._encode.views])
        errors_and_ones = tf.complex(errors, tf.ones_like(errors))  # one pass sums and counts
        rate = self._rate / (self._encode.views * len(self._indices))
        self._update = []
        for (name, table), index in zip(self._variables["weights"].items(), self._indices, strict=True):
            entries, group = tf.unique(tf.reshape(index, [-1]))
            sums = tf.math.unsorted_segment_sum(errors_and_ones, group, tf.size(entries))
            error = tf.math.real(sums) / tf.math.imag(sums)
            step = rate * error
            if coherence:
                # Temporal coherence: an entry's step shrinks by |Σ error| / Σ |error| as its errors cancel.
                history = self._table("training", name, table.shape[0], 2)
                past = tf.gather(history, entries)
                step *= tf.where(past[:, 1] > 0, tf.abs(past[:, 0]) / past[:, 1], 1.0)
                latest = past + tf.stack([error, tf.abs(error)], axis=1)
                self._update.append(history.scatter_update(tf.IndexedSlices(latest, entries)).op)
            self._update.append(table.scatter_add(tf.IndexedSlices(step, entries)).op)

    def _table(self, part: str, name: str, *shape: int) -> Tensor:
        table = self._variables.setdefault(part, {})[name] = tf.Variable(tf.zeros(shape))
        value = v1.placeholder(tf.float32, shape)
        self._setters[part, name] = value, table.assign(value, read_value=False)
        return table

    def _feed(self, afterstates: Array) -> dict[Tensor, Array]:
        return dict(zip(self._indices, self._encode(afterstates), strict=True))
