"""Connect Four is played on int8 boards [B, rows, columns], top row first.

. . . . . . .     0 is empty, 1 the first player, 2 the second.
. . . 2 . . .     An action is a column, from 0.
. . 1 1 2 . .     Four in a line pays +1 to its owner and -1 to the other seat.
"""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.games.connect4 import encoders
from dqn_games.games.connect4.analysis import AlphaBeta, Solver, Tactics, read_positions
from dqn_games.games.connect4.lines import all_lines, drop
from dqn_games.games.game import BoardEncoding, Game, Player, State, Symmetry, Watcher
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError

_PAYOFFS = np.array([[0, 0], [1, -1], [-1, 1]], np.float32)  # by the winner's disc


class ConnectFour(Game):
    name = "connect4"
    players = 2
    cell_values = 3
    move_limit = None
    best_return = 1.0
    has_exact_scores = True
    max_search = 10_000
    card_ladder = ("random", "negamax:2", "negamax:4", "negamax:6")

    def __init__(self, rows: int = 6, columns: int = 7, connect: int = 4) -> None:
        self.shape = (rows, columns)
        self.actions, self.connect = columns, connect
        self.longest_duel = rows * columns
        self.lines = all_lines(rows, columns, connect)
        mirrored = np.arange(rows * columns).reshape(self.shape)[:, ::-1].ravel()
        self.symmetries = [Symmetry(mirrored, np.arange(columns)[::-1])]

    @classmethod
    def sized(cls, rows: int, columns: int, connect: int) -> "ConnectFour":
        """Make a board whose sizes come from a user's file."""
        has_usual_sides = 4 <= rows <= 12 and 4 <= columns <= 12
        if not (has_usual_sides and 3 <= connect <= min(6, max(rows, columns))):
            limits = "4 to 12 rows and columns, and a line of 3 to 6 that fits"
            raise InputError(f"a board has {limits}, not {rows}x{columns} with a line of {connect}")
        return cls(rows, columns, connect)

    def start(self, count: int, rng: Rng) -> State:
        return _state(np.zeros((count, *self.shape), np.int8), np.zeros(count, int), np.zeros(count, np.int8))

    def step(self, state: State, actions: Array, rng: Rng) -> State:
        boards, winners = drop(state.board, state.to_move, state.legal, actions, self.connect)
        return _state(boards, 1 - state.to_move, winners)

    def state_of(self, boards: Array) -> State:
        winners = self._has_line(boards, 1) + 2 * self._has_line(boards, 2)
        return _state(boards, np.count_nonzero(boards, axis=(1, 2)) % 2, winners % 3)

    def parse(self, boards: Any) -> State:
        state = super().parse(boards)
        board = state.board
        if ((board[:, :-1] != 0) & (board[:, 1:] == 0)).any():
            raise ValueError("a disc floats above an empty cell; the top row comes first")
        if ((board == 1).sum(axis=(1, 2)) - (board == 2).sum(axis=(1, 2)) != state.to_move).any():
            raise ValueError("the first player must have as many discs as the second, or one more")
        if np.where(state.to_move == 0, self._has_line(board, 1), self._has_line(board, 2)).any():
            raise ValueError(f"play went on after {self.connect} in a line")
        return state

    def encoders(self) -> Mapping[str, Callable[[], BoardEncoding]]:
        return {
            "pixels": partial(encoders.pixels, self.shape),
            "pixels_drawn": partial(encoders.pixels, self.shape, in_full=True),
            "pixels_mover": partial(encoders.pixels_mover, self.shape),
            "planes": lambda: encoders.disc_planes,
            "threats": lambda: partial(encoders.threat_planes, lines=self.lines),
        }

    def table_index(self) -> tuple[int, BoardEncoding]:
        rows, columns = self.shape
        return 2 ** ((rows + 1) * columns), encoders.table_index

    def baselines(self) -> Mapping[str, Callable[..., Player]]:
        return {"negamax:N": partial(AlphaBeta, self.connect), "solver": partial(Solver, self)}

    @property
    def board_title(self) -> str:
        return super().board_title + ("" if self.connect == 4 else f" connect-{self.connect}")

    def card_watcher(self) -> Watcher:
        return Tactics(self)

    def exact_scores(self, state: State) -> Array:
        return Solver(self).scores(state)

    def solved_positions(self, path: Path) -> tuple[State, Array]:
        return read_positions(path, self)

    def _has_line(self, boards: Array, disc: int) -> Array:
        cells = boards.reshape(len(boards), self.shape[0] * self.shape[1])
        return np.asarray((cells[:, self.lines] == disc).all(axis=2).any(axis=1))


def _state(boards: Array, to_move: Array, winners: Array) -> State:
    legal = (boards[:, 0] == 0) & (winners == 0)[:, None]
    return State(boards, to_move, legal, _PAYOFFS[winners], ~legal.any(axis=1))
