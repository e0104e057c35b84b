"""Advice on a game of 2048 that is played elsewhere: the agent names a move, and the person types the new tile."""

import re
from string import ascii_lowercase

import numpy as np
from rich.text import Text

from dqn_games.games.game import State
from dqn_games.games.notation import action_named, board_numbers, read_board
from dqn_games.games.record import Record
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.games.twenty48.tiles import TILES
from dqn_games.play.terminal import accept_any_text, ask, open_console
from dqn_games.play.views import view_of
from dqn_games.players.agent import Agent
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError, notice
from dqn_games.support.progress import waiting
from dqn_games.support.quantities import score_text

_HELP = (
    "Make the advised move in your game. Then type where the new tile appeared: b3 for a 2 there, or b3 4 for a 4.",
    "If you made another move, type it first, as in: left b3. You can also type undo, quit, or a whole new board.",
)


class Advice:
    """`record` is the game since the last board that was typed whole."""

    def __init__(self, game: Twenty48, agent: Agent, board: str) -> None:
        start = _board_to_advise_on(game, board)
        self._game, self._agent, self._console = game, agent, open_console()
        self._move_words = view_of(game).spellings(start)
        self._move = 0  # the move that the person is taken to have made
        self.record = Record([start])
        self._replaced: list[Record] = []  # the games that a typed board has replaced, for undo

    def run(self) -> None:
        accept_any_text()
        _say_help()
        while not self.record.over:
            self._take_move(self._advise())
            if not ask(self._prompt, self._answer):
                return
        self._show("Your board", self.record.states[-1].board[0])
        print(f"No move is left. The largest tile is {TILES[self.record.states[-1].board.max()]:,}.")

    def _advise(self) -> int:
        state, names = self.record.states[-1], self._game.move_labels
        with waiting("Thinking"):
            searched = self._agent.searched(state)
        best = int(searched.best[0])
        values = "  ".join(
            f"{names[move]}: {score_text(searched.values[0, move])}" for move in np.flatnonzero(state.legal[0])
        )
        self._show("Your board", state.board[0])
        print(f"{'Value' if self._agent.search else 'Q'}  {values}")
        print(f"Advice: {names[best]}", flush=True)
        return best

    def _prompt(self) -> str:
        return f"The new tile after {self._game.move_labels[self._move]}, such as b3 or b3 4: "

    def _answer(self, line: str) -> bool:
        """Return whether the board has changed."""
        text = line.lower()
        if text in ("", "help", "?", "h", "hint"):
            _say_help()
            return False
        try:
            if text in ("undo", "u"):
                self._undo()
            elif len(board_numbers(text) or ()) > 3:  # a row, a column and a tile are only three numbers
                self._start_again(text)
            else:
                self._move, tile_text = self._split_off_move(text, self._move)
                if not tile_text:
                    self._take_move(self._move)
                    return False
                self._add(self._move, *self._read_tile(tile_text))
        except InputError as error:
            notice(f"{str(error)[0].upper()}{str(error)[1:]}.")
            return False
        return True

    def _split_off_move(self, text: str, otherwise: int) -> tuple[int, str]:
        """Return the move that the text begins with, if it names one, and the rest of the text."""
        first, *rest = re.split(r"[\s,;]+", text, maxsplit=1)
        move = None if first.isdigit() else action_named(self._move_words, first)
        if move is None:
            return otherwise, text
        if not self.record.states[-1].legal[0, move]:
            raise InputError(f"no tile can move {self._game.move_labels[move]}")
        return move, "".join(rest)

    def _read_tile(self, text: str) -> tuple[int, int, int]:
        """Return the row and column, from 0, and the exponent of a tile written as b3, b3 4, b3=4 or 4 b3."""
        words = [word for word in re.split(r"[\s,;:=@]+", text) if word not in ("", "at", "in")]
        cells = [word for word in words if re.fullmatch("[a-z][0-9]", word)]
        tiles = [word for word in words if word not in cells] or ["2"]
        if len(cells) != 1 or len(tiles) != 1:
            raise InputError(f"'{text[:20]}' is not a new tile; type its cell, as in b3 or b3 4, or type help")
        if tiles[0] not in ("2", "4"):
            raise InputError(f"a new tile is a 2 or a 4, not '{tiles[0][:20]}'")
        side = self._game.shape[0]
        row, column = int(cells[0][1]) - 1, ascii_lowercase.index(cells[0][0])
        if not (0 <= row < side and column < side):
            raise InputError(f"there is no cell {cells[0]}: they go from a1 to {_cell_name(side - 1, side - 1)}")
        return row, column, 1 if tiles[0] == "2" else 2

    def _add(self, move: int, row: int, column: int, exponent: int) -> None:
        board, points = self._slid(move)
        if board[row, column]:
            free = ", ".join(_cell_name(*cell) for cell in np.argwhere(board == 0))
            name = self._game.move_labels[move]
            raise InputError(f"cell {_cell_name(row, column)} is not empty after {name}; the empty cells are {free}")
        board[row, column] = exponent
        after = self._game.state_of(board[None])
        after.rewards[0, 0] = points
        self.record.add(move, after)

    def _start_again(self, text: str) -> None:
        start = _board_to_advise_on(self._game, text)
        self._replaced.append(self.record)
        self.record = Record([start])

    def _undo(self) -> None:
        if self.record.actions:
            self.record = self.record.first(len(self.record.actions) - 1)
        elif self._replaced:
            self.record = self._replaced.pop()
        else:
            raise InputError("there is no move to undo")

    def _slid(self, move: int) -> tuple[Array, float]:
        """Return the board after a move and before its new tile, and the move's points."""
        boards, points, _ = self._game.afterstates(self.record.states[-1].board)
        return boards[0, move], float(points[0, move])

    def _take_move(self, move: int) -> None:
        self._move = move
        self._show(f"After {self._game.move_labels[move]}", self._slid(move)[0], name_empty_cells=True)

    def _show(self, title: str, board: Array, name_empty_cells: bool = False) -> None:
        text = Text(f"\n{title}:\n")
        for row, exponents in enumerate(board.tolist()):
            for column, exponent in enumerate(exponents):
                if exponent:
                    text.append(f"{TILES[exponent]:>6}", "bold")
                else:
                    text.append(f"{_cell_name(row, column) if name_empty_cells else '.':>6}", "dim")
            text.append("\n")
        self._console.print(text, end="")


def _say_help() -> None:
    for line in _HELP:
        notice(line)


def _board_to_advise_on(game: Twenty48, text: str) -> State:
    state = read_board(game, text)
    if not state.board.any():
        raise InputError("that board has no tile on it")
    return state


def _cell_name(row: int, column: int) -> str:
    """Columns are letters and rows are numbers, from a1 at the top left."""
    return f"{ascii_lowercase[column]}{row + 1}"
