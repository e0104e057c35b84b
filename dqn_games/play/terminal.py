"""Play in a terminal or through a pipe, with one move on each line."""

import io
import os
import sys
import time
from collections.abc import Sequence

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from dqn_games.games.notation import action_named, fixed_names, move_name, move_names
from dqn_games.games.record import Record
from dqn_games.play.review import Review
from dqn_games.play.session import PlaySession, q_values
from dqn_games.play.views.view import Marks, Moment, View
from dqn_games.support import progress
from dqn_games.support.errors import notice, printable, say
from dqn_games.support.progress import waiting
from dqn_games.support.quantities import score_text

_LONGEST_LINE = 1000
_MOST_VALUES = 12


class Terminal:
    def __init__(self, session: PlaySession, view: View, boards: bool, games: int = 1) -> None:
        """Without `boards`, only results are printed, and the moves that a person needs to know."""
        self._session, self._game, self._view = session, session.game, view
        self._boards, self._games = boards, games
        self._console = open_console()
        self._always_q = False  # the command `values` switches this
        self._introduced = False  # whether this game's players have been named
        self._help = f"{view.how_to_type}, or hint, undo, values, quit"
        if session.people and isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")  # so that no byte is an error

    def run(self) -> None:
        session = self._session
        for number in range(self._games):
            if number:
                session.new_game()
            self._introduced = False
            if session.watching and self._boards and self._console.is_terminal:
                self._watch()
            else:
                self._play_game()
            if not session.over:
                say("Game left unfinished.")
                break
            session.print_result()
            if self._boards and session.people and self._game.players > 1:
                self._review()
        if len(session.winners) > 1 and self._game.players > 1:
            wins = [f"{side.name} {session.winners.count(side)}" for side in session.sides]
            say(f"{', '.join(wins)}, draws {session.winners.count(None)}")

    def _play_game(self) -> None:
        """Play until the game is over, or the person leaves."""
        session = self._session
        while not session.over:
            if session.persons_turn:
                self._show(Marks(choosing=True))
                if not self._ask():
                    return
                continue
            if session.watching:
                self._show(Marks())
            think = session.thinking()
            with waiting(f"{session.mover.name} is thinking"):
                action = think()
            if self._boards or session.people:
                say(f"{session.mover.name} plays {move_names(self._game, session.state)[action]}.")
            if remark := session.remark_on(action):
                notice(remark)
            session.play(action)
        self._show(Marks())

    def _watch(self) -> None:
        """Redraw a game between agents in place, at a pace that the eye can follow."""
        session, due = self._session, 0.0

        def board() -> Text:
            return board_text(self._view, session.record, Marks(), session.names) + printable(self._q_line())

        def show_thinking(share: float | None) -> None:
            nonlocal due
            if time.monotonic() > due:
                due = time.monotonic() + 0.25
                live.update(board() + (f"\nThinking: {share:.0%}" if share else "\nThinking…"), refresh=True)

        with Live(console=self._console, auto_refresh=False) as live, progress.listening(show_thinking):
            while not session.over:
                live.update(board(), refresh=True)
                time.sleep(0.5 if self._game.players > 1 else 0.03)
                due = time.monotonic() + 1
                think = session.thinking()
                session.play(think())
            live.update(board())

    def _ask(self) -> bool:
        """Answer each typed line, until the board has changed. Return False at `quit` or at the end of input."""
        words = self._view.spellings(self._session.state)
        while (line := _read_line(self._prompt())) is not None:
            if line.lower() in ("quit", "q", "exit") and action_named(words, line) is None:
                break
            if self._answer(line):
                return True
        return False

    def _prompt(self) -> str:
        whose = f"{self._session.mover.name} to move" if self._session.people > 1 else "Your move"
        return f"{whose} ({self._help}): "

    def _answer(self, line: str) -> bool:
        """Return whether the board has changed. A move's name wins over a command."""
        session, word = self._session, line.lower()
        action = action_named(self._view.spellings(session.state), line)
        if action is not None and session.is_legal(action):
            session.play(action)
            return True
        if action is not None:
            notice(self._view.refusal.format(fixed_names(self._game, session.state).get(action, word)))
        elif word in ("hint", "h"):
            self._hint()
        elif word in ("values", "v"):
            self._always_q = not self._always_q
            if not session.agent:
                notice("Only a trained agent has Q-values.")
            elif self._always_q:
                self._say_q()
            else:
                notice("Q-values are off.")
        elif word in ("undo", "u"):
            return self._undo()
        elif word:
            notice(f"'{word[:20]}' is not a move; type {self._help}.")
            if choices := self._view.choices(session.state):
                notice(choices)
        return False

    def _undo(self) -> bool:
        if obstacle := self._session.undo():
            notice(obstacle)
        return not obstacle

    def _hint(self) -> None:
        find_hint = self._session.hinting()
        if find_hint is None:
            notice("There is no agent to give a hint.")
            return
        with waiting("Looking for a hint"):
            action = find_hint()
        self._show(Marks(choosing=True, hint=action))
        say(f"Hint: {move_names(self._game, self._session.state)[action]}")
        if not (self._always_q and self._boards):
            self._say_q()
        if self._session.overrules_q(action):
            notice("The hint looks ahead, and the Q-values do not.")

    def _show(self, marks: Marks) -> None:
        if not self._boards:
            return
        names = () if self._introduced else self._session.names
        self._introduced = True
        self._console.print(board_text(self._view, self._session.record, marks, names), end="")
        if self._always_q or self._session.watching:
            self._say_q()

    def _q_line(self) -> str:
        """Return the legal moves' Q-values, or only the best of many. The line is empty without an agent."""
        q = q_values(self._session.agent, self._session.state)
        if q is None:
            return ""
        names = move_names(self._game, self._session.state)
        shown = list(names) if len(names) <= _MOST_VALUES else np.argsort(-q)[:_MOST_VALUES].tolist()
        more = f"  and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
        return "Q  " + "  ".join(f"{names[action]}: {score_text(q[action])}" for action in shown) + more

    def _say_q(self) -> None:
        if line := self._q_line():
            say(line)

    def _review(self) -> None:
        session = self._session
        grade = session.reviewing()
        with waiting("Grading the moves"):
            review = grade()
        if review:
            say(f"{review.title}:" if review.mistakes else f"{review.title}: no mistakes.")
            for n in review.mistakes:
                say(verdict_line(self._view, session.record, session.names, review, n))


def open_console() -> Console:
    return Console(soft_wrap=True, color_system=None if os.environ.get("NO_COLOR") else "auto")


def board_text(view: View, record: Record, marks: Marks, names: Sequence[str] = ()) -> Text:
    """Return the last position, with the score if there is one. With `names`, it also says who is who."""
    moment, below = Moment.of(record), []
    if view.game.players == 1:
        below.append(f"Score: {moment.score:,.10g}")
    elif moment.score and not record.over:
        lead = -moment.score if record.opener else moment.score
        below.append(f"Score: {lead:+,.10g} to the first seat")
    if view.game.players > 1 and names:
        below.append(view.legend(names, record.opener))
    if marks.choosing and (choices := view.choices(moment.state)):
        below.append(choices)
    return Text("\n") + view.text(moment, marks) + "".join(f"{printable(line)}\n" for line in below)


def verdict_line(view: View, record: Record, names: Sequence[str], review: Review, n: int) -> str:
    state = record.states[n]
    move = view.in_a_sentence.format(move_name(view.game, state, record.actions[n]))
    return f"  Move {n + 1:,} ({names[state.to_move[0]]}, {move}): {review.verdicts[n].words}."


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
    return line.strip() if line else None
