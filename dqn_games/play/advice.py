"""Advice on a game of 2048 that is played elsewhere: the agent names a move, and the person types the new tile."""

import re

import numpy as np
from rich.text import Text

from dqn_games.games.game import Game, State
from dqn_games.games.notation import action_named, board_numbers, read_board
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.games.twenty48.slides import TILES
from dqn_games.play.session import PlaySession
from dqn_games.play.terminal import Terminal
from dqn_games.play.views.twenty48 import cell_name, tiles_text
from dqn_games.play.views.view import View
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError, notice, say
from dqn_games.support.progress import waiting
from dqn_games.support.quantities import score_text


class Advice(Terminal):
    """This terminal shows a session in which the person, and not our chance, says what each move led to."""

    _game: Twenty48

    def __init__(self, session: PlaySession, view: View) -> None:
        super().__init__(session, view, boards=True)
        self._move = 0  # the move that the person is taken to have made

    def run(self) -> None:
        _say_help()
        while not self._session.over:
            self._take_move(self._advise())
            if not self._ask():
                return
        board = self._session.state.board[0]
        self._show_tiles("Your board", board)
        say(f"No move is left. The largest tile is {TILES[board.max()]:,}.")

    def _advise(self) -> int:
        state, agent, names = self._session.state, self._session.agent, self._game.move_labels
        assert agent
        with waiting("Thinking"):
            searched = agent.searched(state)
        best = int(searched.best[0])
        values = [f"{names[move]}: {score_text(searched.values[0, move])}" for move in np.flatnonzero(state.legal[0])]
        self._show_tiles("Your board", state.board[0])
        say("  ".join(["Value" if agent.search else "Q", *values]))
        say(f"Advice: {names[best]}")
        return best

    def _prompt(self) -> str:
        return f"The new tile after {self._game.move_labels[self._move]}, such as b3 or b3 4: "

    def _answer(self, line: str) -> bool:
        text = line.lower()
        if text in ("", "help", "?", "h", "hint"):
            _say_help()
            return False
        if text in ("undo", "u"):
            return self._undo()
        try:
            if len(board_numbers(text) or ()) > 3:  # a row, a column and a tile are only three numbers
                self._session.set_up(board_to_advise_on(self._game, text))
                return True
            self._move, tile = self._split_off_move(text)
            if tile:
                self._add_tile(tile)
            else:
                self._take_move(self._move)
            return bool(tile)
        except InputError as error:
            notice(f"{str(error)[0].upper()}{str(error)[1:]}.")
            return False

    def _split_off_move(self, text: str) -> tuple[int, str]:
        """Return the move that the text begins with, or else the one taken so far, and the rest of the text."""
        first, *rest = re.split(r"[\s,;]+", text, maxsplit=1)
        move = None if first.isdigit() else action_named(self._view.spellings(self._session.state), first)
        if move is None:
            return self._move, text
        if not self._session.is_legal(move):
            raise InputError(f"no tile can move {self._game.move_labels[move]}")
        return move, "".join(rest)

    def _add_tile(self, text: str) -> None:
        """Make the move, and add a tile that is written as b3, b3 4, b3=4 or 4 b3."""
        words = [word for word in re.split(r"[\s,;:=@]+", text) if word not in ("", "at", "in")]
        cells = [word for word in words if re.fullmatch("[a-z][0-9]", word)]
        tiles = [word for word in words if word not in cells] or ["2"]
        if len(cells) != 1 or len(tiles) != 1:
            raise InputError(f"'{text[:20]}' is not a new tile; type its cell, as in b3 or b3 4, or type help")
        if tiles[0] not in ("2", "4"):
            raise InputError(f"a new tile is a 2 or a 4, not '{tiles[0][:20]}'")
        (cell,) = cells
        board, points = self._slid()
        places = {cell_name(*place): place for place in np.ndindex(board.shape)}
        if cell not in places:
            raise InputError(f"there is no cell {cell}: they go from a1 to {max(places)}")
        if board[places[cell]]:
            free = ", ".join(name for name, place in places.items() if not board[place])
            move = self._game.move_labels[self._move]
            raise InputError(f"cell {cell} is not empty after {move}; the empty cells are {free}")
        board[places[cell]] = 1 if tiles[0] == "2" else 2
        outcome = self._game.state_of(board[None])
        outcome.rewards[0, 0] = points
        self._session.play(self._move, outcome)

    def _slid(self) -> tuple[Array, float]:
        """Return the board after the move and before its new tile, and the move's points."""
        boards, points, _ = self._game.afterstates(self._session.state.board)
        return boards[0, self._move], float(points[0, self._move])

    def _take_move(self, move: int) -> None:
        self._move = move
        self._show_tiles(f"After {self._game.move_labels[move]}", self._slid()[0], name_empty_cells=True)

    def _show_tiles(self, title: str, board: Array, name_empty_cells: bool = False) -> None:
        self._console.print(Text(f"\n{title}:\n") + tiles_text(board, name_empty_cells), end="")


def board_to_advise_on(game: Game, text: str) -> State:
    state = read_board(game, text)
    if not state.board.any():
        raise InputError("that board has no tile on it")
    return state


def _say_help() -> None:
    notice(
        "Make the advised move in your game. Then type where the new tile appeared: b3 for a 2 there, or b3 4 for a 4."
    )
    notice(
        "If you made another move, type it first, as in: left b3. You can also type undo, quit, or a whole new board."
    )
