"""This is the program of a script's process. It runs the script, which calls back into here as it uses pygame.

When a move is complete, `flip` sends the picture to the trainer and waits for the next keys. So the script stands still
inside that call. To end an episode, the call raises an exception that goes up through the whole script.
"""

import faulthandler
import functools
import inspect
import sys
import threading
import traceback
from collections.abc import Iterable
from os import _exit  # `isolation.py` replaces these three in their modules
from pathlib import Path
from time import process_time, sleep
from types import FrameType
from typing import Any

import cv2
import numpy as np
import pygame
from pygame.event import Event

from dqn_games.environments.offscreen import MILLISECOND, SECOND, USUAL_FRAME, Keys, Machine, bgra_of
from dqn_games.environments.scripts import variables
from dqn_games.environments.scripts.isolation import Isolation
from dqn_games.environments.scripts.messages import PICTURE, Fault, Frame, Start
from dqn_games.games.vision import resized
from dqn_games.own import pipes
from dqn_games.support.arrays import Array

_SHORTEST_MOVE = 59 * MILLISECOND  # so four frames at 60 a second, three at 50, and two at 30
_TAP = 100 * MILLISECOND  # in a menu, a key is down for so long, and then up for so long
_LONGEST_MENU = 30 * SECOND
_MOST_FLIPS = 200  # with no time passing
_MOST_READS = 100  # of the events, with no time passing and no frame
_MOST_UNWINDINGS = 100  # a bare `except:` in a loop catches our exception every time

_HANG_CPU_SECONDS = 10  # with no frame
_HANG_SECONDS = 60  # the same, for a script that waits for something outside it

_MODIFIERS = {
    pygame.K_LSHIFT: pygame.KMOD_LSHIFT,
    pygame.K_RSHIFT: pygame.KMOD_RSHIFT,
    pygame.K_LCTRL: pygame.KMOD_LCTRL,
    pygame.K_RCTRL: pygame.KMOD_RCTRL,
    pygame.K_LALT: pygame.KMOD_LALT,
    pygame.K_RALT: pygame.KMOD_RALT,
}


class _Unwind(BaseException):
    """This ends a script. It is not an Exception, so that the script's own handlers let it pass."""


class Runner:
    """A runner carries out the trainer's orders, and lasts as long as the process."""

    def __init__(self) -> None:
        incoming, self._outgoing = pipes.take_the_pipes()
        self._isolation: Isolation | None = None
        self._orders = pipes.messages_from(incoming, then=self.exit)  # the pipe closes if the trainer is killed, too
        self.frames = 0  # counts up as long as the script is alive
        self.next_start: Start | None = None
        self._is_waiting = True
        threading.Thread(target=self._watch, daemon=True).start()

    def run(self) -> None:
        self._isolation = Isolation()
        cv2.setNumThreads(0)
        compiled = functools.cache(compile)
        while True:
            start, self.next_start = self.next_start or self.next_order(), None
            script_globals = self._isolation.fresh_main(Path(start.file), start.seed)
            machine = Machine.current = ScriptMachine(self, start, script_globals)
            try:
                exec(compiled(start.text, start.file, "exec"), script_globals)
            except BaseException as error:
                machine.script_has_ended(error)
            else:
                machine.script_has_ended(None)

    def reply(self, message: object) -> None:
        pipes.send(self._outgoing, message)

    def next_order(self) -> Any:
        """Wait for a `Start` or a move. The screen can be asked for meanwhile."""
        self._is_waiting = True
        while (order := self._orders.get()) == PICTURE:
            self.reply(cv2.cvtColor(_screen(), cv2.COLOR_BGRA2RGB))
        if order is pipes.ENDED:
            self.exit()
        self.frames += 1
        self._is_waiting = False
        return order

    def exit(self) -> None:
        if self._isolation:
            self._isolation.files.forget()
        _exit(0)

    def _watch(self) -> None:
        """Report a script that hangs, and end the process. Seconds are counted here, since the computer may sleep."""
        frames, cpu_before, seconds = -1, 0.0, 0
        while True:
            # This ends the process if the script hangs in C code, where even this thread cannot run.
            faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True, file=2)
            sleep(1)
            seconds += 1
            if self._is_waiting or frames != self.frames:
                frames, cpu_before, seconds = self.frames, process_time(), 0
            elif process_time() - cpu_before > _HANG_CPU_SECONDS or seconds > _HANG_SECONDS:
                running = sys._current_frames()[threading.main_thread().ident or 0]
                place = _place_in(traceback.extract_stack(running))
                self.reply(Fault(f"{place}: it hangs, and has drawn no frame for {seconds} seconds", is_hang=True))
                self.exit()


class ScriptMachine(Machine):
    """This machine runs a script once. It decides when the episode begins and ends, and when each move is complete."""

    def __init__(self, runner: Runner, start: Start, script_globals: dict[str, Any]) -> None:
        super().__init__()
        self._runner, self._start, self._globals = runner, start, script_globals
        self._score: float | None = None  # the latest, once the episode has begun
        self._obstacle = "it never draws: pygame.display.flip or update is not called"  # to its beginning
        self._over_problem = "it has not been read"
        self._has_drawn = self._has_quit = self._has_ended = False
        self._unwindings = 0

        self._held: frozenset[int] = frozenset()
        self._unseen: list[Event] = []  # the key events since the last frame
        self._repeats_keys = False
        self._taps, self._next_tap = 0, 0

        self._move_start, self._frames_in_move = 0, 0
        self._flips, self._flips_in_a_frame = 0, 1  # in this turn of the script's loop, and in the last one
        self._reads, self._idle_turns = 0, 0  # since the last flip
        self._last_flip, self._last_read = 0, 0

    # When a frame ends

    def flip(self, *_: Any, **__: Any) -> None:
        if self.surface is None:
            raise pygame.error("Display mode not set")
        has_no_clock = not self.has_waited and (self._reads or self._flips >= _MOST_FLIPS)
        if has_no_clock and self._has_drawn:
            self.pass_time(self._last_flip + USUAL_FRAME - self.now)
        if self.has_waited:
            self._flips, self._flips_in_a_frame = 0, self._flips or 1
        self._flips, self._last_flip = self._flips + 1, self.now
        self._has_drawn, self._reads, self._idle_turns = True, 0, 0
        # Some loops show their picture several times as they draw it. Only the last of those is complete.
        self._end_frame(is_complete=self._flips == self._flips_in_a_frame)

    def pump(self) -> None:
        """A loop that only reads the events leaves its picture on the screen. Each of its turns is a frame too."""
        self._idle_turns += self.now - self._last_read >= MILLISECOND
        self._reads += 1
        if self._idle_turns > 2 or self._reads > _MOST_READS:
            self._idle()
        self._last_read = self.now

    def wait(self, timeout: int = 0) -> Event:
        deadline = self.now + timeout * MILLISECOND
        while not self.events and not (timeout and self.now >= deadline):
            self._idle()
        return self.poll()

    def _idle(self) -> None:
        if not self.has_waited:
            self.pass_time(USUAL_FRAME)
        self._end_frame(is_complete=True)

    def _end_frame(self, is_complete: bool) -> None:
        if self._has_ended:
            self._unwind()
        if self._has_quit:  # pygame would raise an error here, and so end the script
            raise SystemExit
        self._runner.frames += 1
        self._frames_in_move += is_complete
        self.has_waited, self._unseen = False, []
        scopes = self._scopes(frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
        if self._score is None:
            self._in_menu(scopes)
        elif not self._read_score(scopes) or self._is_over(scopes):
            self._end(self._frame(scopes, is_last=True))
            self._unwind()
        elif is_complete and self._move_is_complete():
            self._next_move(scopes)

    def _move_is_complete(self) -> bool:
        if self._start.hold:
            return self._frames_in_move >= self._start.hold
        return self.now - self._move_start >= _SHORTEST_MOVE

    # The episode

    def _in_menu(self, scopes: variables.Scopes) -> None:
        """Begin the episode if it can begin. Otherwise tap the menu's keys."""
        menu = self._start.menu
        has_tapped_enough = self._taps > menu.least_taps or (self._taps == menu.least_taps and not self._held)
        if self._has_drawn and has_tapped_enough and self._read_score(scopes):
            if not self._is_over(scopes):
                self._next_move(scopes)
                return
            self._score, self._obstacle = None, f"no episode begins, since `{self._start.over}` is always true"
        if self.now > _LONGEST_MENU:
            self._end(Fault(self._obstacle, is_in_menu=self.surface is not None and self._has_drawn))
            self._unwind()
        if self.now >= self._next_tap:
            self._next_tap = self.now + _TAP
            if self._held:
                self._hold(frozenset())
            else:
                self._hold(frozenset([menu.keys[self._taps % len(menu.keys)]]))
                self._taps += 1

    def _next_move(self, scopes: variables.Scopes) -> None:
        self._runner.reply(self._frame(scopes, is_last=False))
        order = self._runner.next_order()
        if isinstance(order, Start):
            self._runner.next_start, self._has_ended = order, True
            self._unwind()
        if self._start.taps_keys or not self._move_start:  # a menu's key may still be down before the first move
            self._hold(frozenset())
        self._hold(order)
        self._move_start, self._frames_in_move = self.glance(), 0

    def script_has_ended(self, error: BaseException | None) -> None:
        """The script has run to its last line, or has raised this error."""
        if self._has_ended:
            return
        steps = traceback.extract_tb(error.__traceback__) if error else traceback.StackSummary()
        if error and not isinstance(error, SystemExit):
            self._end(Fault(" ".join(f"{_place_in(steps)}: {type(error).__name__}: {error}".split())[:500]))
        elif self._score is None:
            cause = f"{self._obstacle}; then the script ends" if self._has_drawn else "it ends, and never draws a frame"
            if isinstance(error, SystemExit) and isinstance(error.code, str):
                cause += f" ({_place_in(steps)}: {error.code[:200]})"
            self._end(Fault(cause, is_in_menu=self._has_drawn))
        else:  # the score may have changed since the last frame
            frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__ if error else None)]
            scopes = self._scopes(reversed(frames))
            self._read_score(scopes)
            self._is_over(scopes)
            self._end(self._frame(scopes, is_last=True))

    def _end(self, last_reply: Frame | Fault) -> None:
        self._has_ended = True
        self._runner.reply(last_reply)
        self._runner.next_start = self._runner.next_order()

    def _unwind(self) -> None:
        self._unwindings += 1
        if self._unwindings > _MOST_UNWINDINGS:
            self._runner.exit()  # the trainer starts another process
        raise _Unwind

    # What the trainer is told

    def _scopes(self, frames: Iterable[FrameType]) -> variables.Scopes:
        return variables.scopes_of(frames, self._globals)

    def _read_score(self, scopes: variables.Scopes) -> bool:
        try:
            self._score = variables.number_in(self._start.score, scopes)
        except variables.UnreadableError as problem:
            self._obstacle = f"the score `{self._start.score}` cannot be read in any frame: {problem}"
            return False
        return True

    def _is_over(self, scopes: variables.Scopes) -> bool:
        try:
            is_over = variables.truth_in(self._start.over or "False", scopes)
        except variables.UnreadableError as problem:
            self._over_problem = self._over_problem and str(problem)
            return False
        self._over_problem = ""
        return is_over

    def _frame(self, scopes: variables.Scopes, is_last: bool) -> Frame:
        assert self._score is not None
        small = cv2.cvtColor(resized(_screen(), self._start.frame_size, self._start.reduction), cv2.COLOR_BGRA2RGB)
        seconds = (self.now - self._move_start) / SECOND
        listed = variables.listed(scopes) if self._start.lists_variables else {}
        return Frame(small, self._score, is_last, seconds, self._over_problem, listed)

    # The keyboard

    def _hold(self, keys: frozenset[int]) -> None:
        released = self._held - keys
        pressed = keys if self._repeats_keys else keys - self._held
        self._held = keys
        for kind, changed in (pygame.KEYUP, released), (pygame.KEYDOWN, pressed):
            for key in sorted(changed):
                character = chr(key) if key < 128 else ""
                event = Event(kind, key=key, mod=self.get_mods(), unicode=character, scancode=0)
                self.events.append(event)
                self._unseen.append(event)

    def get_pressed(self) -> Keys:
        return Keys(self._held)

    def get_just_pressed(self) -> Keys:
        return Keys(frozenset(event.key for event in self._unseen if event.type == pygame.KEYDOWN))

    def get_just_released(self) -> Keys:
        return Keys(frozenset(event.key for event in self._unseen if event.type == pygame.KEYUP))

    def get_mods(self) -> int:
        return sum(_MODIFIERS.get(key, 0) for key in self._held)

    def set_repeat(self, delay: int = 0, interval: int = 0) -> None:
        """A key that is held then repeats once in each move."""
        self._repeats_keys = delay > 0

    # Starting and quitting pygame

    def init(self) -> tuple[int, int]:
        self._has_quit = False
        return 5, 0  # the modules that have started, and those that have failed

    def quit(self) -> None:
        self._has_quit = True

    def set_mode(self, size: Any = (0, 0), flags: int = 0, *_: Any, **__: Any) -> pygame.Surface:
        if flags & pygame.OPENGL:
            raise pygame.error("OpenGL needs a real window, so this game cannot be played here")
        self._has_quit = False
        return super().set_mode(size)

    def get_surface(self) -> pygame.Surface | None:
        return self.surface


def _screen() -> Array:
    surface = Machine.current.surface
    return bgra_of(surface) if surface else np.zeros((1, 1, 4), np.uint8)


def _place_in(steps: traceback.StackSummary) -> str:
    """Return the last of these lines that is the script's own, as "game.py, line 3"."""
    own = [step for step in steps if variables.is_own_file(step.filename)]
    return f"{Path(own[-1].filename).name}, line {own[-1].lineno}" if own else "the script"


def main() -> None:
    Runner().run()
