"""Lets a pygame game run as it was written, in many copies, with no window, no sound and no waiting.

Each copy has a `Machine`: an imaginary computer with its own screen, clock, events and keys. While a game's code runs,
the functions of pygame that would use the real computer use that one instead. A Gymnasium class runs so in our own
process. A script has a process to itself, and a subclass of `Machine` which also plays it (`scripts/runner.py`).
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import cv2
import numpy as np
import pygame
from pygame.event import Event

from dqn_games.support.arrays import Array
from dqn_games.support.errors import notice

# A machine counts its time in whole microseconds, so that no rounding depends on how long it has run.
MILLISECOND, SECOND = 1000, 1_000_000
USUAL_FRAME = round(SECOND / 60)  # is how long a frame lasts if the game does not say
_MINUTE = 60 * SECOND
_GLANCE = 2  # reading the clock takes so long, so that no frame seems to take no time
_MOST_GLANCES = 1000  # with no other time passing; a game that makes more is watching the clock in a loop

_DESKTOP = (640, 480)
_MOST_EVENT_READS = 5000  # in one call of a game's code; at 60 frames a second, that is over a minute of play
_SCANCODES = 512  # SDL's number of keys
_USUAL_MASKS = (0xFF0000, 0x00FF00, 0x0000FF)  # of red, green and blue; in memory, blue then comes first


class Keys:
    """This is what `pygame.key.get_pressed` gives: `keys[pygame.K_UP]` says whether that key is down."""

    def __init__(self, down: frozenset[int] = frozenset()) -> None:
        self._down = down

    def __getitem__(self, key: int) -> bool:
        return key in self._down

    def __len__(self) -> int:
        return _SCANCODES

    def __iter__(self) -> Iterator[bool]:
        """Games go through all keys to learn whether any is down."""
        return (place < len(self._down) for place in range(_SCANCODES))


class _Timer(NamedTuple):
    event: Event
    interval: int
    due: int
    loops: int  # 0 repeats it for ever


class Machine:
    """Most methods stand in for pygame's functions of the same names."""

    current: "Machine"  # that of the copy which is running
    steps_a_second: float = 60

    def __init__(self, earlier: "Machine | None" = None) -> None:
        """A game's file may have made a screen and set timers as it loaded, on an `earlier` machine."""
        self.surface: pygame.Surface | None = None
        self.now = self.episode_start = 0
        self.events: list[Event] = []
        self.has_waited = False  # in this step or frame
        self.is_paused = False
        self._timers: dict[int, _Timer] = dict(earlier._timers) if earlier else {}  # by the type of event
        self._event_reads = 0  # since the game's code was last called
        self._glances = 0

    # What we do with a machine

    def enter(self) -> None:
        """Call this before each call of the copy's code."""
        Machine.current = self
        self._event_reads = 0

    def start_episode(self) -> None:
        """Nothing is left of the last episode. A game may remember a time, so the clock jumps on and never back."""
        self.now = self.episode_start = (self.now // _MINUTE + 2) * _MINUTE
        self.events.clear()
        self._timers = {kind: timer._replace(due=self.now + timer.interval) for kind, timer in self._timers.items()}
        self.has_waited, self._glances = False, 0

    def end_step(self) -> None:
        """Time passes in a step even if the game does not wait by itself."""
        if not self.has_waited:
            self.pass_time(round(SECOND / self.steps_a_second))
        self.has_waited = False

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Inside the block, the copy's code runs on this machine, but no time passes and no event is taken."""
        self.enter()
        now, self.is_paused = self.now, True
        try:
            yield
        finally:
            self.now, self.is_paused = now, False

    def pass_time(self, length: int) -> None:
        if self.is_paused:
            return
        self.now += max(0, length)
        self.has_waited, self._glances = True, 0
        while self._timers and (timer := min(self._timers.values(), key=lambda one: one.due)).due <= self.now:
            self.events.append(timer.event)
            if timer.loops == 1:
                del self._timers[timer.event.type]
            else:
                later = timer._replace(due=timer.due + timer.interval, loops=max(0, timer.loops - 1))
                self._timers[timer.event.type] = later

    def glance(self) -> int:
        """Read the clock."""
        self._glances += 1
        self.now += _GLANCE if self._glances < _MOST_GLANCES else MILLISECOND
        return self.now

    # pygame.display

    def set_mode(self, size: Any = (0, 0), flags: int = 0, *_: Any, **__: Any) -> pygame.Surface:
        global _newest_surface
        if _real_get_surface() is None:  # `Surface.convert` needs a display, so it gets SDL's imaginary one
            _real_quit()
            with mock.patch.dict(os.environ, SDL_VIDEODRIVER="dummy"):
                pygame.display.init()
            _real_set_mode((1, 1))
        size = tuple(map(int, size)) if all(size) else _DESKTOP  # (0, 0) asks for the whole desktop
        if self.surface is None or self.surface.get_size() != size:
            self.surface = _newest_surface = pygame.Surface(size, depth=32)
        return self.surface

    def get_surface(self) -> pygame.Surface | None:
        """A class may use a screen that its file made, outside any copy."""
        return self.surface or _newest_surface

    def get_window_size(self) -> tuple[int, int]:
        return self.surface.get_size() if self.surface else _DESKTOP

    def display_info(self) -> SimpleNamespace:
        width, height = self.get_window_size()
        return SimpleNamespace(current_w=width, current_h=height, bitsize=32, bytesize=4, hw=0, wm=1, video_mem=0)

    def flip(self, *_: Any, **__: Any) -> None:
        """A class gives its picture in `render`, so this does nothing."""

    # pygame.time

    def get_ticks(self) -> int:
        return self.glance() // MILLISECOND

    def delay(self, milliseconds: float) -> int:
        self.pass_time(round(milliseconds * MILLISECOND))
        return int(milliseconds)

    def set_timer(self, event: Event | int, millis: float, loops: int = 0) -> None:
        event = Event(event) if isinstance(event, int) else event
        interval = int(millis) * MILLISECOND
        self._timers.pop(event.type, None)
        if interval > 0:
            self._timers[event.type] = _Timer(event, interval, self.now + interval, loops)

    # pygame.event and pygame.key

    def pump(self) -> None:
        """Each look at the events comes here. A loop that runs until a key is pressed would never end."""
        self._event_reads += 1
        if self._event_reads > _MOST_EVENT_READS:
            self._event_reads = 0
            raise RuntimeError(
                "this loop waits for an event, and none will come. "
                'Put the game loop under `if __name__ == "__main__":`, and let step play one turn of it'
            )

    def get(self, eventtype: Any = None, pump: bool = True, exclude: Any = None) -> list[Event]:
        self.pump()
        if self.is_paused:
            return []
        taken, kept = [], []
        for event in self.events:
            is_wanted = eventtype is None or _is_among(event, eventtype)
            if is_wanted and not _is_among(event, exclude):
                taken.append(event)
            else:
                kept.append(event)
        self.events = kept
        return taken

    def peek(self, eventtype: Any = None, pump: bool = True) -> bool:
        self.pump()
        return any(eventtype is None or _is_among(event, eventtype) for event in self.events)

    def poll(self) -> Event:
        if not self.events:
            self.pump()
        return self.events.pop(0) if self.events and not self.is_paused else Event(pygame.NOEVENT)

    def wait(self, timeout: int = 0) -> Event:
        """No key will come, so only a timer is worth waiting for."""
        if self._timers and not self.events:
            until_due = min(timer.due for timer in self._timers.values()) - self.now
            self.pass_time(min(until_due, timeout * MILLISECOND or until_due))
        return self.poll()

    def post(self, event: Event) -> bool:
        self.events.append(event)
        return True

    def get_pressed(self) -> Keys:
        """Keys held in our own window must not reach the game, which would then not repeat from its actions."""
        _say_that_no_key_is_down()
        return Keys()


class Clock:
    """This stands in for pygame's clock. It waits in the time of the machine that is running."""

    def __init__(self) -> None:
        self._last_tick = -1
        self._milliseconds = 0

    def tick(self, framerate: float = 0) -> int:
        machine = Machine.current
        frame = round(SECOND / framerate) if framerate > 0 else 0
        is_of_this_episode = machine.episode_start <= self._last_tick <= machine.now
        passed = machine.now - self._last_tick if is_of_this_episode else 0
        if frame:
            machine.pass_time(frame - passed)
        self._milliseconds = round((max(passed, frame) or USUAL_FRAME) / MILLISECOND) or 1
        if not machine.is_paused:
            self._last_tick = machine.now
        return self._milliseconds

    tick_busy_loop = tick

    def get_time(self) -> int:
        return self._milliseconds

    get_rawtime = get_time

    def get_fps(self) -> float:
        return 1000 / self._milliseconds if self._milliseconds else 60.0


Machine.current = Machine()
_newest_surface: pygame.Surface | None = None
_real_set_mode, _real_get_surface = pygame.display.set_mode, pygame.display.get_surface
_real_quit, _real_array3d = pygame.display.quit, pygame.surfarray.array3d


def _is_among(event: Event, types: Any) -> bool:
    """pygame takes one type of event, or several."""
    return types is not None and (event.type == types if isinstance(types, int) else event.type in types)


def _array3d(surface: pygame.Surface) -> Array:
    """Give the same values as pygame does, about 20 times as fast. Its own copy takes most of a simple game's time."""
    if surface.get_bytesize() != 4 or surface.get_masks()[:3] != _USUAL_MASKS or 0 in surface.get_size():
        return _real_array3d(surface)
    return cv2.cvtColor(bgra_of(surface), cv2.COLOR_BGRA2RGB).swapaxes(0, 1)


def bgra_of(surface: pygame.Surface) -> Array:
    """Return a screen's own memory as uint8 [height, width, 4]. The surface is locked as long as that is kept."""
    rows = np.ascontiguousarray(pygame.surfarray.pixels2d(surface).T)
    return rows.view(np.uint8).reshape(*rows.shape, 4)


def _silent(start: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function that starts the mixer use SDL's imaginary sound card, unless the user has named a driver."""

    def start_silently(*arguments: Any, **keywords: Any) -> Any:
        if pygame.mixer.get_init() or "SDL_AUDIODRIVER" in os.environ:
            return start(*arguments, **keywords)
        os.environ["SDL_AUDIODRIVER"] = "dummy"
        try:
            return start(*arguments, **keywords)
        finally:
            del os.environ["SDL_AUDIODRIVER"]

    return start_silently


@functools.cache  # so that it is said once
def _say_that_no_key_is_down() -> None:
    notice("Your game calls pygame.key.get_pressed, but no key is ever down. In step, use `action` in place of keys.")


def nothing(*_: Any, **__: Any) -> None:
    """This replaces what would touch our own window, or end it."""


def on_the_machine(method: str) -> Callable[..., Any]:
    """Return a function that calls this method of whichever machine is running then."""
    return lambda *arguments, **keywords: getattr(Machine.current, method)(*arguments, **keywords)


REPLACEMENTS: list[tuple[Any, str, Any]] = [
    *((pygame.display, name, on_the_machine(name)) for name in ("set_mode", "get_surface", "get_window_size", "flip")),
    (pygame.display, "update", on_the_machine("flip")),
    (pygame.display, "Info", on_the_machine("display_info")),
    (pygame.display, "get_desktop_sizes", lambda: [_DESKTOP]),
    *((pygame.display, name, nothing) for name in ("set_caption", "set_icon", "toggle_fullscreen", "quit")),
    (pygame, "init", _silent(pygame.init)),
    (pygame.mixer, "init", _silent(pygame.mixer.init)),
    (pygame, "quit", nothing),
    *((pygame.event, name, on_the_machine(name)) for name in ("pump", "get", "peek", "poll", "wait", "post")),
    (pygame.event, "clear", on_the_machine("get")),
    (pygame.key, "get_pressed", on_the_machine("get_pressed")),
    (pygame.surfarray, "array3d", _array3d),
    *((pygame.time, name, on_the_machine(name)) for name in ("get_ticks", "delay", "set_timer")),
    (pygame.time, "wait", on_the_machine("delay")),
    *((module, "Clock", Clock) for module in (pygame.time, pygame) if hasattr(module, "Clock")),  # pygame-ce has both
]


@contextlib.contextmanager
def offscreen() -> Iterator[None]:
    originals = [(module, name, getattr(module, name)) for module, name, _ in REPLACEMENTS]
    try:
        for module, name, replacement in REPLACEMENTS:
            setattr(module, name, replacement)
        yield
    finally:
        for module, name, original in originals:
            setattr(module, name, original)
