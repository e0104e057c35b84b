"""Opening a window, where there is a display to open it on."""

import os
import sys

import pygame

from dqn_games.support.errors import InputError

DEFAULT_SIZE = (960, 640)
SMALLEST_SIZE = (660, 440)


def has_display() -> bool:
    if sys.platform == "linux":
        if not any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY")):
            return False
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")  # Mesa's LLVM can clash with TensorFlow's
    try:
        _start_display()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("dummy", "offscreen")


def require_display(flag: str) -> None:
    """SDL's `dummy` driver counts when it is asked for by name."""
    if not has_display() and os.environ.get("SDL_VIDEODRIVER") not in ("dummy", "offscreen"):
        raise InputError(f"{flag} needs a display, and there is none")


def open_window(title: str) -> None:
    _start_display()
    pygame.display.set_caption(title)
    pygame.display.set_mode(DEFAULT_SIZE, pygame.RESIZABLE)


def _start_display() -> None:
    """A user's pygame game may have been given SDL's `dummy` driver, to keep its windows off the screen."""
    if pygame.display.get_init() and pygame.display.get_driver() == "dummy" != os.environ.get("SDL_VIDEODRIVER"):
        pygame.display.quit()
    pygame.display.init()


def keep_large_enough(event: pygame.event.Event) -> None:
    if event.type == pygame.VIDEORESIZE and (event.w < SMALLEST_SIZE[0] or event.h < SMALLEST_SIZE[1]):
        pygame.display.set_mode((max(event.w, SMALLEST_SIZE[0]), max(event.h, SMALLEST_SIZE[1])), pygame.RESIZABLE)
