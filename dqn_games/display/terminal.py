"""Play in a terminal, or through a pipe: a move a line."""

import io
import os
import sys
import time

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from dqn_games.display.sitting import Sitting, move_name
from dqn_games.errors import notice, printable
from dqn_games.games.twenty48.tiles import TILES

_DISCS = ((".", "dim"), ("X", "bold yellow"), ("O", "bold cyan"))
_SLIDES = {"w": 0, "d": 1, "s": 2, "a": 3, "up": 0, "right": 1, "down": 2, "left": 3}
_SLIDES |= {"\x1b[a": 0, "\x1b[c": 1, "\x1b[b": 2, "\x1b[d": 3}  # the arrow keys, in lower case
_LONGEST_LINE = 1000


class Terminal:
    def __init__(self, sitting: Sitting, boards: bool) -> None:
        """Without `boards`, only results are printed, and the moves that a person needs to know."""
        self._sitting, self._boards, self._game = sitting, boards, sitting.game
        self._console = Console(soft_wrap=True, color_system=None if os.environ.get("NO_COLOR") else "auto")
        self._show_q = False
        is_2048 = self._game.name == "2048"
        self._moves = _SLIDES if is_2048 else {str(n + 1): n for n in range(self._game.actions)}
        self._help = f"{'w, a, s or d' if is_2048 else f'1 to {self._game.actions}'}, or hint, undo, values, quit"
        if isinstance(sys.stdin, io.TextIOWrapper) and not sitting.watching:
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")

    def run(self, games: int) -> None:
        sitting = self._sitting
        for number in range(1, games + 1):
            if number > 1:
                sitting.new_game()
            if not self._play_game():
                self._say("Game left unfinished.")
                break
            self._say(f"Game {number}: {sitting.result()}.")
            if self._boards and not sitting.watching and self._game.name == "connect4":
                self._review()
        if sitting.finished > 1 and self._game.players == 2:
            self._say(", ".join([*(f"{side.name} {side.wins}" for side in sitting.sides), f"draws {sitting.draws}"]))

    def _play_game(self) -> bool:
        """False if the person leaves."""
        sitting = self._sitting
        if sitting.watching and self._boards and self._console.is_terminal:
            self._watch()
            return True
        while not sitting.over:
            if sitting.mover.player is None:
                self._show()
                if not self._take_turn():
                    return False
                continue
            if sitting.watching:
                self._show()
            action = sitting.thinking()()
            if self._boards or not sitting.watching:
                self._say(f"{sitting.mover.name} plays {move_name(self._game, action)}.")
            sitting.play(action)
        self._show()
        return True

    def _watch(self) -> None:
        """A game between agents, redrawn in place at a pace that the eye can follow."""
        sitting = self._sitting
        with Live(console=self._console, auto_refresh=False) as live:
            while not sitting.over:
                live.update(self._board(legend=True) + self._q_line(), refresh=True)
                time.sleep(0.5 if self._game.players == 2 else 0.03)
                sitting.play(sitting.thinking()())
            live.update(self._board(legend=True))

    def _take_turn(self) -> bool:
        """Ask until the board changes. False at `quit` or the end of input."""
        sitting = self._sitting
        while True:
            interactive = sys.stdin.isatty()
            if interactive:
                print(f"Your move ({self._help}): ", end="", file=sys.stderr, flush=True)
            line = sys.stdin.readline(_LONGEST_LINE)
            word = line.strip().lower()
            if not line or word in ("quit", "q", "exit"):
                if interactive and not line:
                    notice("")
                return False
            if word in self._moves and sitting.is_legal(self._moves[word]):
                sitting.play(self._moves[word])
                return True
            if word in self._moves:
                notice(f"Column {word} is full." if self._game.name == "connect4" else f"{word} cannot be played now.")
            elif word in ("hint", "h"):
                self._say(f"Hint: {move_name(self._game, sitting.hinting()())}")
                self._say_q()
            elif word in ("values", "v"):
                self._show_q = not self._show_q
                if not (self._show_q and self._say_q()):
                    notice("Q-values are off." if sitting.agent else "A baseline has no Q-values.")
            elif word in ("undo", "u"):
                if sitting.undo():
                    return True
                notice("There is no move to undo.")
            elif word:
                notice(f"'{word[:20]}' is not a move; type {self._help}.")

    def _show(self) -> None:
        if not self._boards:
            return
        self._console.print(self._board(legend=not self._sitting.history[-1].before), end="")
        if self._show_q or self._sitting.watching:
            self._say_q()

    def _board(self, legend: bool) -> Text:
        moment, game = self._sitting.history[-1], self._game
        board = moment.state.board[0].reshape(-1, game.shape[-1])
        changed = board != moment.before.board[0].reshape(board.shape) if moment.before else np.zeros_like(board)
        text = Text("\n")
        for (row, column), value in np.ndenumerate(board):
            if game.name == "2048":
                text.append(f"{TILES[value] or '.':>6}", "dim" if not value else "bold yellow" if value > 6 else "")
            else:
                mark, style = _DISCS[value] if game.cell_values <= len(_DISCS) else (str(value), "")
                text.append(f"[{mark}]" if changed[row, column] else f" {mark} ", style)
            if column == board.shape[1] - 1:
                if game.actions == board.size and game.name != "2048":  # a move is a cell: show their numbers
                    text.append("   " + "".join(f"{row * board.shape[1] + n + 1:>3}" for n in range(column + 1)), "dim")
                text.append("\n")
        if game.players == 1:
            text.append(f"Score: {moment.score:,.10g}\n")
        elif game.actions == board.shape[1]:
            text.append("".join(f"{n + 1:^3}" for n in range(game.actions)) + "\n")
        if game.players == 2 and legend:
            seats = "X: {}, O: {}" if game.cell_values <= len(_DISCS) else "First: {}, second: {}"
            text.append(printable(seats.format(*(side.name for side in self._sitting.sides))) + "\n")
        return text

    def _q_line(self) -> str:
        """Empty for a baseline."""
        if (q := self._sitting.q_values(self._sitting.state)) is None:
            return ""
        legal = np.flatnonzero(~np.isnan(q))
        return "Q  " + "  ".join(f"{move_name(self._game, a)}: {q[a]:,.2f}" for a in legal.tolist())

    def _say_q(self) -> bool:
        if line := self._q_line():
            self._say(line)
        return bool(line)

    def _review(self) -> None:
        sitting = self._sitting
        if (review := sitting.reviewing()()) is None:
            return
        mistakes = [(n, verdict) for n, verdict in enumerate(review.verdicts) if verdict.better is not None]
        self._say(f"Review by {review.judge}:{'' if mistakes else ' no mistakes.'}")
        for n, verdict in mistakes:
            column = move_name(self._game, sitting.history[n + 1].action or 0)
            self._say(f"  Move {n + 1} ({sitting.sides[n % 2].name}, column {column}) is {verdict.words}.")

    def _say(self, text: str) -> None:
        print(printable(text), flush=True)
