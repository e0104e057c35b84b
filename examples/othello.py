"""Othello, with a pass, symmetries, move names, and a seat that the board does not show.

    dqn-train --game examples/othello.py:Othello --preset strong      # or Othello6, on a 6x6 board

A cell is 0 for empty, 1 for the first seat's disc and 2 for the second's. For speed the rules work on bitboards:
one 64-bit number per game and side, in which the cell at (row, column) is bit 8 * row + column.
"""

import numpy as np

from dqn_games import Game, State, Symmetry

NOT_LEFT, NOT_RIGHT = np.uint64(0xFEFEFEFEFEFEFEFE), np.uint64(0x7F7F7F7F7F7F7F7F)


def shifted(bits: np.ndarray, down: int, right: int) -> np.ndarray:
    """Every disc moved one cell. Those that leave the board are gone."""
    places = 8 * down + right
    moved = bits << places if places > 0 else bits >> -places
    return moved if right == 0 else moved & (NOT_LEFT if right > 0 else NOT_RIGHT)


def runs(start: np.ndarray, theirs: np.ndarray):
    """For each direction: the unbroken runs of their discs that begin beside `start`, and the cells just beyond."""
    for down, right in [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]:
        run = shifted(start, down, right) & theirs
        for _ in range(5):
            run |= shifted(run, down, right) & theirs
        yield run, shifted(run, down, right)


class Othello(Game):
    players = 2
    cell_values = 3
    extra_values = (2,)  # the seat to move, which after a pass the discs cannot tell
    best_return = 1
    size = 8

    def __init__(self) -> None:
        cells = self.size**2
        self.shape, self.actions, self.pass_action = (self.size, self.size), cells + 1, cells
        self.move_labels = [f"{'abcdefgh'[n % self.size]}{n // self.size + 1}" for n in range(cells)] + ["pass"]
        grid = np.arange(cells).reshape(self.shape)
        images = [np.rot90(side, turns).ravel() for side in (grid, grid.T) for turns in range(4)]
        self.symmetries = [Symmetry(image, np.append(image, cells)) for image in images[1:]]
        self.bit_of = np.append(
            np.uint64(1) << (grid // self.size * 8 + grid % self.size).astype(np.uint64), np.uint64(0)
        )
        self.inside = self.bit_of.sum()

    def start(self, count: int, rng: np.random.Generator) -> State:
        boards, middle = np.zeros((count, *self.shape), np.int8), slice(self.size // 2 - 1, self.size // 2 + 1)
        boards[:, middle, middle] = [[2, 1], [1, 2]]
        return self.state_of(boards, np.zeros((count, 1), np.int8))

    def step(self, state: State, actions: np.ndarray, rng: np.random.Generator) -> State:
        mine, theirs = self.sides(state.board, state.extra)
        flipped = placed = self.bit_of[actions]  # none, for a pass
        for run, beyond in runs(placed, theirs):
            flipped = flipped | np.where(beyond & mine, run, 0)
        mover = (state.extra[:, :, None] + 1).astype(np.int8)
        return self.state_of(np.where(self.cells(flipped), mover, state.board), 1 - state.extra)

    def state_of(self, boards: np.ndarray, extra: np.ndarray) -> State:
        mine, theirs = self.sides(boards, extra)
        moves = self.moves(mine, theirs)
        done = moves == 0
        if done.any():
            done[done] = self.moves(theirs[done], mine[done]) == 0
        legal = np.column_stack([self.cells(moves).reshape(-1, self.size**2), (moves == 0) & ~done])
        lead = np.bitwise_count(mine).astype(int) - np.bitwise_count(theirs)
        first = done * np.sign(lead) * (1.0 - 2 * extra[:, 0])
        return State(boards, extra[:, 0], legal, np.stack([first, -first], axis=1), done, extra)

    def moves(self, mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return np.bitwise_or.reduce([beyond for _, beyond in runs(mine, theirs)]) & self.inside & ~(mine | theirs)

    def sides(self, boards: np.ndarray, extra: np.ndarray) -> list[np.ndarray]:
        """The mover's bitboards, and the other's."""
        padded = np.zeros((len(boards), 8, 8), np.int8)
        padded[:, : self.size, : self.size] = boards
        discs = [padded == disc[:, :, None] for disc in (1 + extra, 2 - extra)]
        return [np.packbits(side, bitorder="little").view("<u8") for side in discs]

    def cells(self, bits: np.ndarray) -> np.ndarray:
        """Bitboards [B] -> bool [B, size, size]."""
        cells = np.unpackbits(bits.astype("<u8").view(np.uint8), bitorder="little").view(bool)
        return cells.reshape(-1, 8, 8)[:, : self.size, : self.size]


class Othello6(Othello):
    size = 6
