"""A Q-table: Q[s, a] += α · (r + γ · max Q[s', ·] - Q[s, a])."""

import numpy as np

from dqn_games.arrays import Array, Rng, Tree
from dqn_games.games.contract import Game
from dqn_games.learning import sparse


class Table:
    def __init__(self, game: Game) -> None:
        rows, self._row_of = game.table_index()
        self._q = np.zeros((rows, game.actions), np.float32)

    def values(self, boards: Array) -> Array:
        return np.asarray(self._q[self._row_of(boards)])

    def update(self, batch: Tree, rate: float, rng: Rng) -> tuple[float, float]:
        """An entry that the batch holds several times moves by the mean of their errors."""
        q = self._q.ravel()
        entries = self._row_of(batch["board"]) * self._q.shape[1] + batch["action"]
        best_next = np.where(batch["next_allowed"], self.values(batch["next_board"]), -np.inf).max(axis=1)
        current = q[entries]
        errors = batch["reward"] + batch["discount"] * best_next - current
        distinct, group, repeats = np.unique(entries, return_inverse=True, return_counts=True)
        q[distinct] += rate * np.bincount(group, errors) / repeats
        return float(np.mean(errors**2)), float(current.mean())

    def copy_to_target(self) -> None:
        raise NotImplementedError("a table has no target network")

    def get_state(self) -> Tree:
        return {"weights": sparse.pack(self._q)}

    def set_state(self, state: Tree) -> None:
        self._q = sparse.unpack(state["weights"], self._q.shape)
