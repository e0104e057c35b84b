"""The play window turns clicks and keys into moves, and leaves all thinking to another thread."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from functools import partial
from string import ascii_lowercase
from typing import Any

import pygame

from dqn_games.games.game import State
from dqn_games.games.notation import action_named, fixed_names, move_names
from dqn_games.play import screen
from dqn_games.play.review import Review
from dqn_games.play.scene import Button, Scene, play_scene, review_scene
from dqn_games.play.session import PlaySession
from dqn_games.play.views.view import View
from dqn_games.support import progress

_SYNONYMS = {
    pygame.K_PLUS: pygame.K_EQUALS,
    pygame.K_KP_PLUS: pygame.K_EQUALS,
    pygame.K_KP_MINUS: pygame.K_MINUS,
    pygame.K_KP_ENTER: pygame.K_RETURN,
}
_ARROWS = {pygame.K_LEFT: (0, -1), pygame.K_RIGHT: (0, 1), pygame.K_UP: (-1, 0), pygame.K_DOWN: (1, 0)}
_SPEEDS = (0.5, 1, 2, 4, 8, 16, 64, 256)  # moves a second, when watching
_BETWEEN_GAMES = 2.5
_FRAME_SECONDS = 1 / 60
_DOUBLE_CLICK_SECONDS = 0.25  # from the release of the first click to the second
_DOUBLE_CLICK_PIXELS = 5


class Thought:
    """A thought is slow work on a daemon thread, which cannot hold up the closing of the window."""

    def __init__(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        """The window gives the work's result to `then`."""
        self.then, self.future = then, Future[Any]()
        self.share = 0.0  # of the work that is done
        self.cancelled = False  # once this is set, the work stops when it next reports its progress
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[], Any]) -> None:
        try:
            with progress.listening(self._listen):
                self.future.set_result(work())
        except BaseException as error:
            self.future.set_exception(error)

    def _listen(self, share: float | None) -> None:
        if self.cancelled:
            raise CancelledError
        self.share = share or self.share


class TypedMove:
    """This holds the start of a move's name, while a person types it."""

    def __init__(self, view: View, start: State) -> None:
        self._view, self.text = view, ""
        self.letters = set[str]()  # those that may begin a move, and so need Ctrl to be a command
        if not view.keys:
            initials = {word[0].lower() for word in view.spellings(start)}
            self.letters = initials if fixed_names(view.game, start) else set(ascii_lowercase)

    def add(self, character: str, state: State) -> int | None:
        """Return the move once its name is whole and begins no other. A letter that begins no name is dropped."""
        self.text += character
        words, actions = self._view.spellings(state), self._begun(state)
        if not actions and len(self.text) == 1:
            self.text = ""
        return action_named(words, self.text) if len(actions) == 1 else None

    def meant(self, state: State) -> int | None:
        """Return the move that Enter would make: the one so named, or else the only legal one that begins so."""
        if (action := action_named(self._view.spellings(state), self.text)) is not None:
            return action
        legal = [action for action in self._begun(state) if state.legal[0, action]]
        return legal[0] if len(legal) == 1 else None

    def _begun(self, state: State) -> set[int]:
        return {a for word, a in self._view.spellings(state).items() if word.lower().startswith(self.text.lower())}


class Window:
    def __init__(self, session: PlaySession, view: View, games: int | None, values: bool = True) -> None:
        self._session, self._view, self._games = session, view, games
        self._open, self._panel = True, values
        self._paused = False
        self._step_owed = False  # one move is to be made, though the game is paused
        self._speeds = sorted({*_SPEEDS, view.moves_a_second})
        self._speed = self._speeds.index(view.moves_a_second)
        self._held, self._tapped = set[int](), set[int]()  # in real time: the keys down, and those pressed of late
        self._typed = TypedMove(view, session.record.states[0])
        self._hover: int | None = None
        self._picked: int | None = None  # the cell of a piece that was clicked
        self._changed_at = 0.0
        self._released = (-math.inf, (0, 0))  # when and where the last click ended
        self._thought: Thought | None = None
        self._shown: tuple[object, ...] = ()  # what was last drawn
        self.targets: screen.Targets | None = None
        self._forget(animate=False)

    @property
    def busy(self) -> bool:
        return self._thought is not None and not self._thought.future.done()

    def run(self) -> None:
        screen.open_window(f"dqn-games: {self._session.game.name}")
        try:
            while self._open:
                self.tick()
        finally:
            pygame.display.quit()

    def tick(self) -> None:
        """Show one frame. At a high speed, several moves are made during it."""
        self._draw()
        end = time.monotonic() + _FRAME_SECONDS
        for event in pygame.event.get():
            self._handle(event)
        while self._open:
            self._advance()
            if time.monotonic() >= end:
                break
            time.sleep(0.002)

    def _handle(self, event: pygame.event.Event) -> None:
        screen.keep_large_enough(event)
        if event.type == pygame.QUIT:
            self._open = False
        elif event.type == pygame.KEYDOWN and self._in_real_time and event.key in self._view.held_keys:
            if not self._view.takes_taps:
                self._held.add(event.key)
            self._tapped.add(event.key)
            self._paused = False
        elif event.type == pygame.KEYUP:
            self._held.discard(event.key)
        elif event.type == pygame.KEYDOWN:
            has_ctrl = event.mod & (pygame.KMOD_CTRL | pygame.KMOD_META)
            command = has_ctrl and not event.mod & pygame.KMOD_ALT  # with Alt it is AltGr, which types
            self._press(_SYNONYMS.get(event.key, event.key), "" if command else event.unicode)
        elif event.type == pygame.MOUSEMOTION and self.targets:
            self._hover = self.targets.action_at(event.pos)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT and self.targets:
            if key := screen.spot_at(self.targets.buttons, event.pos):
                self._typed.text = ""
                self._press(key)
            elif self._review and (cursor := screen.spot_at(self.targets.positions, event.pos)) is not None:
                self._browse(cursor - self._cursor)
            elif not (self._session.game.players > 1 and self._is_second_click(event.pos)):
                self._click(event.pos, self.targets.action_at(event.pos))
        elif event.type == pygame.MOUSEBUTTONUP and event.button == pygame.BUTTON_LEFT:
            self._released = (time.monotonic(), event.pos)
        elif event.type == pygame.MOUSEWHEEL and self._review:
            self._browse(-event.y)
        elif event.type == pygame.WINDOWLEAVE:
            self._hover = None
        elif event.type in (pygame.WINDOWEXPOSED, pygame.VIDEORESIZE):
            self._shown = ()

    def _click(self, point: tuple[int, int], action: int | None) -> None:
        """Make the move that was clicked, or else pick up the piece there, or put it back."""
        makes_a_move = action is not None and self._session.is_legal(action)
        piece = None
        if self._session.persons_turn and not makes_a_move:
            piece = self._view.piece_at(point, self._session.state)
        self._picked = None if piece == self._picked else piece
        if piece is None:
            self._try_move(action)

    def _is_second_click(self, point: tuple[int, int]) -> bool:
        """Between two people, the second half of a double click would make the other one's move."""
        when, where = self._released
        return time.monotonic() - when < _DOUBLE_CLICK_SECONDS and math.dist(point, where) <= _DOUBLE_CLICK_PIXELS

    def _controls(self) -> dict[Button, Callable[[], object]]:
        """Return what can be done now. Each has a key, and a button that shows the key."""
        session, controls = self._session, dict[Button, Callable[[], object]]()

        def letter(key: str, label: str) -> Button:
            taken = key in self._typed.letters and not (session.watching or session.over or self._review)
            return Button(ord(key), f"Ctrl+{key.upper()}" if taken else key.upper(), label)

        if self._review:
            controls[Button(pygame.K_LEFT, "←", "Back")] = lambda: self._browse(-1)
            controls[Button(pygame.K_RIGHT, "→", "Forward")] = lambda: self._browse(1)
            controls[letter("m", "Next mistake")] = self._next_mistake
            controls[letter("r", "End review")] = lambda: self._forget(animate=False)
        elif (session.watching or self._in_real_time) and not session.over:
            pause = "Play" if self._paused else "Pause"
            if session.watching:
                controls[Button(pygame.K_SPACE, "Space", pause)] = self._pause
                controls[Button(pygame.K_PERIOD, ".", "Step")] = self._step
            else:  # Space may be one of the game's keys
                controls[letter("p", pause)] = self._pause
            controls[Button(pygame.K_MINUS, "−", "Slower")] = lambda: self._change_speed(-1)
            controls[Button(pygame.K_EQUALS, "+", "Faster")] = lambda: self._change_speed(1)
        elif not session.watching:
            if not session.over:
                controls[letter("h", "Hint")] = self._ask_hint
            if session.game.rewinds:
                controls[letter("u", "Undo")] = self._undo
        if session.over and not (self._review or self._view.real_time):
            controls[letter("r", "Review")] = self._ask_review
        controls[letter("n", "New game")] = self._new_game
        if not self._review:
            if session.game.players > 1:
                controls[letter("x", "Swap seats")] = self._swap
            elif any(side.player for side in session.sides):
                controls[letter("x", "Hand over" if session.sides[1].player else "Take over")] = self._swap
            controls[letter("v", "Values")] = self._toggle_panel
            if self._view.real_time and session.agent:
                controls[letter("l", "Looks")] = self._toggle_saliency
        controls[Button(pygame.K_ESCAPE, "Esc", "Quit")] = lambda: setattr(self, "_open", False)
        return controls

    def _press(self, key: int, character: str = "") -> None:
        session, typed, state = self._session, self._typed, self._session.state
        takes_typing = not (session.watching or session.over or self._view.real_time)
        spells = takes_typing and bool(character) and character.isprintable()
        commands = {button.key: command for button, command in self._controls().items()}
        if typed.text and key in (pygame.K_BACKSPACE, pygame.K_ESCAPE):
            typed.text = typed.text[:-1] if key == pygame.K_BACKSPACE else ""
        elif typed.text and key == pygame.K_RETURN:
            if (action := typed.meant(state)) is None:
                self._message = f"'{typed.text}' is not a move."
            self._try_typed(action)
        elif spells and (typed.text or character.lower() in typed.letters):
            self._type(character)
        elif key in commands:
            commands[key]()
        elif self._view.real_time:
            return
        elif self._view.keys:
            self._try_move(self._view.keys.get(key))
        elif key in (pygame.K_RETURN, pygame.K_SPACE) or (key == pygame.K_DOWN and self._view.drops):
            legal = list(move_names(self._session.game, state))
            self._try_move(legal[0] if len(legal) == 1 else self._hover)
        elif key in _ARROWS and self._session.persons_turn:
            self._hover = self._view.beside(self._hover, state, *_ARROWS[key])
        elif spells:
            self._type(character)

    def _type(self, character: str) -> None:
        if self._session.persons_turn:
            self._message = ""
            if (action := self._typed.add(character, self._session.state)) is not None:
                self._try_typed(action)

    def _try_typed(self, action: int | None) -> None:
        self._typed.text, self._hover = "", None
        self._try_move(action)

    @property
    def _in_real_time(self) -> bool:
        """This is true while a person plays a game that does not wait for them."""
        return self._view.real_time and self._session.persons_turn

    def _try_move(self, action: int | None) -> None:
        if action is None or not self._session.persons_turn:
            return
        if self._session.is_legal(action):
            self._move(action)
        else:
            name = fixed_names(self._view.game, self._session.state).get(action, "That")
            self._message = self._view.refusal.format(name)

    def _move(self, action: int) -> None:
        remark, due = self._session.remark_on(action), self._changed_at + self._pace
        self._session.play(action)
        self._forget(animate=True)
        if self._view.real_time and 0 < self._changed_at - due < self._pace:
            self._changed_at = due  # so that drawing does not slow the game down
        self._step_owed, self._message = False, remark
        if self._session.over:
            self._session.print_result()

    def _forget(self, animate: bool) -> None:
        """The board has changed, so what was said or thought about the old one goes."""
        self._changed_at, self._animate = time.monotonic(), animate
        self._message = self._typed.text = ""
        self._hint: int | None = None
        self._picked = None
        self._wanted: Callable[[], Thought] | None = None  # it starts the hint or the review that was asked for
        self._review: Review | None = None
        self._cursor = 0
        self._plain: Scene | None = None  # the part of the scene that is slow to make, and stays until a change
        if self._thought:
            self._thought.cancelled = True
        if self._view.real_time and not animate:
            self._paused = self._in_real_time  # a person's game starts with their first key

    def _advance(self) -> None:
        """Think one thought at a time, since players share their random numbers and may not be made for threads."""
        session, thought = self._session, self._thought
        waited = time.monotonic() - self._changed_at
        if self.busy:
            return
        if thought and thought.cancelled:
            self._thought = None
        elif thought:
            move_is_due = self._step_owed or (waited >= self._pace and not (self._paused and session.watching))
            if move_is_due or thought.then != self._move:
                self._thought = None
                thought.then(thought.future.result())
        elif self._wanted:
            self._thought, self._wanted = self._wanted(), None
        elif not session.over and session.mover.player:
            self._thought = Thought(session.thinking(), self._move)
        elif self._in_real_time and not self._paused and waited >= self._pace:
            keys, self._tapped = self._held | self._tapped, set()
            self._move(self._view.held_action(keys, session.state))
        elif session.over and session.watching and not self._paused and waited > _BETWEEN_GAMES:
            self._new_game()

    @property
    def _pace(self) -> float:
        """This is the least time between two moves, in seconds."""
        return 1 / self._speeds[self._speed] if self._session.watching or self._view.real_time else 0.5

    def _new_game(self) -> None:
        if self._games is not None and len(self._session.scores) >= self._games:
            self._open = False
        else:
            self._session.new_game()
            self._forget(animate=False)

    def _swap(self) -> None:
        self._session.swap()
        self._forget(animate=False)

    def _undo(self) -> None:
        if obstacle := self._session.undo():
            self._message = obstacle
        else:
            self._forget(animate=False)

    def _pause(self) -> None:
        self._paused = not self._paused

    def _step(self) -> None:
        self._paused = self._step_owed = True

    def _change_speed(self, change: int) -> None:
        self._speed = min(len(self._speeds) - 1, max(0, self._speed + change))

    def _toggle_panel(self) -> None:
        self._panel, self._plain = not self._panel, None

    def _toggle_saliency(self) -> None:
        self._view.shows_saliency, self._plain = not self._view.shows_saliency, None

    def _ask_hint(self) -> None:
        def show(action: int) -> None:
            self._hint, self._message = action, f"Hint: {move_names(self._view.game, self._session.state)[action]}"
            if self._panel and self._session.overrules_q(action):
                self._message += ". The hint looks ahead, and the bars do not."

        if self._session.persons_turn:
            work = self._session.hinting()
            self._wanted = partial(Thought, work, show) if work else None
            self._message = "" if work else "There is no agent to give a hint."

    def _ask_review(self) -> None:
        def show(review: Review | None) -> None:
            self._message = "" if review else "A review needs a trained agent."
            self._review, self._cursor, self._plain = review, 0, None

        self._wanted = partial(Thought, self._session.reviewing(), show)
        self._message, self._paused = "Grading the moves…", True

    def _browse(self, change: int) -> None:
        assert self._review
        self._cursor, self._plain = min(len(self._review.verdicts), max(0, self._cursor + change)), None

    def _next_mistake(self) -> None:
        assert self._review
        if mistakes := self._review.mistakes:
            self._browse(next((n for n in mistakes if n > self._cursor), mistakes[0]) - self._cursor)

    def scene(self) -> Scene:
        session, view, buttons = self._session, self._view, list(self._controls())
        if self._review:
            self._plain = self._plain or review_scene(view, session.record, session.names, self._review, self._cursor)
            return replace(self._plain, buttons=buttons)
        self._plain = self._plain or play_scene(view, session, self._panel)
        length = min(view.animation_seconds, 0.8 * self._pace)
        moving = self._animate and length > 2 * _FRAME_SECONDS
        progress = min(1.0, (time.monotonic() - self._changed_at) / length) if moving else 1.0
        hover = self._typed.meant(session.state) if self._typed.text else self._hover
        if hover is not None and not (session.persons_turn and session.is_legal(hover)):
            hover = None
        marks = replace(self._plain.marks, progress=progress, choosing=session.persons_turn)
        marks = replace(marks, hover=hover, hint=self._hint, picked=self._picked)
        detail = self._message or self._advice()
        return replace(self._plain, detail=detail, marks=marks, move_buttons=not session.watching, buttons=buttons)

    def _advice(self) -> str:
        session = self._session
        if self._typed.text:
            return f"Move: {self._typed.text}_    Enter plays it, and Esc clears it."
        if self._thought and self.busy and self._thought.share and time.monotonic() - self._changed_at > 1:
            return f"Thinking… {self._thought.share:.0%}"
        if session.watching:
            return "Paused" if self._paused else f"Speed: {self._speeds[self._speed]:.3g} moves a second"
        if self._in_real_time:
            return f"Press a key to start. {self._view.advice()}" if self._paused else self._view.advice()
        if self.busy or not self._session.persons_turn:
            return "" if session.over else "Thinking…"
        if list(move_names(session.game, session.state)) == [session.game.pass_action]:
            return "You can only pass: click the button, or press Enter."
        return self._view.advice()

    def _draw(self) -> None:
        """Draw only when something has changed, which leaves the processor to the agent."""
        surface, scene = pygame.display.get_surface(), self.scene()
        shown = (surface.get_size(), scene.detail, scene.marks, scene.buttons)
        if self._shown[:-1] != shown or self._shown[-1] is not self._plain:
            self.targets = screen.draw_scene(surface, self._view, scene)
            pygame.display.flip()
            self._shown = (*shown, self._plain)
