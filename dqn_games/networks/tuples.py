"""An n-tuple network: a position's value is a sum of table entries, one for each tuple of cells in each symmetry.

This is a linear function of tuple features, not a deep network. Its loops are in `lookups`.
"""

import math

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.networks import lookups
from dqn_games.networks.settings import TuplesSettings
from dqn_games.networks.table import pack_table, stored_entries
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError
from dqn_games.support.threads import Team

MAX_CELLS = 7  # an index is 32 bits wide


class TupleNetwork:
    """What it learns is the same, bit for bit, on any number of threads: each table is written by one alone."""

    neural_network = None

    def __init__(self, settings: TuplesSettings, game: Game, coherence: bool = False, team: Team | None = None) -> None:
        self._team, self._coherence = team or Team(1), coherence
        self._area = math.prod(game.shape)
        self._names = [f"{n}-{digits}" for n, digits in enumerate(settings.cells)]
        self._lengths = np.array([len(digits) for digits in settings.cells])

        # A view is the board under one symmetry. For each tuple, this lists its cells in each view: [views, length].
        views = np.stack([np.arange(self._area), *(symmetry.cells for symmetry in game.symmetries)])
        tuples = [[int(digit, 16) for digit in digits] for digits in settings.cells]
        self._tuples = [views[:, cells].astype(np.int64, "C") for cells in tuples]
        padded = [np.pad(cells, [(0, 0), (0, MAX_CELLS - cells.shape[1])]) for cells in self._tuples]
        self._cells = np.stack(padded)

        # The tables lie end to end in one array.
        self._starts = np.cumsum([0, *(16 ** len(cells) for cells in tuples)])
        self._weights = np.zeros(self._starts[-1], np.float32)
        self._tables = np.split(self._weights, self._starts[1:-1])
        self._histories = [np.zeros((len(table) if coherence else 0, 2), np.float32) for table in self._tables]
        self._blank = True

    def values(self, state: State) -> Array:
        return self.board_values(state.board)[:, None]

    def board_values(self, boards: Array) -> Array:
        """boards [B, ...] -> V [B]."""
        return lookups.values(self._weights, self._starts, self._cells, self._lengths, self._flat(boards))

    def fit(self, boards: Array, targets: Array, rate: float) -> tuple[float, float]:
        """Move V(boards) toward `targets` [B]. Returns the mean squared error and the mean V.

        Each entry read moves by its share of the error, averaged over its repeats in the batch.
        """
        self._blank = False
        flat, team = self._flat(boards), self._team
        v = np.concatenate(team.map(lambda rows: self.board_values(flat[rows]), team.shares(len(flat), 512)))
        errors = (targets - v).astype(np.float32)
        entries_of_a_board = math.prod(self._cells.shape[:2])
        step = rate / entries_of_a_board

        def nudge(n: int) -> None:
            lookups.nudge(self._tables[n], self._histories[n], self._tuples[n], flat, errors, step)

        team.map(nudge, range(len(self._tables)))
        return float(np.mean(np.square(errors, dtype=float))), float(v.mean())

    def get_state(self) -> NestedDict:
        """Stored tables are in plain order: an entry's number is its cells' values as hex digits."""
        weights, training = {}, {}
        for name, length, table, history in zip(self._names, self._lengths, self._tables, self._histories, strict=True):
            # An index's bits each come from one cell, so the first cells' part and the last's can be added.
            low = 16 ** int(length // 2)
            of_first_cells = lookups.places(np.arange(0, len(table), low), length)
            of_last_cells = lookups.places(np.arange(low), length)
            places = np.add.outer(of_first_cells, of_last_cells, dtype=np.intp).ravel()
            weights[name] = pack_table(table.take(places, axis=0))
            if self._coherence:
                training[name] = pack_table(history.take(places, axis=0))
        return {"weights": weights, "training": training} if self._coherence else {"weights": weights}

    def set_state(self, state: NestedDict) -> None:
        if list(state["weights"]) != self._names:
            raise InputError("the stored tables have another shape: they are for other tuples of cells")
        for name, length, table, history in zip(self._names, self._lengths, self._tables, self._histories, strict=True):
            entries, weights = stored_entries(state["weights"][name], table.shape)
            if not self._blank:  # clearing new memory would make the system provide all of it
                table[:] = history[:] = 0
            table[lookups.places(entries, length)] = weights
            if self._coherence and "training" in state:
                entries, sums = stored_entries(state["training"][name], history.shape)
                history.ravel()[2 * lookups.places(entries // 2, length) + entries % 2] = sums
        self._blank = False

    def _flat(self, boards: Array) -> Array:
        return np.ascontiguousarray(boards, np.int8).reshape(len(boards), self._area)
