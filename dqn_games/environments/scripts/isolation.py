"""Keeps a script's episodes apart from each other, from the user's files, and from the real clock and chance.

All of this changes the whole process for good, so only a script's own process may call it.
"""

import asyncio
import atexit
import builtins
import datetime
import functools
import gc
import io
import itertools
import os
import random
import shutil
import sqlite3
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np
import pygame

from dqn_games.environments.offscreen import REPLACEMENTS, SECOND, Machine, nothing, on_the_machine
from dqn_games.environments.scripts.variables import is_own_file
from dqn_games.own.calls import reseed

Replacement = tuple[Any, str, Any]

_CALENDAR_START = 1_700_000_000  # seconds after 1970
_CALENDAR_SPAN = 100_000_000  # an episode's date follows from its seed, since scripts take their chance from the time
_LONG_SOUND_BUFFER = 32768  # samples; the mixer's thread then hardly ever wakes


class Isolation:
    """There is one of these in a script's process."""

    def __init__(self) -> None:
        self.files = ShadowFiles()
        self._chance = np.random.default_rng(0)  # for the generators that the script makes without a seed
        self._calendar = 0
        self._search_path = list(sys.path)
        self._modules = set(sys.modules)
        self._event_types = itertools.count()

        pygame.mixer.pre_init(buffer=_LONG_SOUND_BUFFER)
        pygame.init()
        pygame.font.get_fonts()  # the first search for fonts takes real time
        Machine().set_mode()
        changes = [*REPLACEMENTS, *self._pygame(), *_sounds(), *self._time(), *self._python(), *self.files.changes()]
        for module, name, replacement in changes:
            setattr(module, name, replacement)
        gc.freeze()  # so that collecting an episode's garbage need not look at the libraries

    def fresh_main(self, file: Path, seed: int) -> dict[str, Any]:
        """Forget the last episode, and return the globals in which the script runs as Python would run it."""
        main = sys.modules["__main__"] = ModuleType("__main__")
        main.__file__ = str(file)
        for name in sys.modules.keys() - self._modules:
            members = getattr(sys.modules[name], "__dict__", {})
            is_a_bare_folder = "__path__" in members and (file.parent / name.replace(".", "/")).is_dir()
            if is_a_bare_folder or is_own_file(members.get("__file__") or "<built in>"):
                del sys.modules[name]
        gc.collect()
        self.files.forget()

        os.chdir(file.parent)
        sys.path[:], sys.argv[:] = [str(file.parent), *self._search_path], [str(file)]
        reseed(seed)
        self._chance = np.random.default_rng(seed)
        self._calendar = _CALENDAR_START + seed % _CALENDAR_SPAN
        self._event_types = itertools.count(pygame.USEREVENT + 1)
        return vars(main)

    def _pygame(self) -> list[Replacement]:
        """pygame stays started between episodes, and an image is read from its file only once."""
        load_image, load_once, save_image = pygame.image.load, functools.cache(pygame.image.load), pygame.image.save

        def load(file: Any, *more: Any) -> pygame.Surface:
            place = self.files.place_of(file, writes=False)
            if place is file and isinstance(file, str | os.PathLike):
                return load_once(Path(file).absolute()).copy()
            return load_image(place, *more)

        def save(surface: pygame.Surface, file: Any, *more: Any) -> None:
            save_image(surface, self.files.place_of(file, writes=True), *more)

        keys = ("get_mods", "set_repeat", "get_just_pressed", "get_just_released")
        answers: list[Replacement] = [
            (pygame.key, "get_focused", lambda: True),
            (pygame.joystick, "get_count", lambda: 0),
            (pygame.event, "custom_type", lambda: next(self._event_types)),
        ]
        return [
            *answers,
            *((pygame, name, on_the_machine(name)) for name in ("init", "quit")),
            *((module, "quit", nothing) for module in (pygame.font, pygame.mixer)),
            *((pygame.key, name, on_the_machine(name)) for name in keys if hasattr(pygame.key, name)),
            (pygame.mouse, "set_cursor", nothing),
            (pygame.image, "load", load),
            (pygame.image, "save", save),
        ]

    def _time(self) -> list[Replacement]:
        def seconds() -> float:
            return Machine.current.glance() / SECOND

        def date() -> float:
            return self._calendar + seconds()

        def nanoseconds(clock: Callable[[], float]) -> int:
            return round(clock() * 1e9)

        def sleep(length: float) -> None:
            Machine.current.pass_time(round(length * SECOND))

        async def sleep_in_a_task(delay: float, result: Any = None, real_sleep: Any = asyncio.sleep) -> Any:
            if delay > 0:
                sleep(delay)
            return await real_sleep(0, result)

        class DateTime(datetime.datetime):
            @classmethod
            def now(cls, tz: datetime.tzinfo | None = None) -> Self:
                return cls.fromtimestamp(date(), tz)

        clocks = {"time": date, "monotonic": seconds, "perf_counter": seconds, "process_time": seconds}
        return [
            *((time, name, clock) for name, clock in clocks.items()),
            *((time, f"{name}_ns", functools.partial(nanoseconds, clock)) for name, clock in clocks.items()),
            (time, "sleep", sleep),
            (asyncio, "sleep", sleep_in_a_task),
            (datetime, "datetime", DateTime),
        ]

    def _python(self) -> list[Replacement]:
        real_seed = random.Random.seed

        def random_bits(bits: int = 128) -> int:
            return int(self._chance.integers(2**63))

        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            real_seed(generator, random_bits() if a is None else a, version)

        return [
            (random.Random, "seed", seed),
            (random, "seed", functools.partial(seed, random.seed.__self__)),  # type: ignore[attr-defined]
            (np.random.bit_generator, "randbits", random_bits),
            (SourceFileLoader, "get_code", functools.cache(SourceFileLoader.get_code)),  # a module is compiled once
            (atexit, "register", lambda function, *_, **__: function),  # it would keep each episode in memory
            (os, "_exit", sys.exit),
            (builtins, "input", _refusal("it waits for typed text, and nobody is there to type")),
            (threading.Thread, "start", _refusal("a thread cannot follow the game's time; use pygame.time.set_timer")),
        ]


def _refusal(reason: str) -> Callable[..., None]:
    def refuse(*_: Any, **__: Any) -> None:
        raise RuntimeError(reason)

    return refuse


def _sounds() -> list[Replacement]:
    """No sound is read or played, since that takes real time."""

    class Silence(pygame.mixer.Sound):
        def __init__(self, *_: Any, **__: Any) -> None:
            super().__init__(buffer=bytes(4))

    music = ("load", "play", "queue", "fadeout", "rewind", "set_pos")
    return [
        (pygame.mixer, "Sound", Silence),
        (pygame.mixer, "get_busy", lambda: False),
        *((pygame.mixer.music, name, nothing) for name in music),
    ]


class ShadowFiles:
    """A file that the script changes gets a shadow: a temporary copy, which the script uses until the episode ends."""

    def __init__(self) -> None:
        self._folder = ""  # it is made when the first shadow is
        self._shadows: dict[str, str] = {}  # by the real file's path
        self._names = itertools.count()
        self._is_ours = False  # true while we use files ourselves

    def changes(self) -> list[Replacement]:
        """Return the replacements for the functions that take a path."""

        def opens_to_write(mode: str = "r", *_: Any, **__: Any) -> bool:
            return bool(set(mode) & set("wax+"))

        def has_writing_flags(flags: int, *_: Any, **__: Any) -> bool:
            return bool(flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT))

        def always(*_: Any, **__: Any) -> bool:
            return True

        writes: dict[tuple[Any, str], Callable[..., bool | None]] = {
            (builtins, "open"): opens_to_write,
            (io, "open"): opens_to_write,
            (os, "open"): has_writing_flags,
            (sqlite3, "connect"): always,
            **{(os, name): always for name in ("remove", "unlink", "mkdir", "rmdir", "chmod", "utime", "truncate")},
            **{(os, name): nothing for name in ("stat", "lstat", "access", "listdir")},
            **{(os.path, name): nothing for name in ("exists", "isfile", "isdir")},
        }
        for name in ("_dbm", "_gdbm", "dbm.sqlite3"):  # `shelve` then keeps its data through `open`
            sys.modules[name] = None  # type: ignore[assignment]
        return [
            *((module, name, self._shadowed(getattr(module, name), test)) for (module, name), test in writes.items()),
            *((os, name, functools.partial(self._move, getattr(os, name))) for name in ("rename", "replace")),
        ]

    def forget(self) -> None:
        self._shadows.clear()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _shadowed(self, function: Callable[..., Any], writes: Callable[..., bool | None]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            names = [name for name in ("file", "path", "database") if name in keywords]
            if not (arguments or names) or keywords.get("dir_fd") is not None:
                return function(*arguments, **keywords)
            path, *others = arguments or [keywords.pop(names[0])]
            return function(self.place_of(path, bool(writes(*others, **keywords))), *others, **keywords)

        return functools.partial(call)  # like a built-in function, this does not become a method in a class

    def _move(self, function: Callable[..., None], source: Any, target: Any) -> None:
        function(self.place_of(source, writes=True), self.place_of(target, writes=True))

    def place_of(self, path: Any, writes: bool) -> Any:
        """Return the path to use in place of `path`."""
        if self._is_ours or not isinstance(path, str | bytes | os.PathLike) or path in (os.devnull, ":memory:"):
            return path
        real = os.path.normcase(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100 (a Path would keep "..")
        is_temporary = self._folder and real.startswith(os.path.normcase(self._folder))
        if writes and real not in self._shadows and not is_temporary:
            self._shadows[real] = self._new_shadow(Path(real))
        return self._shadows.get(real, path)

    def _new_shadow(self, real: Path) -> str:
        self._is_ours = True
        try:
            self._folder = self._folder or tempfile.mkdtemp(prefix="dqn-games-")
            shadow = Path(self._folder, f"{next(self._names)}-{real.name}")
            shadow.parent.mkdir(exist_ok=True)
            if real.is_dir():
                shadow.mkdir()
            elif real.is_file():
                shadow.write_bytes(real.read_bytes())
            return str(shadow)
        finally:
            self._is_ours = False
