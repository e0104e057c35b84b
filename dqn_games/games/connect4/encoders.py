"""Turns Connect Four boards [B, rows, columns] into a network's input. pygame loads only for pixels."""

import numpy as np

from dqn_games.games.game import BoardEncoding
from dqn_games.support.arrays import Array, compiled


def pixels(shape: tuple[int, ...], in_full: bool = False) -> BoardEncoding:
    from dqn_games.games.connect4 import frame
    from dqn_games.games.pixels import Atlas

    atlas = Atlas(frame.draw, frame.board_area(shape), shape, values=3)
    return atlas.drawn_in_full if in_full else atlas


def pixels_mover(shape: tuple[int, ...]) -> BoardEncoding:
    """The mover's discs get the first player's colour, since a frame barely shows whose turn it is."""
    encode = pixels(shape)
    return lambda boards: encode(_as_first_player(boards))


def _as_first_player(boards: Array) -> Array:
    second = np.count_nonzero(boards, axis=(1, 2))[:, None, None] % 2
    return np.where(second & (boards > 0), 3 - boards, boards)


def disc_planes(boards: Array) -> Array:
    """Return float32 [B, rows, columns, 2]: the mover's discs, then the opponent's."""
    mover = 1 + np.count_nonzero(boards, axis=(1, 2))[:, None, None] % 2
    return np.stack([boards == mover, boards == 3 - mover], axis=-1).astype(np.float32)


@compiled
def threat_planes(boards: Array, lines: Array) -> Array:
    """Return float32 [B, rows, columns, 11], from the mover's side.

    Planes 0 and 1 are the mover's and the opponent's discs; 2 marks the cells that can be played now.
    3 to 6 mark empty cells that would complete a line, and 7 to 10 count a half for each line that a cell
    would leave one short. Each group of four is (mover, opponent) x (the parity of row + owner's seat):
    when the columns fill up, the parity decides who gets a cell.
    """
    count, rows, columns = boards.shape
    connect = lines.shape[1]
    planes = np.zeros((count, rows * columns, 11), np.float32)
    signs = np.zeros(rows * columns, np.int8)
    for b in range(count):
        cells = boards[b].ravel()
        mover = np.count_nonzero(cells) % 2
        for i in range(len(cells)):
            signs[i] = 0 if cells[i] == 0 else 1 if cells[i] == mover + 1 else -1
            if signs[i] != 0:
                planes[b, i, int(signs[i] < 0)] = 1
            elif i + columns >= len(cells) or cells[i + columns] != 0:
                planes[b, i, 2] = 1
        for n in range(len(lines)):
            total = signs[lines[n, 0]] + signs[lines[n, 1]] + signs[lines[n, 2]]
            for k in range(3, connect):
                total += signs[lines[n, k]]
            if abs(total) < connect - 2:
                continue
            other = int(total < 0)
            for k in range(connect):
                i = lines[n, k]
                if signs[i] == 0:  # with an empty cell, so high a total means discs of one side only
                    plane = 2 * other + (i // columns + mover + other) % 2
                    if abs(total) == connect - 1:
                        planes[b, i, 3 + plane] = 1
                    else:
                        planes[b, i, 7 + plane] += 0.5
    return planes.reshape(count, rows, columns, 11)


def table_index(boards: Array) -> Array:
    """Return a unique number for each board. A column is read in bijective base 2, whose digits are 1 and 2."""
    _, rows, columns = boards.shape
    bits = 2 ** np.arange(rows)[::-1, None]
    codes = (boards * bits).sum(axis=1)
    return np.asarray(codes @ 2 ** ((rows + 1) * np.arange(columns)))
