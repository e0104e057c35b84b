"""Q(s, a) = the merge reward + V(the board after sliding), where V is a sum of table lookups.

This is a linear function of tuple features, not a deep network. The lookups are compiled by XLA, whose
loops keep many memory reads in flight and are about four times as fast as TensorFlow's own gather.
"""

from collections.abc import Callable

import numpy as np

from dqn_games.arrays import Array, Tree, compiled
from dqn_games.errors import InputError
from dqn_games.games.contract import AfterstateGame, Game, State
from dqn_games.games.twenty48.encoders import Tuples
from dqn_games.networks import sparse
from dqn_games.networks.tensorflow import Tensor, new_session, tf, v1
from dqn_games.networks.tuples import TuplesSettings

_CHUNK = 16_384
_HISTORY_BITS = 22


def looked_up(table: Tensor, indices: Tensor) -> Tensor:
    """[views, B] -> [B]. Summed in float64, so that the order of the views cannot show in the result."""
    return tf.reduce_sum(tf.cast(tf.gather(table, indices), tf.float64), axis=0)


def slots(history: Tensor, indices: Tensor) -> Tensor:
    """Few entries of a large table are ever used, so they share a smaller history, by Fibonacci hashing."""
    if history.shape[0] < 2**_HISTORY_BITS:
        return indices
    return tf.cast(tf.cast(indices, tf.uint32) * 0x9E3779B1 // 2 ** (32 - _HISTORY_BITS), tf.int32)


def coherence(history: Tensor, indices: Tensor) -> Tensor:
    """Temporal coherence, |Σ error| / Σ |error|: it falls from 1 as an entry's errors cancel."""
    past = tf.gather(history, slots(history, indices))
    return tf.where(past[..., 1] > 0, tf.abs(past[..., 0]) / past[..., 1], 1.0)


def nudge(table: Tensor, history: Tensor | None, indices: Tensor, errors: Tensor, rates: Tensor) -> Tensor:
    if history is not None:
        history.scatter_add(tf.IndexedSlices(tf.stack([errors, tf.abs(errors)], axis=-1), slots(history, indices)))
    table.scatter_add(tf.IndexedSlices(rates * errors, indices))
    return errors[0, 0]  # a Session can run a function only by fetching something from it


class TupleNetwork:
    def __init__(self, settings: TuplesSettings, game: Game, threads: int = 1, coherent: bool | None = None) -> None:
        assert isinstance(game, AfterstateGame)
        self._game, self._encode = game, Tuples(settings.cells, game.symmetries)
        self._variables: dict[str, dict[str, Tensor]] = {"weights": {}}
        self._setters: dict[tuple[str, str], tuple[Tensor, Tensor]] = {}
        graph = tf.Graph()
        with graph.as_default():
            self._indices = [v1.placeholder(tf.int32, [self._encode.views, None]) for _ in settings.cells]
            tables = [self._table("weights", f"{n}-{c}", self._encode.sizes[n]) for n, c in enumerate(settings.cells)]
            sums = [_xla(looked_up, table, index) for table, index in zip(tables, self._indices, strict=True)]
            self._v = tf.cast(sum(sums[1:], sums[0]), tf.float32)
            if coherent is not None:
                self._build_update(coherent)
            self.session = new_session(graph, threads)
            for value, assign in self._setters.values():
                self.session.run(assign, {value: np.zeros(value.shape, np.float32)})
        graph.finalize()

    def values(self, state: State) -> Array:
        """An illegal move is valued as if the board stood still."""
        return self.look(state.board)[2]

    def look(self, boards: Array) -> tuple[Array, Array, Array]:
        """For each action: the afterstate [B, A, ...], its V [B, A] and Q [B, A]."""
        afterstates, rewards, _ = self._game.afterstates(boards)
        v = self.afterstate_values(afterstates.reshape(-1, *boards.shape[1:])).reshape(rewards.shape)
        return afterstates, v, rewards + v

    def afterstate_values(self, afterstates: Array) -> Array:
        v = np.empty(len(afterstates), np.float32)
        for start in range(0, len(v), _CHUNK):
            chunk = afterstates[start : start + _CHUNK]
            # XLA compiles anew for each batch size, so sizes are rounded up to a power of two.
            padded = np.zeros((max(64, 1 << (len(chunk) - 1).bit_length()), *chunk.shape[1:]), np.int8)
            padded[: len(chunk)] = chunk
            feed = dict(zip(self._indices, self._encode(padded), strict=True))
            v[start : start + _CHUNK] = self.session.run(self._v, feed)[: len(chunk)]
        return v

    def fit(self, afterstates: Array, targets: Array, rate: float) -> tuple[float, float]:
        """Move V(afterstates) toward `targets` [B]. Returns the mean squared error and the mean V."""
        indices = self._encode(afterstates)
        feed = dict(zip([*self._indices, *self._repeats], [*indices, *map(_repeats, indices)], strict=True))
        # Reading and writing take a run each: XLA copies a whole table that it writes while a read holds it.
        v, *coherences = self.session.run([self._v, *self._coherences], feed)
        feed |= dict(zip(self._coherences, coherences, strict=True))
        self.session.run(self._update, {**feed, self._errors: targets - v, self._rate: rate})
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

    def _build_update(self, coherent: bool) -> None:
        """Each entry looked up moves by its share of the error, averaged over its repeats in the batch."""
        self._errors, self._rate = v1.placeholder(tf.float32, [None]), v1.placeholder(tf.float32, [])
        self._repeats = [v1.placeholder(tf.float32, index.shape) for index in self._indices]
        self._update, self._coherences = [], []
        for n, (name, table) in enumerate(self._variables["weights"].items()):
            history, rates = None, self._rate / (self._encode.views * len(self._indices))
            if coherent:
                history = self._table("training", name, min(table.shape[0], 2**_HISTORY_BITS), 2)
                self._coherences.append(_xla(coherence, history, self._indices[n]))
                rates *= self._coherences[-1]
            self._update.append(_xla(nudge, table, history, self._indices[n], self._errors / self._repeats[n], rates))

    def _table(self, part: str, name: str, *shape: int) -> Tensor:
        """Its first value is fed, since a constant would stay in memory beside it."""
        value = v1.placeholder(tf.float32, shape)
        table = self._variables.setdefault(part, {})[name] = tf.Variable(value)
        self._setters[part, name] = value, table.initializer
        return table


def _xla(function: Callable[..., Tensor], *arguments: Tensor) -> Tensor:
    return tf.function(function, jit_compile=True, autograph=False)(*arguments)


@compiled
def _repeats(indices: Array) -> Array:
    """How often each index occurs in the array, counted in an open-addressed hash table."""
    flat, bits = indices.ravel(), 2 + int(np.log2(indices.size))
    keys, counts = np.full(1 << bits, -1, np.int32), np.zeros(1 << bits, np.float32)
    slots = np.empty(len(flat), np.uint32)
    for n in range(len(flat)):
        slot = (flat[n] * 0x9E3779B1 & 0xFFFFFFFF) >> (32 - bits)
        while (keys[slot] != flat[n]) & (keys[slot] != -1):
            slot = (slot + 1) & ((1 << bits) - 1)
        keys[slot], slots[n] = flat[n], slot
        counts[slot] += 1
    return np.asarray(counts[slots].reshape(indices.shape))
