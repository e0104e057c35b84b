"""Lets a pygame game run as it was written, in many copies, with no window, no sound and no waiting.

While such a game's code runs, a few of pygame's functions are replaced. `set_mode` then gives a surface in memory.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import cv2
import numpy as np
import pygame

from dqn_games.support.arrays import Array
from dqn_games.support.errors import notice

_MOST_EVENT_READS = 5000  # in one call of a game's code; at 60 frames a second, that is over a minute of play
_SCANCODES = 512  # SDL's number of keys
_USUAL_MASKS = (0xFF0000, 0x00FF00, 0x0000FF)  # of red, green and blue; in memory, blue then comes first


class Screen:
    """What one copy of a game takes for its window."""

    current: "Screen"  # that of the copy which is running
    surface: pygame.Surface | None = None
    event_reads = 0  # since the game's code was last called

    def enter(self) -> None:
        """Call this before each call of the copy's code."""
        Screen.current = self
        self.event_reads = 0


Screen.current = _newest = Screen()
_real_set_mode, _real_get_surface = pygame.display.set_mode, pygame.display.get_surface
_real_quit, _real_array3d = pygame.display.quit, pygame.surfarray.array3d


def _set_mode(size: Any = (640, 480), *_: Any, **__: Any) -> pygame.Surface:
    if _real_get_surface() is None:  # `Surface.convert` needs a display, so it gets SDL's imaginary one
        _real_quit()
        with mock.patch.dict(os.environ, SDL_VIDEODRIVER="dummy"):
            pygame.display.init()
        _real_set_mode((1, 1))
    size = tuple(size) if all(size) else (640, 480)  # (0, 0) asks for the whole desktop
    if Screen.current.surface is None or Screen.current.surface.get_size() != size:
        Screen.current.surface = _newest.surface = pygame.Surface(size, depth=32)
    return Screen.current.surface


def _array3d(surface: pygame.Surface) -> Array:
    """Give the same values as pygame does, about 20 times as fast. Its own copy takes most of a simple game's time."""
    if surface.get_bytesize() != 4 or surface.get_masks()[:3] != _USUAL_MASKS or 0 in surface.get_size():
        return _real_array3d(surface)
    rows = np.ascontiguousarray(pygame.surfarray.pixels2d(surface).T)
    channels = rows.view(np.uint8).reshape(*rows.shape, 4)
    return cv2.cvtColor(channels, cv2.COLOR_BGRA2RGB).swapaxes(0, 1)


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


class _Clock:
    """It never waits, and says that each frame took just as long as it should. So the game repeats."""

    _milliseconds = 16

    def tick(self, framerate: float = 0) -> int:
        self._milliseconds = round(1000 / framerate) if framerate else 16
        return self._milliseconds

    tick_busy_loop = tick

    def get_time(self) -> int:
        return self._milliseconds

    get_rawtime = get_time

    def get_fps(self) -> float:
        return 1000 / max(self._milliseconds, 1)


def _no_events(*_: Any, **__: Any) -> list[pygame.event.Event]:
    """A loop that runs until a key is pressed or the window is closed would never end, so it is stopped."""
    Screen.current.event_reads += 1
    if Screen.current.event_reads > _MOST_EVENT_READS:
        Screen.current.event_reads = 0
        raise RuntimeError(
            "this loop waits for an event, and none will come. "
            'Put the game loop under `if __name__ == "__main__":`, and let step play one turn of it'
        )
    return []


def _pump() -> None:
    _no_events()


def _poll(timeout: int = 0) -> pygame.event.Event:
    _no_events()
    return pygame.event.Event(pygame.NOEVENT)


def _no_keys() -> pygame.key.ScancodeWrapper:
    """Keys held in our own window must not reach the game, which would then not repeat from its actions."""
    _say_that_no_key_is_down()
    return pygame.key.ScancodeWrapper([False] * _SCANCODES)


@functools.cache  # so that it is said once
def _say_that_no_key_is_down() -> None:
    notice("Your game calls pygame.key.get_pressed, but no key is ever down. In step, use `action` in place of keys.")


def _nothing(*_: Any, **__: Any) -> None:
    """This replaces what would touch our own window, or end it."""


_REPLACEMENTS: list[tuple[Any, str, Any]] = [
    (pygame.display, "set_mode", _set_mode),
    (pygame.display, "get_surface", lambda: Screen.current.surface or _newest.surface),
    *((pygame.display, name, _nothing) for name in ("flip", "update", "set_caption", "set_icon", "quit")),
    (pygame, "init", _silent(pygame.init)),
    (pygame.mixer, "init", _silent(pygame.mixer.init)),
    (pygame, "quit", _nothing),
    (pygame.event, "get", _no_events),
    (pygame.event, "pump", _pump),
    (pygame.event, "poll", _poll),
    (pygame.event, "wait", _poll),
    (pygame.key, "get_pressed", _no_keys),
    (pygame.surfarray, "array3d", _array3d),
    (pygame.time, "Clock", _Clock),
    *((pygame.time, name, lambda milliseconds: milliseconds) for name in ("wait", "delay")),
]


@contextlib.contextmanager
def offscreen() -> Iterator[None]:
    originals = [(module, name, getattr(module, name)) for module, name, _ in _REPLACEMENTS]
    try:
        for module, name, replacement in _REPLACEMENTS:
            setattr(module, name, replacement)
        yield
    finally:
        for module, name, original in originals:
            setattr(module, name, original)
