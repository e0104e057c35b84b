"""An n-tuple network: a position's value is a sum of table entries, one for each tuple of cells in each symmetry.

This is a linear function of tuple features, not a deep network. Its loops are in `lookups`.
"""

import math
import re
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from dqn_games.games.game import Game, State
from dqn_games.networks import lookups
from dqn_games.networks.contract import NetworkKind, QFunction
from dqn_games.networks.table import pack_table, stored_entries, unpack_table
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError
from dqn_games.support.threads import Team

MAX_CELLS = 7  # an index is 32 bits wide
_HASHED_BITS = 22


class TuplesSettings(NetworkKind):
    kind: Literal["tuples"]
    mirror: ClassVar[bool] = False
    cells: Annotated[list[str], Field(min_length=1, max_length=32)]

    @model_validator(mode="after")
    def _are_hex(self) -> Self:
        for cells in self.cells:
            if not re.fullmatch("[0-9a-f]+", cells) or len(set(cells)) < len(cells):
                raise ValueError(f"a tuple is distinct cells in hex, such as '0145', not '{cells[:20]}'")
        return self

    def check(self, game: Game) -> None:
        if max(int(cell, 16) for cells in self.cells for cell in cells) >= math.prod(game.shape):
            raise InputError(f"network.cells names a cell outside the {game.board_title} board")
        if max(map(len, self.cells)) > MAX_CELLS:
            raise InputError(f"network.cells: a tuple has at most {MAX_CELLS} cells")

    def memory(self, game: Game, outputs: int, batch_size: int) -> dict[str, int]:
        """A weight and two sums an entry. Saving copies those in use, and puts a table at a time in order."""
        sizes = [16 ** len(cells) for cells in self.cells]
        return {"network.cells": 16 * sum(sizes) + 24 * max(sizes)}

    def for_play(self, game: Game, outputs: int) -> QFunction:
        return TupleNetwork(self, game)


class TupleNetwork:
    """What it learns is the same, bit for bit, on any number of threads: each table is written by one alone."""

    neural_network = None

    def __init__(self, settings: TuplesSettings, game: Game, coherence: bool = False, team: Team | None = None) -> None:
        self._team, self._area = team or Team(1), math.prod(game.shape)
        self._names = [f"{n}-{cells}" for n, cells in enumerate(settings.cells)]
        self._lengths = np.array([len(cells) for cells in settings.cells])
        views = np.stack([np.arange(self._area), *(symmetry.cells for symmetry in game.symmetries)])
        self._tuples = [views[:, [int(cell, 16) for cell in cells]].astype(np.int64, "C") for cells in settings.cells]
        self._cells = np.stack([np.pad(cells, [(0, 0), (0, MAX_CELLS - cells.shape[1])]) for cells in self._tuples])
        self._starts = np.cumsum([0, *(16 ** len(cells) for cells in settings.cells)])
        self._weights = np.zeros(self._starts[-1], np.float32)
        self._tables = np.split(self._weights, self._starts[1:-1])
        self._histories = [np.zeros((len(table) * coherence, 2), np.float32) for table in self._tables]
        self._coherence, self._blank = coherence, True

    def values(self, state: State) -> Array:
        return self.board_values(state.board)[:, None]

    def board_values(self, boards: Array) -> Array:
        """boards [B, ...] -> V [B]."""
        return lookups.values(self._weights, self._starts, self._cells, self._lengths, self._flat(boards))

    def fit(self, boards: Array, targets: Array, rate: float) -> tuple[float, float]:
        """Move V(boards) toward `targets` [B]. Returns the mean squared error and the mean V.

        Each entry read moves by its share of the error, averaged over its repeats in the batch.
        """
        flat, team, self._blank = self._flat(boards), self._team, False
        v = np.concatenate(team.map(lambda rows: self.board_values(flat[rows]), team.shares(len(flat), 512)))
        errors, step = (targets - v).astype(np.float32), rate / math.prod(self._cells.shape[:2])

        def nudge(n: int) -> None:
            lookups.nudge(self._tables[n], self._histories[n], self._tuples[n], flat, errors, step)

        team.map(nudge, range(len(self._tables)))
        return float(np.mean(np.square(errors, dtype=float))), float(v.mean())

    def get_state(self) -> NestedDict:
        """Stored tables are in plain order: an entry's number is its cells' values as hex digits."""
        state: NestedDict = {"weights": {}, "training": {}} if self._coherence else {"weights": {}}
        for name, length, *arrays in zip(self._names, self._lengths, self._tables, self._histories, strict=True):
            # An index's bits each come from one cell, so the first cells' part and the last's can be added.
            low = 16 ** int(length // 2)
            parts = (lookups.places(entries, length) for entries in (np.arange(0, len(arrays[0]), low), np.arange(low)))
            places = np.add.outer(*parts, dtype=np.intp).ravel()
            for tables, array in zip(state.values(), arrays, strict=False):
                tables[name] = pack_table(array.take(places, axis=0))
        return state

    def set_state(self, state: NestedDict) -> None:
        if list(state["weights"]) != self._names:
            raise InputError("the stored tables have another shape: they are for other tuples of cells")
        for name, length, table, history in zip(self._names, self._lengths, self._tables, self._histories, strict=True):
            entries, weights = stored_entries(state["weights"][name], table.shape)
            if not self._blank:  # clearing new memory would make the system provide all of it
                table[:] = history[:] = 0
            table[lookups.places(entries, length)] = weights
            if self._coherence and "training" in state:
                entries, sums = _history(state["training"][name], len(table), entries)
                history.ravel()[2 * lookups.places(entries // 2, length) + entries % 2] = sums
        self._blank = False

    def _flat(self, boards: Array) -> Array:
        return np.ascontiguousarray(boards, np.int8).reshape(len(boards), self._area)


def _history(packed: NestedDict, size: int, used: Array) -> tuple[Array, Array]:
    """The flat positions and values of a stored history [size, 2], given the table's entries that are in use.

    In some checkpoints the entries of a large table share 2²² rows, by Fibonacci hashing. Each takes a copy of its row.
    """
    if not size > packed["shape"][0] == 2**_HASHED_BITS:
        return stored_entries(packed, (size, 2))
    rows = used.astype(np.uint32) * np.uint32(0x9E3779B1) >> 32 - _HASHED_BITS
    return (2 * used[:, None] + [0, 1]).ravel(), unpack_table(packed, (2**_HASHED_BITS, 2))[rows].ravel()
