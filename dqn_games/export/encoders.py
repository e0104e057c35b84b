"""The encoders as steps of a network spec, so that an export can start from raw boards or observations.

Training uses the quick encoders of each game; tests hold the two forms equal.
"""

import math
from collections.abc import Callable, Collection, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from dqn_games.games.board import grid_of
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.encoders import MOST_KINDS, count_features, planes_of
from dqn_games.games.game import Game, State, Symmetry
from dqn_games.games.twenty48.encoders import log_tiles, neighbours
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.games.twenty48.slides import EXPONENTS, TILES
from dqn_games.networks.spec import NetworkSpec, Node
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError

DescribedEncoder = Callable[[NetworkSpec, Node], Node]
"""Adds the steps from cells [rows * columns] to a network's input."""


class Input(NamedTuple):
    """This is one of the arrays that an exported model takes."""

    shape: tuple[int, ...]  # without the batch
    dtype: str
    of_state: Callable[[State], Any]


class DescribedGame:
    """Each method adds some steps to `net`, and returns their result."""

    connect_x: Mapping[str, int] | None = None  # Kaggle's `rows`, `columns` and `inarow`, if those give the rules

    def __init__(self, game: Game) -> None:
        self.game, self.size = game, math.prod(game.shape)
        self.inputs = {"boards": Input(game.shape, "int32", game.unparse)}

    def new_spec(self) -> NetworkSpec:
        """Return a spec with no steps yet. If there are several `inputs`, it takes them joined into one row."""
        shapes = [one.shape for one in self.inputs.values()]
        return NetworkSpec(shapes[0] if len(shapes) == 1 else (sum(map(math.prod, shapes)),))

    def cells(self, net: NetworkSpec, boards: Node) -> Node:
        """Turn the spec's input into one row: the cells of the state's board, and then any other inputs."""
        return flat(net, boards)

    def image(self, net: NetworkSpec, cells: Node, symmetry: Symmetry) -> Node:
        """Return that row for the position's image."""
        return net.take(cells, symmetry.cells)

    def extra(self, net: NetworkSpec, cells: Node) -> list[Node]:
        """Return each number of the state's `extra`: [1]."""
        return []

    def seat(self, net: NetworkSpec, cells: Node) -> Node:
        """Return the seat that is to move: [1]."""
        raise NotImplementedError

    def legal(self, net: NetworkSpec, cells: Node) -> Node:
        """Return 1 for each legal move and 0 for each other: [actions]."""
        raise NotImplementedError

    def encoders(self) -> Mapping[str, DescribedEncoder]:
        """Return the encoders, by the names that `network.encoder` takes."""
        on_a_grid = {"grid": self._grid} if grid_of(self.game) else {}
        return {"cells": self._one_hot, "mover": self._mover, **on_a_grid}

    def by_cell(self, net: NetworkSpec, cells: Node, table: Any) -> Node:
        """Look each cell up in a table [cell_values, planes], which gives [rows, columns, planes]."""
        return net.lookup(net.reshape(self._board(net, cells), *self.game.shape), table)

    def pixels(self, net: NetworkSpec, cells: Node) -> Node:
        """Each of the [60, 60, 1] pixels depends on one cell, so it is looked up in the image of a board of those."""
        atlas: Any = self.game.encoders()["pixels"]()
        owners = atlas.owners()
        image_starts = net.scale(net.take(cells, owners.ravel()), owners.size)
        places = net.add(image_starts, net.constant(np.arange(owners.size)))
        return net.reshape(net.lookup(places, atlas.images.ravel()), *owners.shape, 1)

    def _board(self, net: NetworkSpec, cells: Node) -> Node:
        return cells if cells.shape == (self.size,) else net.take(cells, np.arange(self.size))

    def _extra_in(self, net: NetworkSpec, cells: Node, table_for: Callable[[Array], Array]) -> list[Node]:
        """Look each number of `extra` up in a table, which `table_for` makes from all the values that it can take."""
        tables = [table_for(np.arange(values)) for values in self.game.extra_values]
        numbers = self.extra(net, cells)
        return [flat(net, net.lookup(number, table)) for number, table in zip(numbers, tables, strict=True)]

    def _one_hot(self, net: NetworkSpec, cells: Node) -> Node:
        one_hot = self.by_cell(net, cells, np.eye(self.game.cell_values))
        counters = self._extra_in(net, cells, lambda values: values[:, None] >= values[1:])
        return net.concatenate(flat(net, one_hot), *counters) if counters else one_hot

    def _mover(self, net: NetworkSpec, cells: Node) -> Node:
        board, seat, values = self._board(net, cells), self.seat(net, cells), self.game.cell_values
        if values == 3:
            planes = [net.equal(board, net.lookup(seat, pieces)) for pieces in ([1, 2], [2, 1])]
        elif values > MOST_KINDS:
            planes = [flat(net, net.lookup(board, count_features(np.arange(values), values)))]
        else:
            planes = [*(holds(net, board, value) for value in range(1, values)), net.scale(board, 1 / (values - 1))]
        counts = self._extra_in(net, cells, lambda values: count_features(values, len(values)))
        return net.concatenate(*planes, *counts, seat, self.legal(net, cells))

    def _grid(self, net: NetworkSpec, cells: Node) -> Node:
        """The planes are made as [planes, cells] for each seat, and the mover's are kept."""
        planes, board, seat = planes_of(self.game), self._board(net, cells), self.seat(net, cells)
        uniform_boards = np.arange(self.game.cell_values).repeat(self.size).reshape(-1, self.size)
        pieces = planes.pieces(uniform_boards)[:, 0]  # [cell_values, planes]

        starts_at = np.zeros((self.game.actions, self.size))
        starts_at[planes.at_cells, planes.first_cells] = 1
        cannot_move = holds(net, net.product(self.legal(net, cells), starts_at), 0)
        shares = self._extra_in(net, cells, lambda values: values / values[-1])
        numbers = [*shares, seat, net.equal(seat, seat)]
        everywhere = [net.product(number, np.ones((1, self.size))) for number in numbers]
        others = [holds(net, cannot_move, 0), *everywhere]

        by_seat = []
        for table, order in ((pieces, np.arange(self.size)), (pieces[:, planes.exchanged], planes.turned_cells)):
            rows = [*(net.lookup(board, column) for column in table.T), *others]
            by_seat.append(net.concatenate(*(net.take(row, order) for row in rows)))
        count = pieces.shape[1] + len(others)
        return net.transpose(net.reshape(of_mover(net, by_seat, seat), count, *self.game.shape), 2, 3, 1)


def of_mover(net: NetworkSpec, by_seat: list[Node], mover: Node) -> Node:
    """Keep the row [K] of the seat that is to move. Steps cannot branch, so the other seats' are multiplied by 0."""
    seats = np.arange(len(by_seat))
    total, *others = [net.multiply(row, net.lookup(mover, seats == seat)) for seat, row in enumerate(by_seat)]
    for row in others:
        total = net.add(total, row)
    return total


def flat(net: NetworkSpec, x: Node) -> Node:
    return net.reshape(x, math.prod(x.shape))


def holds(net: NetworkSpec, x: Node, value: int) -> Node:
    """Return 1 where x [K] equals the value, and 0 elsewhere."""
    return net.equal(x, net.constant([value]))


class DescribedConnectFour(DescribedGame):
    def __init__(self, game: Game, lines: Array) -> None:
        super().__init__(game)
        self._columns, self._connect = game.actions, lines.shape[1]
        self._on_line = np.eye(self.size)[lines].sum(axis=1)  # [lines, cells]
        self.connect_x = {"rows": game.shape[0], "columns": game.shape[1], "inarow": self._connect}

    def seat(self, net: NetworkSpec, cells: Node) -> Node:
        discs = net.product(net.lookup(cells, [0, 1, 1]), np.ones((self.size, 1)))
        return net.lookup(discs, np.arange(self.size + 1) % 2)

    def legal(self, net: NetworkSpec, cells: Node) -> Node:
        balance = net.product(net.lookup(cells, [0, 1, -1]), self._on_line.T)
        whole = holds(net, net.multiply(balance, balance), self._connect**2)
        not_won = holds(net, net.product(whole, np.ones((len(self._on_line), 1))), 0)
        return net.multiply(holds(net, net.take(cells, np.arange(self._columns)), 0), not_won)

    def encoders(self) -> Mapping[str, DescribedEncoder]:
        return {
            **super().encoders(),
            "pixels": self.pixels,
            "pixels_drawn": self.pixels,
            "pixels_mover": lambda net, cells: self.pixels(net, self._as_first_player(net, cells)),
            "planes": lambda net, cells: self.by_cell(net, self._as_first_player(net, cells), np.eye(3)[:, 1:]),
            "threats": self._threat_planes,
        }

    def _as_first_player(self, net: NetworkSpec, cells: Node) -> Node:
        return net.lookup(net.add(cells, net.scale(self.seat(net, cells), 3)), [0, 1, 2, 0, 2, 1])

    def _threat_planes(self, net: NetworkSpec, cells: Node) -> Node:
        seat = self.seat(net, cells)
        signs = net.multiply(net.lookup(cells, [0, 1, -1]), net.lookup(seat, [1, -1]))
        empty = holds(net, signs, 0)
        on_something = holds(net, net.product(empty, np.eye(self.size, k=-self._columns)), 0)
        planes = [holds(net, signs, 1), holds(net, signs, -1), net.multiply(empty, on_something)]

        row_parity = net.constant(np.arange(self.size) // self._columns % 2)
        even = net.multiply(empty, net.equal(row_parity, seat))
        odd = net.subtract(empty, even)
        balance, counts = net.product(signs, self._on_line.T), np.arange(len(self._on_line) + 1)
        for missing, worth in ((1, counts > 0), (2, counts / 2)):
            for sign, parities in ((1, (even, odd)), (-1, (odd, even))):
                lines = net.product(holds(net, balance, sign * (self._connect - missing)), self._on_line)
                marks = net.lookup(lines, worth)
                planes += [net.multiply(marks, parity) for parity in parities]
        return net.transpose(net.reshape(net.concatenate(*planes), len(planes), *self.game.shape), 2, 3, 1)


class Described2048(DescribedGame):
    def cells(self, net: NetworkSpec, boards: Node) -> Node:
        """The state's board holds each tile's exponent."""
        one_hot = net.equal(net.reshape(boards, self.size, 1), net.constant(TILES[None]))
        return net.reshape(net.product(one_hot, np.arange(EXPONENTS)[:, None]), self.size)

    def seat(self, net: NetworkSpec, cells: Node) -> Node:
        return net.product(cells, np.zeros((self.size, 1)))

    def legal(self, net: NetworkSpec, cells: Node) -> Node:
        """A move is legal if some tile has, next to it on that side, an empty cell or one to merge with."""
        tile, ahead = np.indices((EXPONENTS, EXPONENTS)).reshape(2, -1)
        gives_way = (tile > 0) & ((ahead == 0) | ((ahead == tile) & (tile < EXPONENTS - 1)))
        grid, counts = np.arange(self.size).reshape(self.game.shape), []
        for action in range(4):
            turned = np.rot90(grid, action)  # the wall moved toward is on top
            tiles, aheads = net.take(cells, turned[1:].ravel()), net.take(cells, turned[:-1].ravel())
            moving = net.lookup(net.add(net.scale(tiles, EXPONENTS), aheads), gives_way)
            counts.append(net.product(moving, np.ones((*moving.shape, 1))))
        return holds(net, holds(net, net.concatenate(*counts), 0), 0)

    def encoders(self) -> Mapping[str, DescribedEncoder]:
        return {
            **super().encoders(),
            "pixels": self.pixels,
            "pixels_drawn": self.pixels,
            "log_tiles": lambda net, cells: self.by_cell(net, cells, log_tiles(np.arange(EXPONENTS))),
            "neighbours": self._neighbours,
        }

    def _neighbours(self, net: NetworkSpec, cells: Node) -> Node:
        """Every pair's features are read off the encoder itself, from the top row of a 2x2 board."""
        boards = np.zeros((EXPONENTS**2, 2, 2), np.int8)
        boards[:, 0] = np.indices((EXPONENTS, EXPONENTS)).reshape(2, -1).T
        of_pair = np.split(neighbours(boards)[:, 4 * EXPONENTS :], 4, axis=1)[0]
        grid = np.arange(self.size).reshape(self.game.shape)
        lines = np.stack([grid, grid.T], axis=-1)
        ones, others = net.take(cells, lines[:, :-1].ravel()), net.take(cells, lines[:, 1:].ravel())
        parts = net.lookup(cells, np.eye(EXPONENTS)), net.lookup(net.add(net.scale(ones, EXPONENTS), others), of_pair)
        return net.concatenate(*(flat(net, part) for part in parts))


class DescribedBatchedGame(DescribedGame):
    """The rules of a user's game are code. So a model is told who moves, and which moves are legal.

    `told` names those of `to_move` and `legal` that the agent needs.
    """

    def __init__(self, game: Game, told: Collection[str]) -> None:
        super().__init__(game)
        self.inputs = {"boards": Input(game.shape, "int32", attrgetter("board"))}
        if game.extra_values:
            self.inputs["extra"] = Input((len(game.extra_values),), "int32", attrgetter("extra"))
        for name, shape in (("to_move", ()), ("legal", (game.actions,))):
            if name in told:
                self.inputs[name] = Input(shape, "int32", attrgetter(name))
        ends = np.cumsum([math.prod(one.shape) for one in self.inputs.values()])
        self._places = dict(zip(self.inputs, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))

    def image(self, net: NetworkSpec, cells: Node, symmetry: Symmetry) -> Node:
        orders = {"boards": symmetry.cells, "legal": symmetry.actions}
        places = [places[orders[name]] if name in orders else places for name, places in self._places.items()]
        return net.take(cells, np.concatenate(places))

    def extra(self, net: NetworkSpec, cells: Node) -> list[Node]:
        return [net.take(cells, np.array([place])) for place in self._places.get("extra", [])]

    def seat(self, net: NetworkSpec, cells: Node) -> Node:
        if "to_move" not in self._places:  # the game has one player
            return net.scale(net.take(cells, np.array([0])), 0)
        return net.take(cells, self._places["to_move"])

    def legal(self, net: NetworkSpec, cells: Node) -> Node:
        return net.take(cells, self._places["legal"])

    def encoders(self) -> Mapping[str, DescribedEncoder]:
        """An encoder of the game's own is code too, even under the name of one of ours."""
        return {name: encoder for name, encoder in super().encoders().items() if name not in self.game.encoders()}


class DescribedEnvironment(DescribedGame):
    """A model takes a Box or Discrete observation as it is, any other flattened, and frames once they are reduced."""

    def __init__(self, game: Any) -> None:
        from gymnasium import spaces

        super().__init__(game)
        space, self._values = game.observation_space, None
        shape, dtype = game.shape, "uint8" if game.has_frames else "float32"
        if isinstance(space, spaces.Discrete) and not game.has_frames:
            shape, dtype, self._values = (), "int32", space.start + np.arange(space.n)
        self.inputs = {"boards": Input(shape, dtype, lambda state: state.board.reshape(len(state), *shape))}

    def encoders(self) -> Mapping[str, DescribedEncoder]:
        if self.game.has_frames:
            return {"pixels": self._as_planes, "pixels_motion": self._motion_planes}
        if self._values is None:
            return {"flat": flat}
        return dict.fromkeys(("flat", "observation"), lambda net, cells: net.equal(cells, net.constant(self._values)))

    def _as_planes(self, net: NetworkSpec, cells: Node) -> Node:
        return net.transpose(net.reshape(cells, *self.game.shape), 2, 3, 1)

    def _motion_planes(self, net: NetworkSpec, cells: Node) -> Node:
        from dqn_games.games.vision import CONTRAST, NO_COLOUR, RAW_CONTRAST

        view, planes = self.game.viewing_settings(), self._as_planes(net, cells)
        frames, contrast = np.arange(view["frames"]), RAW_CONTRAST if view["raw_frames"] else CONTRAST
        newest = net.take(planes, np.arange(frames[-1], self.game.shape[0]))
        centres = net.reshape(net.mean(newest, 1, 2), 1, 1, newest.shape[-1])
        kept = contrast.mean_kept
        centres = net.add(net.scale(centres, 1 - kept), net.constant([[[kept * NO_COLOUR]]]))
        motion = net.subtract(newest, centres)
        if len(frames) > 1:
            changes = net.subtract(net.take(planes, frames[1:]), net.take(planes, frames[:-1]))
            motion = net.concatenate(changes, motion)
        return net.multiply(motion, net.constant(contrast.gains(len(frames), self.game.shape[0])[None, None]))


def is_built_in(game: Game) -> bool:
    """A subclass does not count, since it may have changed the rules or the encoders."""
    return type(game) in (ConnectFour, Twenty48)


def described_game(game: Game, told: Collection[str] = ("to_move", "legal")) -> DescribedGame:
    """Return a game's description, or raise InputError. `told` is for a `DescribedBatchedGame`."""
    if type(game) is ConnectFour:
        return DescribedConnectFour(game, game.lines)
    if type(game) is Twenty48:
        return Described2048(game)
    if game.is_environment:
        return DescribedEnvironment(game)
    if game.is_opaque:
        raise InputError(f"a position in {game.name} is an object, and a model takes arrays; use --format python")
    return DescribedBatchedGame(game, told)
