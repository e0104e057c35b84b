"""The compiled loops of 2048's rules work on flat boards [B, size * size], which hold exponents.

`side` is `tuple(range(size))`. A tuple's length is part of its type, so each loop is compiled, and unrolled,
for the board's size.
"""

import numpy as np

from dqn_games.support.arrays import Array, compiled

EXPONENTS = 17  # empty, then 2 to 65,536; two of the largest tile do not merge
TILES = np.array([0] + [2**k for k in range(1, EXPONENTS)])  # `TILES[boards]` gives the tiles that people read
TWOS = 0.9  # the share of new tiles that are a 2

# These two are exponents, for `downgraded`.
LATE = 14  # a board is late once it has 16,384 and 8,192 together, or any larger tile
SMALLEST_GAP = 6  # a tile that was halved to less than 64 would soon seem to merge with new tiles

Places = tuple[int, ...]


@compiled
def row_table(size: int) -> Array:
    """Return, for every row numbered in base 17, what a slide toward its first cell makes of it.

    From the lowest bit: a byte for each of four cells, a bit that says whether it changed, and the points gained.
    """
    table = np.zeros(EXPONENTS**size, np.int64)
    for row in range(len(table)):
        before, after, gain, filled, last = 0, 0, 0, 0, 0
        for i in range(size):
            tile = row // EXPONENTS ** (size - 1 - i) % EXPONENTS
            before |= tile << 8 * i
            if tile and tile == last and tile < EXPONENTS - 1:  # it merges, so the last exponent grows by 1
                after += 1 << (8 * (filled - 1))
                gain += 2 ** (tile + 1)
                last = 0
            elif tile:
                after |= tile << (8 * filled)
                filled += 1
                last = tile
        changed = int(after != before)
        table[row] = after | (changed << 32) | (gain << 33)
    return table


@compiled
def _walk(action: int, size: int) -> tuple[int, int, int]:
    """Return the first cell at the wall moved toward, the step to the next line, and the step away from the wall."""
    if action % 2:
        return (size - 1, size, -1) if action == 1 else (0, size, 1)
    return (0, 1, size) if action == 0 else (size * size - size, 1, -size)


@compiled
def slide(cells: Array, actions: Array | None, rows: Array, side: Places) -> tuple[Array, Array, Array]:
    """Slide each board by its action [B], or all four ways: boards [B, K, cells], gains and changes [B, K]."""
    size, ways = len(side), 4 if actions is None else 1
    after = np.empty((len(cells), ways, size * size), np.int8)
    gained, moved = np.empty((len(cells), ways), np.float32), np.empty((len(cells), ways), np.bool_)
    for b in range(len(cells)):
        for k in range(ways):
            first, across, away = _walk(k if actions is None else actions[b], size)
            gain, changed = 0, 0
            for line in range(size):
                row = 0
                for i in range(size):
                    row = row * EXPONENTS + cells[b, np.uint64(first + line * across + i * away)]
                slid = rows[np.uint64(row)]
                gain, changed = gain + (slid >> 33), changed | slid
                for i in range(size):
                    after[b, k, np.uint64(first + line * across + i * away)] = (slid >> 8 * i) & 255
            gained[b, k], moved[b, k] = gain, changed >> 32 & 1
    return after, gained, moved


@compiled
def legal_moves(cells: Array, side: Places) -> tuple[Array, Array]:
    """Return which moves change each board [B, 4], and whether none does [B]."""
    size = len(side)
    legal, dead = np.empty((len(cells), 4), np.bool_), np.empty(len(cells), np.bool_)
    for b in range(len(cells)):
        up = right = down = left = False
        for i in range(size):
            for j in range(size - 1):
                above, below = cells[b, j * size + i], cells[b, j * size + size + i]
                west, east = cells[b, i * size + j], cells[b, i * size + j + 1]
                up, down = up | _can_move(below, above), down | _can_move(above, below)
                left, right = left | _can_move(east, west), right | _can_move(west, east)
        legal[b, 0], legal[b, 1], legal[b, 2], legal[b, 3] = up, right, down, left
        dead[b] = not up | right | down | left
    return legal, dead


@compiled
def _can_move(tile: int, onto: int) -> bool:
    return (tile != 0) & ((onto == 0) | ((onto == tile) & (tile < EXPONENTS - 1)))


@compiled
def spawn(cells: Array, where: Array, draws: Array, side: Places) -> None:
    """Put a new tile on the boards that `where` marks. Uniform draws [B, 2] pick the cell and the tile."""
    empty = np.empty(len(side) ** 2, np.uint64)
    for b in range(len(cells)):
        if where[b]:
            count = 0
            for cell in range(len(side) * len(side)):
                empty[np.uint64(count)] = cell
                count += cells[b, cell] == 0
            cells[b, empty[int(draws[b, 0] * count)]] = 1 + (draws[b, 1] >= TWOS)


@compiled
def spawn_counts(cells: Array, side: Places) -> Array:
    counts = np.zeros(len(cells), np.int64)
    for b in range(len(cells)):
        for cell in range(len(side) * len(side)):
            counts[b] += 2 * (cells[b, cell] == 0)
    return counts


@compiled
def spawns(cells: Array, counts: Array, boards: Array) -> Array:
    """Add every possible new tile to `boards` [K, cells], which are `counts` copies of each. Returns the chances."""
    chances, k = np.empty(len(boards)), 0
    for b in range(len(cells)):
        for cell in range(cells.shape[1]):
            if cells[b, cell] == 0:
                boards[k, cell], chances[k] = 1, TWOS * 2 / counts[b]
                boards[k + 1, cell], chances[k + 1] = 2, (1 - TWOS) * 2 / counts[b]
                k += 2
    return chances


@compiled
def downgraded(boards: Array) -> Array:
    """While a board [B, size, size] is late, halve all its tiles above the largest tile that it lacks.

        16384 8192 4096 1024   is searched as   8192 4096 2048 1024

    An agent has seen few boards like the first and many like the second, and the same moves are good on both.
    This is tile downgrading (Guei et al., 2022).
    """
    result = boards.copy()
    for board in result:
        while _is_late(board):
            gap = board.max() - 1
            while gap >= SMALLEST_GAP and np.any(board == gap):
                gap -= 1
            if gap < SMALLEST_GAP:
                break
            board -= board > gap
    return result


@compiled
def _is_late(board: Array) -> bool:
    largest = board.max()
    return bool(largest > LATE or (largest == LATE and np.any(board == LATE - 1)))
