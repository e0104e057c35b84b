"""Play in a terminal, or through a pipe: a move a line."""

import io
import os
import sys
import time
from collections.abc import Callable, Container, Sequence
from typing import TypeVar

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from dqn_games.games.notation import action_named, fixed_names, move_names
from dqn_games.games.record import Record
from dqn_games.play.review import Review
from dqn_games.play.session import Moment, PlaySession, q_values
from dqn_games.play.views.view import Marks, View
from dqn_games.support import progress
from dqn_games.support.errors import notice, printable
from dqn_games.support.progress import waiting
from dqn_games.support.quantities import score_text

T = TypeVar("T")

_LONGEST_LINE = 1000
_MOST_VALUES = 12
_COMMANDS = "hint, undo, values, quit"


def open_console() -> Console:
    return Console(soft_wrap=True, color_system=None if os.environ.get("NO_COLOR") else "auto")


def accept_any_text() -> None:
    """Read stdin as UTF-8, skip a byte order mark, and let no bad byte be an error."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")


def ask(prompt: Callable[[], str], answer: Callable[[str], bool], names: Container[str] = ()) -> bool:
    """Give each typed line to `answer`, until it returns True because the board has changed.

    Return False at `quit` or the end of input. A word among `names` is a move, and never a command.
    """
    while (line := _read_line(prompt())) is not None:
        word = line.strip().lower()
        if word in ("quit", "q", "exit") and word not in names and line.strip() not in names:
            break
        if answer(line.strip()):
            return True
    return False


def _read_line(prompt: str) -> str | None:
    """Return None at the end of input, or where there is none to read. Only a person sees the prompt."""
    interactive = sys.stdin.isatty()
    if interactive:
        print(printable(prompt), end="", file=sys.stderr, flush=True)
    try:
        line = rest = sys.stdin.readline(_LONGEST_LINE)
        while len(rest) == _LONGEST_LINE and not rest.endswith("\n"):
            rest = sys.stdin.readline(_LONGEST_LINE)
    except OSError:
        line = ""
    if interactive and not line:
        notice("")
    return line or None


def board_text(view: View, moment: Moment, marks: Marks, names: Sequence[str] = ()) -> Text:
    """A position, with the score if there is one, and with `names`, who is who."""
    text = Text("\n") + view.text(moment, marks)
    if view.game.players == 1:
        text.append(f"Score: {moment.score:,.10g}\n")
    elif moment.score and not moment.state.over[0]:
        lead = -moment.score if moment.opener else moment.score
        text.append(f"Score: {lead:+,.10g} to the first seat\n")
    if view.game.players == 2 and names:
        text.append(printable(view.legend(names, moment.opener)) + "\n")
    if marks.choosing and (choices := view.choices(moment.state)):
        text.append(choices + "\n")
    return text


def verdict_line(view: View, record: Record, names: Sequence[str], review: Review, n: int) -> str:
    state = record.states[n]
    move = view.called(move_names(view.game, state)[record.actions[n]])
    return f"  Move {n + 1:,} ({names[state.to_move[0]]}, {move}): {review.verdicts[n].words}."


class Terminal:
    def __init__(self, session: PlaySession, view: View, boards: bool) -> None:
        """Without `boards`, only results are printed, and the moves that a person needs to know."""
        self._session, self._view, self._boards, self._game = session, view, boards, session.game
        self._console, self._show_q, self._introduced = open_console(), False, False
        self._help = f"{view.how_to_type()}, or {_COMMANDS}"
        if not session.watching:
            accept_any_text()

    def run(self, games: int) -> None:
        session = self._session
        for number in range(games):
            if number:
                session.new_game()
            self._introduced = False
            if not self._play_game():
                self._say("Game left unfinished.")
                break
            for line in session.report():
                self._say(line)
            if self._boards and not session.watching and self._game.players == 2:
                self._review()
        if session.finished > 1 and self._game.players == 2:
            self._say(", ".join([*(f"{side.name} {side.wins}" for side in session.sides), f"draws {session.draws}"]))

    def _play_game(self) -> bool:
        """False if the person leaves."""
        session = self._session
        if session.watching and self._boards and self._console.is_terminal:
            self._watch()
            return True
        while not session.over:
            if session.mover.player is None:
                self._show(Marks(choosing=True))
                if not ask(self._prompt, self._answer, self._view.spellings(session.state)):
                    return False
                continue
            if session.watching:
                self._show(Marks())
            action = _wait(f"{session.mover.name} is thinking", session.thinking())
            if self._boards or not session.watching:
                self._say(f"{session.mover.name} plays {move_names(self._game, session.state)[action]}.")
            if remark := session.remark_on(action):
                notice(remark)
            session.play(action)
        self._show(Marks())
        return True

    def _watch(self) -> None:
        """A game between agents, redrawn in place at a pace that the eye can follow."""
        session, due = self._session, 0.0

        def board() -> Text:
            return board_text(self._view, Moment.of(session.record), Marks(), session.names) + self._q_line()

        def thinking(share: float | None) -> None:
            nonlocal due
            if time.monotonic() > due:
                due = time.monotonic() + 0.25
                live.update(board() + f"\nThinking{f': {share:.0%}' if share else '…'}", refresh=True)

        with Live(console=self._console, auto_refresh=False) as live, progress.listening(thinking):
            while not session.over:
                live.update(board(), refresh=True)
                time.sleep(0.5 if self._game.players == 2 else 0.03)
                due = time.monotonic() + 1
                session.play(session.thinking()())
            live.update(board())

    def _answer(self, line: str) -> bool:
        """Return whether the board has changed. A move's name wins over a command."""
        session = self._session
        action, word = action_named(self._view.spellings(session.state), line), line.lower()
        if action is not None and session.is_legal(action):
            session.play(action)
            return True
        if action is not None:
            notice(self._view.refusal(fixed_names(self._game, session.state).get(action, word)))
        elif word in ("hint", "h"):
            self._hint()
        elif word in ("values", "v"):
            self._show_q = not self._show_q
            if not (self._show_q and self._say_q()):
                notice("Q-values are off." if session.agent else "Only a trained agent has Q-values.")
        elif word in ("undo", "u"):
            if not (obstacle := session.undo()):
                return True
            notice(obstacle)
        elif word:
            notice(f"'{word[:20]}' is not a move; type {self._help}.")
            if choices := self._view.choices(session.state):
                notice(choices)
        return False

    def _prompt(self) -> str:
        session = self._session
        both = self._game.players == 2 and not any(side.player for side in session.sides)
        whose = f"{session.mover.name} to move" if both else "Your move"
        return f"{whose} ({self._help}): "

    def _hint(self) -> None:
        if (work := self._session.hinting()) is None:
            notice("There is no agent to give a hint.")
            return
        action = _wait("Looking for a hint", work)
        self._show(Marks(choosing=True, hint=action))
        self._say(f"Hint: {move_names(self._game, self._session.state)[action]}")
        if not (self._show_q and self._boards):
            self._say_q()
        if self._session.overrules_q(action):
            notice("The hint looks ahead, and the Q-values do not.")

    def _show(self, marks: Marks) -> None:
        if not self._boards:
            return
        names, self._introduced = () if self._introduced else self._session.names, True
        self._console.print(board_text(self._view, Moment.of(self._session.record), marks, names), end="")
        if self._show_q or self._session.watching:
            self._say_q()

    def _q_line(self) -> str:
        """Empty without an agent. Of many moves, the best come first."""
        if (q := q_values(self._session.agent, self._session.state)) is None:
            return ""
        names = move_names(self._game, self._session.state)
        shown = list(names) if len(names) <= _MOST_VALUES else np.argsort(-q)[:_MOST_VALUES].tolist()
        more = f"  and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
        return "Q  " + "  ".join(f"{names[action]}: {score_text(q[action])}" for action in shown) + more

    def _say_q(self) -> bool:
        if line := self._q_line():
            self._say(line)
        return bool(line)

    def _review(self) -> None:
        session = self._session
        if (review := _wait("Grading the moves", session.reviewing())) is None:
            return
        self._say(f"{review.title}:{'' if review.mistakes else ' no mistakes.'}")
        for n in review.mistakes:
            self._say(verdict_line(self._view, session.record, session.names, review, n))

    def _say(self, text: str) -> None:
        print(printable(text), flush=True)


def _wait(doing: str, work: Callable[[], T]) -> T:
    with waiting(printable(doing)):
        return work()
