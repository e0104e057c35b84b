"""The play window: turns events into moves, and leaves all thinking to another thread."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import pygame

from dqn_games.display import screen
from dqn_games.display.boards import Marks
from dqn_games.display.scene import Button, Layout, Scene, draw_scene, scene_of
from dqn_games.display.sitting import Moment, Sitting, move_name
from dqn_games.errors import printable
from dqn_games.evaluation.review import Review

_SLIDE_KEYS = {pygame.K_UP: 0, pygame.K_RIGHT: 1, pygame.K_DOWN: 2, pygame.K_LEFT: 3}
_SLIDE_KEYS |= {pygame.K_w: 0, pygame.K_d: 1, pygame.K_s: 2, pygame.K_a: 3}
_SYNONYMS = {pygame.K_PLUS: pygame.K_EQUALS, pygame.K_KP_PLUS: pygame.K_EQUALS, pygame.K_KP_MINUS: pygame.K_MINUS}
_SPEEDS = (0.5, 1, 2, 4, 8, 16, 64, 256)  # moves a second, when watching
_BETWEEN_GAMES = 2.5
_FRAME_SECONDS = 1 / 60


class Window:
    def __init__(self, sitting: Sitting, games: int | None) -> None:
        self._sitting, self._games = sitting, games
        self._is_2048 = sitting.game.name == "2048"
        self._open, self._panel, self._paused, self._step_owed = True, True, False, False
        self._speed = _SPEEDS.index(8 if self._is_2048 else 2)
        self._hover: int | None = None
        self._job: tuple[Future[Any], Callable[[Any], None], Moment] | None = None
        self._plain: Scene | None = None
        self._shown: tuple[object, ...] = ()
        self._layout: Layout | None = None
        self._forget(animate=False)

    @property
    def busy(self) -> bool:
        return self._job is not None and not self._job[0].done()

    def run(self) -> None:
        screen.open_window(f"dqn-games: {self._sitting.game.name}")
        try:
            while self._open:
                self.tick()
        finally:
            pygame.display.quit()

    def tick(self) -> None:
        """One frame. At a high speed it holds several moves."""
        end = time.monotonic() + _FRAME_SECONDS
        self._draw()
        for event in pygame.event.get():
            self._handle(event)
        while self._open and time.monotonic() < end:
            self._advance()
            time.sleep(0.002)

    def _handle(self, event: pygame.event.Event) -> None:
        screen.keep_large_enough(event)
        if event.type == pygame.QUIT:
            self._open = False
        elif event.type == pygame.KEYDOWN:
            self._press(_SYNONYMS.get(event.key, event.key), event.unicode)
        elif event.type == pygame.MOUSEMOTION and self._layout:
            self._hover = self._layout.board.action_at(event.pos)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT and self._layout:
            if key := next((key for rect, key in self._layout.buttons if rect.collidepoint(event.pos)), None):
                self._press(key)
            else:
                self._try_move(self._layout.board.action_at(event.pos))
        elif event.type == pygame.WINDOWLEAVE:
            self._hover = None
        elif event.type in (pygame.WINDOWEXPOSED, pygame.VIDEORESIZE):
            self._shown = ()

    def _controls(self) -> dict[Button, Callable[[], object]]:
        """What can be done now. Each is a key, and a button that shows the key."""
        sitting, controls = self._sitting, dict[Button, Callable[[], object]]()
        if self._review:
            controls[Button(pygame.K_LEFT, "←", "Back")] = lambda: self._browse(-1)
            controls[Button(pygame.K_RIGHT, "→", "Forward")] = lambda: self._browse(1)
            controls[Button(pygame.K_m, "M", "Next mistake")] = self._next_mistake
            controls[Button(pygame.K_r, "R", "End review")] = lambda: self._forget(animate=False)
        elif sitting.watching and not sitting.over:
            controls[Button(pygame.K_SPACE, "Space", "Play" if self._paused else "Pause")] = self._pause
            controls[Button(pygame.K_PERIOD, ".", "Step")] = self._step
            controls[Button(pygame.K_MINUS, "−", "Slower")] = lambda: self._change_speed(-1)
            controls[Button(pygame.K_EQUALS, "+", "Faster")] = lambda: self._change_speed(1)
        elif not sitting.watching:
            if not sitting.over:
                controls[Button(pygame.K_h, "H", "Hint")] = self._ask_hint
            controls[Button(pygame.K_u, "U", "Undo")] = self._undo
        if sitting.over and sitting.game.name == "connect4" and not self._review:
            controls[Button(pygame.K_r, "R", "Review")] = self._ask_review
        controls[Button(pygame.K_n, "N", "New game")] = self._new_game
        if not self._review:
            swap = (
                "Swap seats" if sitting.game.players == 2 else "Hand over" if sitting.sides[1].player else "Take over"
            )
            controls[Button(pygame.K_x, "X", swap)] = self._swap
        controls[Button(pygame.K_v, "V", "Values")] = self._toggle_panel
        controls[Button(pygame.K_ESCAPE, "Esc", "Quit")] = lambda: setattr(self, "_open", False)
        return controls

    def _press(self, key: int, character: str = "") -> None:
        if action := next((action for button, action in self._controls().items() if button.key == key), None):
            action()
        elif self._is_2048:
            self._try_move(_SLIDE_KEYS.get(key))
        elif character and character in "1234567890":
            self._try_move((int(character) - 1) % 10)
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            actions = self._sitting.game.actions
            self._hover = actions // 2 if self._hover is None else self._hover + (1 if key == pygame.K_RIGHT else -1)
            self._hover %= actions
        elif key in (pygame.K_RETURN, pygame.K_SPACE, pygame.K_DOWN):
            self._try_move(self._hover)

    @property
    def _persons_turn(self) -> bool:
        return not self._sitting.over and self._sitting.mover.player is None

    def _try_move(self, action: int | None) -> None:
        if action is None or action >= self._sitting.game.actions or not self._persons_turn:
            return
        if self._sitting.is_legal(action):
            self._move(action)
        elif self._sitting.game.name == "connect4":
            self._message = f"Column {action + 1} is full."
        else:
            self._message = "That move cannot be played now."

    def _move(self, action: int) -> None:
        self._sitting.play(action)
        self._forget(animate=True)
        self._step_owed = False
        if self._sitting.over:
            print(printable(f"Game {self._sitting.finished}: {self._sitting.result()}."), flush=True)

    def _forget(self, animate: bool) -> None:
        """The board has changed, so what was said about the old one goes."""
        self._changed_at, self._animate, self._message = time.monotonic(), animate, ""
        self._hint: int | None = None
        self._wanted: tuple[Callable[[], Any], Callable[[Any], None]] | None = None
        self._review: Review | None = None
        self._cursor, self._plain = 0, None

    def _advance(self) -> None:
        sitting, waited = self._sitting, time.monotonic() - self._changed_at
        if self._job:
            future, then, moment = self._job
            if not future.done():
                return
            if moment is sitting.history[-1] and then == self._move:
                if not (self._step_owed or (waited >= self._pace and not (self._paused and sitting.watching))):
                    return
                if sitting.mover.player:  # unless a person has taken over meanwhile
                    then(future.result())
            elif moment is sitting.history[-1]:
                then(future.result())
            self._job = None
        elif self._wanted:
            self._start(*self._wanted)
            self._wanted = None
        elif not sitting.over and sitting.mover.player:
            self._start(sitting.thinking(), self._move)
        elif sitting.over and sitting.watching and not self._paused and waited > _BETWEEN_GAMES:
            self._new_game()

    def _start(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        """One job at a time, on a daemon thread, which cannot hold up the closing of the window."""
        future: Future[Any] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        self._job = future, then, self._sitting.history[-1]
        threading.Thread(target=run, daemon=True).start()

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
        if self._sitting.undo():
            self._forget(animate=False)
        else:
            self._message = "There is no move to undo."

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
            self._hint, self._message = action, f"Hint: {move_name(self._sitting.game, action)}"

        if self._persons_turn:
            self._wanted, self._message = (self._sitting.hinting(), show), "Thinking…"

    def _ask_review(self) -> None:
        def show(review: Review | None) -> None:
            self._message = "" if review else "A review needs a trained agent, or the solver extra."
            self._review, self._cursor, self._plain = review, 0, None

        self._wanted, self._message, self._paused = (self._sitting.reviewing(), show), "Grading the moves…", True

    def _browse(self, change: int) -> None:
        assert self._review
        self._cursor, self._plain = min(len(self._review.verdicts) - 1, max(0, self._cursor + change)), None

    def _next_mistake(self) -> None:
        assert self._review
        if mistakes := [n for n, verdict in enumerate(self._review.verdicts) if verdict.better is not None]:
            self._browse(next((n for n in mistakes if n > self._cursor), mistakes[0]) - self._cursor)

    def _scene(self) -> Scene:
        sitting, buttons = self._sitting, list(self._controls())
        if self._review:
            # The board shows the move; the panel shows the values of the position that it was played in.
            self._plain = self._plain or scene_of(sitting, sitting.history[self._cursor], self._panel)
            verdicts, n = self._review.verdicts, self._cursor
            count = sum(verdict.better is not None for verdict in verdicts)
            return replace(
                self._plain,
                moment=sitting.history[n + 1],
                status=f"Move {n + 1} of {len(verdicts)} is {verdicts[n].words}",
                detail=f"Played by {sitting.sides[n % 2].name}. Mistakes: {count}. Graded by {self._review.judge}.",
                marks=Marks(better=verdicts[n].better),
                buttons=buttons,
            )
        self._plain = self._plain or scene_of(sitting, sitting.history[-1], self._panel)
        length = min(0.1 if self._is_2048 else 0.35, 0.8 * self._pace)
        moving = self._animate and length > 2 * _FRAME_SECONDS
        progress = min(1.0, (time.monotonic() - self._changed_at) / length) if moving else 1.0
        hover = (
            self._hover if self._persons_turn and self._hover is not None and sitting.is_legal(self._hover) else None
        )
        marks = Marks(progress, hover, self._hint)
        return replace(self._plain, detail=self._message or self._advice(), marks=marks, buttons=buttons)

    def _advice(self) -> str:
        if self._sitting.watching:
            return "Paused" if self._paused else f"Speed: {_SPEEDS[self._speed]:g} moves a second"
        if not self._persons_turn:
            return "" if self._sitting.over else "Thinking…"
        if self._is_2048:
            return "Slide with the arrows or W A S D, or click toward an edge."
        return f"Click, press 1 to {min(9, self._sitting.game.actions)}, or use ← → and Enter."

    def _draw(self) -> None:
        """Only when something has changed, which leaves the processor to the agent."""
        surface, scene = pygame.display.get_surface(), self._scene()
        shown = (surface.get_size(), scene.detail, scene.marks, scene.buttons)
        if self._shown[:-1] != shown or self._shown[-1] is not self._plain:
            self._layout = draw_scene(surface, self._sitting.game, scene)
            pygame.display.flip()
            self._shown = (*shown, self._plain)
