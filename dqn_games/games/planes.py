"""A grid game's position as the planes that a convolutional network reads, always from the mover's side."""

import numpy as np

from dqn_games.games.board import grid_of
from dqn_games.games.game import Game, State, once_per_game
from dqn_games.games.symmetries import random_positions, second_seats_view
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError

_MOST_KINDS = 16  # of piece; a cell with more values also gets a plane for its size
_MOSTLY = 0.9  # of a plane's new pieces are placed by the seat that owns it


class Planes:
    """The planes are the pieces, the cells where a move is legal, the `extra`, the seat, and ones that show the edge.

    For the second seat the two seats' pieces change planes, and the board is turned to `second_seats_view`. So what
    the network learns in one seat serves in the other. Nothing is lost by a wrong guess here, since the seat is given.
    """

    def __init__(self, game: Game) -> None:
        grid = grid_of(game)
        if grid is None:
            raise InputError(f"the encoder grid needs a board of rows and columns, which {game.name} lacks")
        self._game, self.grid = game, grid
        before, actions, after = random_positions(game)
        layers = self._layers(after.board)
        self.is_whole = game.has_cells or bool(np.isin(layers, (0, 1)).all())  # its numbers fit in a byte
        self._sizes = np.maximum(np.abs(layers).max(axis=(0, 1)), 1).astype(np.float32)

        self._turned_cells, turned_actions = second_seats_view(game)
        self._exchanged = self._pair_planes(before, after)
        # For each seat and action, the network's output.
        self.output_of_action = np.stack([grid.output_of_action, grid.output_of_action[np.argsort(turned_actions)]])
        # For each action, the cell that it starts at.
        self._at_cells = np.array([action for action, spot in enumerate(grid.spots) if spot.cells], int)
        self._first_cells = np.array([spot.cells[0] for spot in grid.spots if spot.cells], int)
        self.moves_change_their_cells = self._moves_change_their_cells(before, actions, after)

    def encode(self, boards: Array, extra: Array, seats: Array, legal: Array) -> Array:
        """[B, ...], [B, K], [B], [B, actions] -> float32 [B, rows, columns, planes]."""
        count, grid, second = len(boards), self.grid, seats == 1
        pieces = self._pieces(boards)
        pieces[second] = pieces[second][:, :, self._exchanged]

        can_move = np.zeros((count, grid.area, 1), np.float32)
        games, moves = np.nonzero(legal[:, self._at_cells])
        can_move[games, self._first_cells[moves]] = 1

        shares = extra / (np.array(self._game.extra_values, int) - 1)
        numbers = np.column_stack([shares, seats, np.ones(count)]).astype(np.float32)
        everywhere = np.broadcast_to(numbers[:, None], (count, grid.area, numbers.shape[1]))

        planes = np.concatenate([pieces, can_move, everywhere], axis=2)
        planes[second] = planes[second][:, self._turned_cells]
        return planes.reshape(count, grid.rows, grid.columns, planes.shape[2])

    def _layers(self, boards: Array) -> Array:
        """[B, ...] -> [B, cells, layers]."""
        count, grid = len(boards), self.grid
        numbers = boards.reshape(count, np.prod(boards.shape[1:]))[:, : grid.layers * grid.area]
        return numbers.reshape(count, grid.layers, grid.area).transpose(0, 2, 1)

    def _pieces(self, boards: Array) -> Array:
        """float32 [B, cells, planes]: an observation's own planes, or else a plane for each kind of piece."""
        layers, values = self._layers(boards), self._game.cell_values
        if not self._game.has_cells:
            return np.asarray(np.divide(layers, self._sizes, dtype=np.float32, order="C"))
        kinds = layers == np.arange(1, min(values, _MOST_KINDS + 1))
        size = [layers / (values - 1)] if values > _MOST_KINDS + 1 else []
        return np.concatenate([kinds, *size], axis=2, dtype=np.float32)

    def _pair_planes(self, before: State, after: State) -> Array:
        """Return an order of the pieces' planes in which each seat's own stand where the other's stood.

        A seat owns a plane if it places nearly all the pieces there. Planes that fill alike are taken for a pair.
        """
        old, new = self._pieces(before.board), self._pieces(after.board)
        varies = (new.max(axis=1) > new.min(axis=1)).any(axis=0)  # unlike a plane that only says whose turn it is
        placed = (new > old).sum(axis=1) * varies
        by_first, by_all = placed[before.to_move == 0].sum(axis=0), placed.sum(axis=0)
        firsts = np.flatnonzero(by_first > _MOSTLY * by_all)
        seconds = np.flatnonzero(by_all - by_first > _MOSTLY * by_all)

        filled = new.mean(axis=0)  # [cells, planes]
        differences = filled[:, firsts, None] - filled[self._turned_cells][:, None, seconds]
        distances, order = np.abs(differences).sum(axis=0), np.arange(new.shape[2])
        for _ in range(min(distances.shape)):
            row, column = np.unravel_index(distances.argmin(), distances.shape)
            order[firsts[row]], order[seconds[column]] = seconds[column], firsts[row]
            distances[row, :] = distances[:, column] = np.inf
        return order

    def _moves_change_their_cells(self, before: State, actions: Array, after: State) -> bool:
        """A game may have as many actions as cells by accident. Then most moves leave "their" cell as it was."""
        games = np.flatnonzero(np.isin(actions, self._at_cells))
        cells = self._first_cells[np.searchsorted(self._at_cells, actions[games])]
        changed = self._layers(before.board)[games, cells] != self._layers(after.board)[games, cells]
        return bool(2 * changed.any(axis=1).sum() > len(actions))


@once_per_game
def planes_of(game: Game) -> Planes:
    return Planes(game)
