"""An encoder shows a state to a network in two stages: `observe` gives what a replay stores, and `encode` the input."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from dqn_games.games.board import grid_of
from dqn_games.games.game import BoardEncoding, Game, State, Symmetry, once_per_game
from dqn_games.games.statistics import first_position, random_positions
from dqn_games.games.symmetries import second_seats_view
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError, unknown

MOST_KINDS = 20  # a cell with more values than this is taken for a count, not a kind of piece
_MOST_PLANES = 16  # for kinds of piece; a cell with more values also gets a plane for its size
_MOSTLY = 0.9  # of a plane's new pieces are placed by the seat that owns it


class Encoder:
    """What is seen is the board itself or, where a state holds more, a row of its cells and then its `extra`."""

    def __init__(self, game: Game, encoder: BoardEncoding) -> None:
        self.game, self._encoder, self._cells = game, encoder, math.prod(game.shape)
        self.sees_frames = game.has_frames  # then `observe` gives uint8 [B, F, side, side]

    def observe(self, state: State) -> Array:
        return self._row(state) if self.game.extra_values else state.board

    def encode(self, seen: Array) -> Array:
        if not self.game.extra_values:
            return self._encoder(seen)
        return self._encoder(seen[:, : self._cells].reshape(-1, *self.game.shape), seen[:, self._cells :])

    def turned(self, seen: Array, symmetry: Symmetry) -> Array:
        """Return what would be seen of the position's image."""
        rows = seen.reshape(len(seen), math.prod(seen.shape[1:]))
        return np.hstack([rows[:, symmetry.cells], rows[:, self._cells :]]).reshape(seen.shape)

    def example(self) -> Array:
        """Return what is seen of one new game: [1, ...]."""
        return self.observe(first_position(self.game)).copy()

    def _row(self, state: State, *more: Array) -> Array:
        extra = [state.extra] if self.game.extra_values else []
        parts = [state.board.reshape(len(state), self._cells), *extra, *more]
        fits_a_byte = not extra and self.game.cell_values <= 128
        return np.hstack(parts, dtype=np.int8 if fits_a_byte else np.int16, casting="unsafe")


class MoverEncoder(Encoder):
    """The encoder `mover` gives the cells, the `extra`, the seat and the legal moves of any game, as one vector.

    Cells of three values are taken for two seats' pieces, and given as the mover's and the other's. Nothing is lost
    where they are something else, since the seat is given too.
    """

    def __init__(self, game: Game) -> None:
        super().__init__(game, np.asarray)

    def observe(self, state: State) -> Array:
        return self._row(state, state.to_move[:, None], state.legal)

    def encode(self, seen: Array) -> Array:
        game = self.game
        cells, extra, seats, legal = self._parts(seen)
        if game.cell_values == 3:
            planes = [cells == 1 + seats, cells == 2 - seats]
        elif game.cell_values > MOST_KINDS:
            planes = [count_features(cell, game.cell_values) for cell in cells.T]
        else:
            planes = [*(cells == value for value in range(1, game.cell_values)), cells / (game.cell_values - 1)]
        counts = map(count_features, extra.T, game.extra_values)
        return np.hstack([*planes, *counts, seats, legal], dtype=np.float32)

    def turned(self, seen: Array, symmetry: Symmetry) -> Array:
        image = super().turned(seen, symmetry)
        image[:, -self.game.actions :] = seen[:, -self.game.actions :][:, symmetry.actions]
        return image

    def _parts(self, seen: Array) -> list[Array]:
        """Split what `observe` gave into the cells, the `extra`, the seats [B, 1] and the legal moves."""
        ends = np.cumsum([self._cells, len(self.game.extra_values), 1])
        return np.split(seen, ends, axis=1)


class GridEncoder(MoverEncoder):
    """The encoder `grid` gives a convolutional network the `Planes` of a position, from the mover's side."""

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._planes = planes_of(game)

    def observe(self, state: State) -> Array:
        if self._planes.is_whole:
            return super().observe(state)
        return np.hstack([state.board, state.to_move[:, None], state.legal], dtype=np.float16, casting="unsafe")

    def encode(self, seen: Array) -> Array:
        cells, extra, seats, legal = self._parts(seen)
        return self._planes.encode(cells, extra, seats[:, 0], legal)


class DrawnEncoder(Encoder):
    """The encoder `pixels` draws each position and reduces it as in the recipe, unless the game has its own."""

    def __init__(self, game: Game) -> None:
        from dqn_games.games.pixels import Drawer
        from dqn_games.games.vision import as_planes

        super().__init__(game, as_planes)
        self._drawer, self.sees_frames = Drawer(game), True

    def observe(self, state: State) -> Array:
        return self._drawer.frames(state)

    def encode(self, seen: Array) -> Array:
        return self._encoder(seen)

    def turned(self, seen: Array, symmetry: Symmetry) -> Array:
        raise InputError("a drawn board cannot be mirrored or rotated; set learner.augment = false")


def encoders_of(game: Game) -> Mapping[str, Callable[[], Encoder]]:
    """Return, by name, a function that makes each encoder that suits a game."""

    def own(make: Callable[[], BoardEncoding]) -> Encoder:
        return Encoder(game, make())

    makers: dict[str, Callable[[], Encoder]] = {}
    if game.has_cells:
        makers["cells"] = partial(Encoder, game, partial(_one_hot, game))
        makers["mover"] = partial(MoverEncoder, game)
    if game.rewinds:
        makers["pixels"] = partial(DrawnEncoder, game)
    if grid_of(game):
        makers["grid"] = partial(GridEncoder, game)
    for name, make in game.encoders().items():
        makers[name] = partial(own, make)
    return makers


def encoder_of(game: Game, encoder: str) -> Encoder:
    if encoder not in (known := encoders_of(game)):
        raise unknown("network.encoder", encoder, known)
    return known[encoder]()


def _one_hot(game: Game, boards: Array, extra: Array | None = None) -> Array:
    """The encoder `cells` gives float32 [B, *shape, cell_values]. With `extra`, it gives all of it as one vector."""
    cells = np.eye(game.cell_values, dtype=np.float32)[boards]
    if extra is None:
        return np.asarray(cells)
    return np.hstack([cells.reshape(len(cells), math.prod(cells.shape[1:])), *_counters(extra, game)], dtype=np.float32)


def _counters(extra: Array, game: Game) -> list[Array]:
    """Return each number as a row of "at least 1", "at least 2" and so on, so that near values look alike."""
    return [extra[:, n, None] >= np.arange(1, values) for n, values in enumerate(game.extra_values)]


def count_features(numbers: Array, values: int) -> Array:
    """Return [B, features]. A flag stays as it is. A count gives its size, which generalises, and a faint counter."""
    at_least = numbers[:, None] >= np.arange(1, values)
    return at_least if values <= 2 else np.column_stack([0.3 * at_least, 4 * numbers / (values - 1) - 2])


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

        self.turned_cells, turned_actions = second_seats_view(game)
        self.exchanged = self._pair_planes(before, after)
        # For each seat and action, the network's output.
        self.output_of_action = np.stack([grid.output_of_action, grid.output_of_action[np.argsort(turned_actions)]])
        # For each action, the cell that it starts at.
        self.at_cells = np.array([action for action, spot in enumerate(grid.spots) if spot.cells], int)
        self.first_cells = np.array([spot.cells[0] for spot in grid.spots if spot.cells], int)
        self.moves_change_their_cells = self._moves_change_their_cells(before, actions, after)

    def encode(self, boards: Array, extra: Array, seats: Array, legal: Array) -> Array:
        """Turn [B, ...], [B, K], [B] and [B, actions] into float32 [B, rows, columns, planes]."""
        count, grid, second = len(boards), self.grid, seats == 1
        pieces = self.pieces(boards)
        pieces[second] = pieces[second][:, :, self.exchanged]

        can_move = np.zeros((count, grid.area, 1), np.float32)
        games, moves = np.nonzero(legal[:, self.at_cells])
        can_move[games, self.first_cells[moves]] = 1

        shares = extra / (np.array(self._game.extra_values, int) - 1)
        numbers = np.column_stack([shares, seats, np.ones(count)]).astype(np.float32)
        everywhere = np.broadcast_to(numbers[:, None], (count, grid.area, numbers.shape[1]))

        planes = np.concatenate([pieces, can_move, everywhere], axis=2)
        planes[second] = planes[second][:, self.turned_cells]
        return planes.reshape(count, grid.rows, grid.columns, planes.shape[2])

    def _layers(self, boards: Array) -> Array:
        """Turn boards [B, ...] into [B, cells, layers]."""
        count, grid = len(boards), self.grid
        numbers = boards.reshape(count, np.prod(boards.shape[1:]))[:, : grid.layers * grid.area]
        return numbers.reshape(count, grid.layers, grid.area).transpose(0, 2, 1)

    def pieces(self, boards: Array) -> Array:
        """Return float32 [B, cells, planes]: an observation's own planes, or else a plane for each kind of piece."""
        layers, values = self._layers(boards), self._game.cell_values
        if not self._game.has_cells:
            return np.asarray(np.divide(layers, self._sizes, dtype=np.float32, order="C"))
        kinds = layers == np.arange(1, min(values, _MOST_PLANES + 1))
        size = [layers / (values - 1)] if values > _MOST_PLANES + 1 else []
        return np.concatenate([kinds, *size], axis=2, dtype=np.float32)

    def _pair_planes(self, before: State, after: State) -> Array:
        """Return an order of the pieces' planes in which each seat's own stand where the other's stood.

        A seat owns a plane if it places nearly all the pieces there. Planes that fill alike are taken for a pair.
        """
        old, new = self.pieces(before.board), self.pieces(after.board)
        varies = (new.max(axis=1) > new.min(axis=1)).any(axis=0)  # unlike a plane that only says whose turn it is
        placed = (new > old).sum(axis=1) * varies
        by_first, by_all = placed[before.to_move == 0].sum(axis=0), placed.sum(axis=0)
        firsts = np.flatnonzero(by_first > _MOSTLY * by_all)
        seconds = np.flatnonzero(by_all - by_first > _MOSTLY * by_all)

        filled = new.mean(axis=0)  # [cells, planes]
        differences = filled[:, firsts, None] - filled[self.turned_cells][:, None, seconds]
        distances, order = np.abs(differences).sum(axis=0), np.arange(new.shape[2])
        for _ in range(min(distances.shape)):
            row, column = np.unravel_index(distances.argmin(), distances.shape)
            order[firsts[row]], order[seconds[column]] = seconds[column], firsts[row]
            distances[row, :] = distances[:, column] = np.inf
        return order

    def _moves_change_their_cells(self, before: State, actions: Array, after: State) -> bool:
        """A game may have as many actions as cells by accident. Then most moves leave "their" cell as it was."""
        games = np.flatnonzero(np.isin(actions, self.at_cells))
        cells = self.first_cells[np.searchsorted(self.at_cells, actions[games])]
        changed = self._layers(before.board)[games, cells] != self._layers(after.board)[games, cells]
        return bool(2 * changed.any(axis=1).sum() > len(actions))


@once_per_game
def planes_of(game: Game) -> Planes:
    return Planes(game)
