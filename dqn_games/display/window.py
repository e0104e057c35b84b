"""The play window: turns events into moves, and leaves all thinking to another thread."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pygame

from dqn_games.display import screen
from dqn_games.display.job import Job
from dqn_games.display.page import Targets, draw_scene, spot_at
from dqn_games.display.scene import Button, Scene, play_scene, review_scene
from dqn_games.display.sitting import Sitting
from dqn_games.display.typed import Typed
from dqn_games.display.views.view import View
from dqn_games.errors import printable
from dqn_games.evaluation.review import Review
from dqn_games.games.notation import fixed_names, move_names

_SYNONYMS = {pygame.K_PLUS: pygame.K_EQUALS, pygame.K_KP_PLUS: pygame.K_EQUALS, pygame.K_KP_MINUS: pygame.K_MINUS}
_SYNONYMS |= {pygame.K_KP_ENTER: pygame.K_RETURN}
_ARROWS = {pygame.K_LEFT: (0, -1), pygame.K_RIGHT: (0, 1), pygame.K_UP: (-1, 0), pygame.K_DOWN: (1, 0)}
_SPEEDS = (0.5, 1, 2, 4, 8, 16, 64, 256)  # moves a second, when watching
_BETWEEN_GAMES = 2.5
_FRAME_SECONDS = 1 / 60


class Window:
    def __init__(self, sitting: Sitting, view: View, games: int | None, values: bool = True) -> None:
        self._sitting, self._view, self._games = sitting, view, games
        self._open, self._panel, self._paused, self._step_owed = True, values, False, False
        self._speed = _SPEEDS.index(view.moves_a_second)
        self._typed = Typed(view, sitting.record.states[0])
        self._hover: int | None = None
        self._job: Job | None = None
        self._plain: Scene | None = None
        self._shown: tuple[object, ...] = ()
        self.targets: Targets | None = None
        self._forget(animate=False)

    @property
    def busy(self) -> bool:
        return self._job is not None and not self._job.future.done()

    def run(self) -> None:
        screen.open_window(printable(f"dqn-games: {self._sitting.game.name}"))
        try:
            while self._open:
                self.tick()
        finally:
            pygame.display.quit()

    def tick(self) -> None:
        """One frame. At a high speed it holds several moves."""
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
        elif event.type == pygame.KEYDOWN:
            command = event.mod & (pygame.KMOD_CTRL | pygame.KMOD_META) and not event.mod & pygame.KMOD_ALT  # AltGr
            self._press(_SYNONYMS.get(event.key, event.key), "" if command else event.unicode)
        elif event.type == pygame.MOUSEMOTION and self.targets:
            self._hover = self.targets.action_at(event.pos)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT and self.targets:
            if key := spot_at(self.targets.buttons, event.pos):
                self._typed.text = ""
                self._press(key)
            elif self._review and (cursor := spot_at(self.targets.positions, event.pos)) is not None:
                self._browse(cursor - self._cursor)
            else:
                self._try_move(self.targets.action_at(event.pos))
        elif event.type == pygame.MOUSEWHEEL and self._review:
            self._browse(-event.y)
        elif event.type == pygame.WINDOWLEAVE:
            self._hover = None
        elif event.type in (pygame.WINDOWEXPOSED, pygame.VIDEORESIZE):
            self._shown = ()

    def _controls(self) -> dict[Button, Callable[[], object]]:
        """What can be done now. Each is a key, and a button that shows the key."""
        sitting, controls = self._sitting, dict[Button, Callable[[], object]]()

        def letter(key: str, label: str) -> Button:
            taken = key in self._typed.letters and not (sitting.watching or sitting.over or self._review)
            return Button(ord(key), f"{'Ctrl+' * taken}{key.upper()}", label)

        if self._review:
            controls[Button(pygame.K_LEFT, "←", "Back")] = lambda: self._browse(-1)
            controls[Button(pygame.K_RIGHT, "→", "Forward")] = lambda: self._browse(1)
            controls[letter("m", "Next mistake")] = self._next_mistake
            controls[letter("r", "End review")] = lambda: self._forget(animate=False)
        elif sitting.watching and not sitting.over:
            controls[Button(pygame.K_SPACE, "Space", "Play" if self._paused else "Pause")] = self._pause
            controls[Button(pygame.K_PERIOD, ".", "Step")] = self._step
            controls[Button(pygame.K_MINUS, "−", "Slower")] = lambda: self._change_speed(-1)
            controls[Button(pygame.K_EQUALS, "+", "Faster")] = lambda: self._change_speed(1)
        elif not sitting.watching:
            if not sitting.over:
                controls[letter("h", "Hint")] = self._ask_hint
            if sitting.game.rewinds:
                controls[letter("u", "Undo")] = self._undo
        if sitting.over and not self._review:
            controls[letter("r", "Review")] = self._ask_review
        controls[letter("n", "New game")] = self._new_game
        if not self._review:
            if sitting.game.players == 2:
                controls[letter("x", "Swap seats")] = self._swap
            elif any(side.player for side in sitting.sides):
                controls[letter("x", "Hand over" if sitting.sides[1].player else "Take over")] = self._swap
            controls[letter("v", "Values")] = self._toggle_panel
        controls[Button(pygame.K_ESCAPE, "Esc", "Quit")] = lambda: setattr(self, "_open", False)
        return controls

    def _press(self, key: int, character: str = "") -> None:
        typed, state = self._typed, self._sitting.state
        spells = bool(character) and character.isprintable() and not (self._sitting.watching or self._sitting.over)
        if typed.text and key in (pygame.K_BACKSPACE, pygame.K_ESCAPE):
            typed.text = typed.text[:-1] if key == pygame.K_BACKSPACE else ""
        elif typed.text and key == pygame.K_RETURN:
            if (action := typed.meant(state)) is None:
                self._message = f"'{typed.text}' is not a move."
            self._try_typed(action)
        elif spells and (typed.text or character.lower() in typed.letters):
            self._type(character)
        elif command := next((command for button, command in self._controls().items() if button.key == key), None):
            command()
        elif self._view.keys:
            self._try_move(self._view.keys.get(key))
        elif key in (pygame.K_RETURN, pygame.K_SPACE) or (key == pygame.K_DOWN and self._view.drops):
            legal = list(move_names(self._sitting.game, state))
            self._try_move(legal[0] if len(legal) == 1 else self._hover)
        elif key in _ARROWS and self._persons_turn:
            self._hover = self._view.beside(self._hover, state, *_ARROWS[key])
        elif spells:
            self._type(character)

    def _type(self, character: str) -> None:
        if self._persons_turn:
            self._message = ""
            if (action := self._typed.add(character, self._sitting.state)) is not None:
                self._try_typed(action)

    def _try_typed(self, action: int | None) -> None:
        self._typed.text, self._hover = "", None
        self._try_move(action)

    @property
    def _persons_turn(self) -> bool:
        return not self._sitting.over and self._sitting.mover.player is None

    def _try_move(self, action: int | None) -> None:
        if action is None or not self._persons_turn:
            return
        if self._sitting.is_legal(action):
            self._move(action)
        else:
            self._message = self._view.refusal(fixed_names(self._view.game, self._sitting.state).get(action, "That"))

    def _move(self, action: int) -> None:
        self._sitting.play(action)
        self._forget(animate=True)
        self._step_owed = False
        if self._sitting.over:
            print(*map(printable, self._sitting.report()), sep="\n", flush=True)

    def _forget(self, animate: bool) -> None:
        """The board has changed, so what was said about the old one goes."""
        self._changed_at, self._animate, self._message, self._typed.text = time.monotonic(), animate, "", ""
        self._hint: int | None = None
        self._wanted: tuple[Callable[[], Any], Callable[[Any], None]] | None = None
        self._review: Review | None = None
        self._cursor, self._plain = 0, None

    def _advance(self) -> None:
        """One job at a time, since players share their random numbers and may not be made for threads."""
        sitting, job, waited = self._sitting, self._job, time.monotonic() - self._changed_at
        if job and job.changes != sitting.changes:
            job.cancel()
            self._job = job if self.busy else None
        elif job:
            due = self._step_owed or (waited >= self._pace and not (self._paused and sitting.watching))
            if not self.busy and (due or job.then != self._move):
                self._job = None
                job.then(job.future.result())
        elif self._wanted:
            self._job, self._wanted = Job(*self._wanted, sitting.changes), None
        elif not sitting.over and sitting.mover.player:
            self._job = Job(sitting.thinking(), self._move, sitting.changes)
        elif sitting.over and sitting.watching and not self._paused and waited > _BETWEEN_GAMES:
            self._new_game()

    @property
    def _pace(self) -> float:
        """The least time between two moves."""
        return 1 / _SPEEDS[self._speed] if self._sitting.watching else 0.45

    def _new_game(self) -> None:
        if self._games is not None and self._sitting.finished >= self._games:
            self._open = False
        else:
            self._sitting.new_game()
            self._forget(animate=False)

    def _swap(self) -> None:
        self._sitting.swap()
        self._forget(animate=False)

    def _undo(self) -> None:
        if obstacle := self._sitting.undo():
            self._message = obstacle
        else:
            self._forget(animate=False)

    def _pause(self) -> None:
        self._paused = not self._paused

    def _step(self) -> None:
        self._paused = self._step_owed = True

    def _change_speed(self, change: int) -> None:
        self._speed = min(len(_SPEEDS) - 1, max(0, self._speed + change))

    def _toggle_panel(self) -> None:
        self._panel, self._plain = not self._panel, None

    def _ask_hint(self) -> None:
        def show(action: int) -> None:
            self._hint, self._message = action, f"Hint: {move_names(self._view.game, self._sitting.state)[action]}"

        if self._persons_turn:
            work = self._sitting.hinting()
            self._wanted, self._message = ((work, show), "") if work else (None, "There is no agent to give a hint.")

    def _ask_review(self) -> None:
        def show(review: Review | None) -> None:
            self._message = "" if review else "A review needs a trained agent."
            self._review, self._cursor, self._plain = review, 0, None

        self._wanted, self._message, self._paused = (self._sitting.reviewing(), show), "Grading the moves…", True

    def _browse(self, change: int) -> None:
        assert self._review
        self._cursor, self._plain = min(len(self._review.verdicts), max(0, self._cursor + change)), None

    def _next_mistake(self) -> None:
        assert self._review
        if mistakes := self._review.mistakes:
            self._browse(next((n for n in mistakes if n > self._cursor), mistakes[0]) - self._cursor)

    def scene(self) -> Scene:
        sitting, view, buttons = self._sitting, self._view, list(self._controls())
        if self._review:
            self._plain = self._plain or review_scene(view, sitting.record, sitting.names, self._review, self._cursor)
            return replace(self._plain, buttons=buttons)
        self._plain = self._plain or play_scene(view, sitting, self._panel)
        length = min(view.animation_seconds, 0.8 * self._pace)
        moving = self._animate and length > 2 * _FRAME_SECONDS
        progress = min(1.0, (time.monotonic() - self._changed_at) / length) if moving else 1.0
        hover = self._typed.meant(sitting.state) if self._typed.text else self._hover
        hover = hover if self._persons_turn and hover is not None and sitting.is_legal(hover) else None
        marks = replace(self._plain.marks, progress=progress, choosing=self._persons_turn, hover=hover, hint=self._hint)
        return replace(
            self._plain,
            detail=self._message or self._advice(),
            marks=marks,
            move_buttons=not sitting.watching,
            buttons=buttons,
        )

    def _advice(self) -> str:
        sitting = self._sitting
        if self._typed.text:
            return f"Move: {self._typed.text}_    Enter plays it, and Esc clears it."
        if self._job and self.busy and self._job.share and time.monotonic() - self._changed_at > 1:
            return f"Thinking… {self._job.share:.0%}"
        if sitting.watching:
            return "Paused" if self._paused else f"Speed: {_SPEEDS[self._speed]:g} moves a second"
        if self.busy or not self._persons_turn:
            return "" if sitting.over else "Thinking…"
        if list(move_names(sitting.game, sitting.state)) == [sitting.game.pass_action]:
            return "There is no move but to pass: click the button, or press Enter."
        return self._view.advice()

    def _draw(self) -> None:
        """Only when something has changed, which leaves the processor to the agent."""
        surface, scene = pygame.display.get_surface(), self.scene()
        shown = (surface.get_size(), scene.detail, scene.marks, scene.buttons)
        if self._shown[:-1] != shown or self._shown[-1] is not self._plain:
            self.targets = draw_scene(surface, self._view, scene)
            pygame.display.flip()
            self._shown = (*shown, self._plain)
