"""A Q-table: Q[s, a] += α · (r + γ · max Q[s', ·] - Q[s, a])."""

import numpy as np

from dqn_games.games.encoders import Encoder
from dqn_games.games.game import Game, State
from dqn_games.games.moves import backup
from dqn_games.networks.contract import NotFiniteError
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError


class QTable:
    """A table stands in for a `Network`, so the DQN can use it in the same way."""

    neural_network = None
    normalizer = None
    waits_for_a_reward = False

    def __init__(self, game: Game) -> None:
        rows, row_of = game.table_index()
        self.encoder = Encoder(game, row_of)
        self._q = np.zeros((rows, game.actions), np.float32)

    def values(self, state: State) -> Array:
        return self.outputs(self.encoder.observe(state))

    def outputs(self, observations: Array) -> Array:
        return np.asarray(self._q[self.encoder.encode(observations)])

    def noisy_values(self, state: State, rng: Rng) -> Array:
        return self.values(state)

    def update(self, batch: NestedDict, rate: float) -> tuple[float, float, Array]:
        """An entry that the batch holds several times moves by the mean of their errors."""
        q = self._q.ravel()
        entries = self.encoder.encode(batch["board"]) * self._q.shape[1] + batch["action"]
        best_next = np.where(batch["next_allowed"], self.outputs(batch["next_board"]), -np.inf).max(axis=1)
        current = q[entries]
        errors = backup(batch["reward"], batch["discount"], best_next) - current
        distinct, group, repeats = np.unique(entries, return_inverse=True, return_counts=True)
        q[distinct] += rate * np.bincount(group, batch.get("weight", 1) * errors) / repeats
        return float(np.mean(errors**2)), float(current.mean()), np.abs(errors)

    def get_state(self) -> NestedDict:
        return {"weights": pack_table(self._q)}

    def set_state(self, state: NestedDict) -> None:
        self._q = unpack_table(state["weights"], self._q.shape)


def pack_table(table: Array) -> NestedDict:
    """Tables are mostly zeros, so they are stored as a bit per entry and the values of the others."""
    present = table.ravel() != 0
    values = np.compress(present, table.ravel())
    if not np.isfinite(values).all():
        raise NotFiniteError
    return {"present": np.packbits(present), "values": values, "unit": 1.0, "shape": list(table.shape)}


def stored_entries(packed: NestedDict, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The flat positions that are stored, and their values: `unit` times those stored, which may be small integers."""
    if tuple(packed["shape"]) != shape:
        raise InputError(f"the stored table has another shape: {packed['shape']} there and {list(shape)} here")
    return np.flatnonzero(np.unpackbits(packed["present"]).view(bool)), packed["values"] * np.float32(packed["unit"])


def unpack_table(packed: NestedDict, shape: tuple[int, ...]) -> Array:
    positions, values = stored_entries(packed, shape)
    table = np.zeros(shape, np.float32)
    table.ravel()[positions] = values
    return table
