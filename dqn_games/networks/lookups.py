"""The compiled loops that read and train the tables of a tuple network.

Their time goes to cache and TLB misses, so every index is known, and prefetched, well before it is read.
An index interleaves the bits of its cells (Morton order), which puts boards that differ only in small tiles
in one page of memory and halves the time of a lookup.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dqn_games.support.arrays import Array, compiled

_LARGEST = 15  # a cell has four bits, so a tile above 32,768 is read as 32,768
_BLOCK = 512  # boards whose indices are made at once, and stay in the first-level cache
_AHEAD = 192  # lookups between a prefetch and its read


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch `array.flat[index]`. numba has no function for this instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        whole = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [address.type, whole, whole, whole])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, whole(0), whole(2), whole(1)])  # to read, into the second-level cache, as data

    return types.void(array, types.int64), generate


@compiled
def _spread(tile: Any, length: int) -> Any:
    """A cell's four bits, `length` apart."""
    return tile & 1 | (tile & 2) << length - 1 | (tile & 4) << 2 * length - 2 | (tile & 8) << 3 * length - 3


@compiled
def places(entries: Array, length: int) -> Array:
    """Where a table keeps the entries [K] whose numbers are their cells' values as hex digits."""
    result = np.zeros(len(entries), np.uint32)
    for digit in range(length):
        for k in range(len(entries)):
            result[k] |= _spread(entries[k] >> 4 * digit & 15, length) << digit
    return result


@compiled
def _by_cell(boards: Array, length: int, out: Array) -> None:
    """boards [B, cells] -> out [cells, B], spread for tuples of `length` cells."""
    spreads = np.empty(256, np.uint32)
    for tile in range(256):
        spreads[tile] = _spread(min(tile, _LARGEST), length)
    for cell in range(boards.shape[1]):
        row = out[cell]
        for b in range(len(boards)):
            row[b] = spreads[np.uint8(boards[b, cell])]


@compiled
def _index(by_cell: Array, cells: Array, count: int, out: Array) -> None:
    """out [views * count]: the tuple's index in each view of each board. Boards are innermost, to vectorise."""
    for view in range(len(cells)):
        row, length = out[view * count : (view + 1) * count], cells.shape[1]
        row[:] = 0
        for n in range(0, length - 2, 3):
            x, y, z = by_cell[cells[view, n]], by_cell[cells[view, n + 1]], by_cell[cells[view, n + 2]]
            for b in range(count):
                row[b] = row[b] << 3 | x[b] << 2 | y[b] << 1 | z[b]
        for n in range(length - length % 3, length):
            x = by_cell[cells[view, n]]
            for b in range(count):
                row[b] = row[b] << 1 | x[b]


@compiled
def values(weights: Array, starts: Array, cells: Array, lengths: Array, boards: Array) -> Array:
    """V [B] of boards [B, cells]. Table n begins at `weights[starts[n]]` and reads `cells[n, view, :lengths[n]]`.

    The sum is in float64, so that the order of the views cannot show in the result.
    """
    views, block = cells.shape[1], min(_BLOCK, len(boards))
    v = np.zeros(len(boards))
    by_cell, index = np.empty((boards.shape[1], block), np.uint32), np.zeros(views * block + _AHEAD, np.uint32)
    for first in range(0, len(boards), _BLOCK):
        sums = v[first : first + _BLOCK]
        count = len(sums)
        for n in range(len(cells)):
            if n == 0 or lengths[n] != lengths[n - 1]:
                _by_cell(boards[first : first + count], lengths[n], by_cell)
            _index(by_cell, cells[n, :, : lengths[n]], count, index)
            table = weights[starts[n] :]
            for view in range(views):
                now, soon = index[view * count :], index[view * count + _AHEAD :]
                for b in range(count):
                    _prefetch(table, soon[b])
                    sums[b] += table[now[b]]
    return v.astype(np.float32)


@compiled
def nudge(table: Array, history: Array, cells: Array, boards: Array, errors: Array, rate: float) -> None:
    """Move each entry that boards [B, cells] read by `rate` times the mean of their errors [B].

    With a `history` [entries, 2] of Σ error and Σ |error|, the step is also scaled by the first's size over the
    second. That is temporal coherence: it falls from 1 as an entry's errors cancel.
    """
    count = len(boards)
    by_cell, index = np.empty((boards.shape[1], count), np.uint32), np.empty(len(cells) * count, np.uint32)
    _by_cell(boards, cells.shape[1], by_cell)
    _index(by_cell, cells, count, index)
    entries, sums, distinct = _grouped(index, errors)
    for n in range(distinct):
        soon, entry = entries[n + _AHEAD // 4], entries[n]
        _prefetch(table, soon)
        share = np.float32(1) / sums[n, 2]
        error, coherence = sums[n, 0] * share, np.float32(1)
        if len(history):
            _prefetch(history, 2 * soon)
            signed, absolute = history[entry, 0], history[entry, 1]
            coherence = abs(signed) / absolute if absolute > 0 else coherence
            history[entry, 0], history[entry, 1] = signed + error, absolute + sums[n, 1] * share
        table[entry] += np.float32(rate) * coherence * error


@compiled
def _grouped(index: Array, errors: Array) -> tuple[Array, Array, int]:
    """The distinct entries of index [views * B]; each one's Σ error, Σ |error| and count; and how many there are."""
    bits = 1 + int(np.ceil(np.log2(len(index))))  # at most half full; a larger table falls out of the cache
    places = np.zeros(1 << bits, np.uint32)  # an open-addressed hash table of 1 + an entry's place in the result
    entries, sums = np.zeros(1 + len(index) + _AHEAD, np.uint32), np.zeros((1 + len(index), 3), np.float32)
    distinct = np.uint32(0)
    for first in range(0, len(index), len(errors)):
        row = index[first:]
        for b in range(len(errors)):
            entry = entries[0] = row[b]  # so that an empty slot ends the probe too, with no branch to mispredict
            slot = np.uint32(np.uint32(entry * 0x9E3779B1) >> 32 - bits)
            while entries[places[slot]] != entry:
                slot = np.uint32(slot + 1 & len(places) - 1)
            new = np.uint32(places[slot] == 0)
            distinct = np.uint32(distinct + new)
            place = places[slot] = np.uint32(places[slot] + new * distinct)
            entries[place] = entry
            sums[place, 0] += errors[b]
            sums[place, 1] += abs(errors[b])
            sums[place, 2] += np.float32(1)
    return entries[1:], sums[1:], int(distinct)
