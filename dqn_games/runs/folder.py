"""A run's folder knows which checkpoints it holds, which one to trust, and who may write to it."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, TypeVar

import filelock

from dqn_games.runs import checkpoint
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, SideJob, flag, notice
from dqn_games.support.files import rename

RUNS = Path("checkpoints")
LOCK = ".lock"

Kind = Literal["step", "best", "earlier"]
T = TypeVar("T")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self._typed, self._absolute = path, path.absolute()
        self._damaged: set[Path] = set()
        self._pruning = SideJob(f"Removing an old checkpoint from {path}")

    @property
    def path(self) -> Path:
        """This is the path as it was typed, until a callback or a game changes the working directory."""
        with contextlib.suppress(OSError):  # the working directory may have been deleted
            if self._typed.absolute() == self._absolute:
                return self._typed
        return self._absolute

    @property
    def config_file(self) -> Path:
        return self.path / "config.toml"

    @classmethod
    def numbered(cls, game: str, preset: str) -> "RunFolder":
        """Make the first free `checkpoints/<game>-<preset>-<n>`. Two trainers never get the same."""
        RUNS.mkdir(exist_ok=True)
        numbers = itertools.count(1)
        while True:
            path = RUNS / f"{game}-{preset}-{next(numbers)}"
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                return cls(path)

    def holds_run(self) -> bool:
        return self.config_file.is_file() or bool(self.checkpoints())

    def refuse_unless_free(self) -> None:
        """A new run needs a folder that is empty, or that can be made."""
        path = self.path
        if self.holds_run():
            advice = f"continue it with {flag('resume')}, or choose another {flag('run')}"
            raise InputError(f"{path} already holds a run; {advice}")
        if any(part.exists() and not part.is_dir() for part in (path, *path.parents)):
            raise InputError(f"{path} cannot be a run folder: a file is in the way")
        if path.is_dir() and any(not entry.name.startswith(".") for entry in path.iterdir()):
            raise InputError(f"{path} holds other files; choose a new or empty folder for {flag('run')}")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The one process that writes here holds this lock. The system frees it when that process dies."""
        try:
            held = filelock.FileLock(self._absolute / LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"another trainer is using {self.path}") from None
        with held:
            yield

    def checkpoints(self, kind: Kind = "step") -> list[Path]:
        """Return the checkpoints of one kind, the newest first."""
        entries = self.path.iterdir() if self.path.is_dir() else []
        found = [entry for entry in entries if re.fullmatch(rf"{kind}-[0-9]+", entry.name)]
        return sorted(found, key=step_of, reverse=True)

    def read(self, load: Callable[[Path, NestedDict], T], kind: Kind = "step") -> T:
        """Return `load(checkpoint, manifest)` of the newest checkpoint that is whole. Damaged ones are named."""
        tried: set[Path] = set()
        # They are listed afresh each time, since a trainer may be adding and pruning meanwhile.
        while path := next((p for p in self.checkpoints(kind) if p not in tried), None):
            tried.add(path)
            try:
                return load(path, checkpoint.read_manifest(path))
            except checkpoint.DamagedError as error:
                if path.exists() and path not in self._damaged:
                    self._damaged.add(path)
                    notice(f"Checkpoint {path} is damaged ({error}); trying the one before it.")
        if tried:
            raise InputError(f"every checkpoint in {self.path} is damaged")
        if kind == "best":
            raise InputError(f"{self.path} has no best checkpoint: it has not been evaluated (see eval.every)")
        raise InputError(f"{self.path} holds no checkpoint")

    def save(self, state: NestedDict, keep: int, kind: Kind = "step") -> None:
        """Older checkpoints go only once the new one is whole on disk."""
        path = self.path / f"{kind}-{state['step']:012d}"
        if path.exists():
            checkpoint.remove(path)
        checkpoint.write(path, state)
        others = [other for other in self.checkpoints(kind) if other != path]
        for old in others[keep - 1 :]:
            with self._pruning:
                checkpoint.remove(old, patience=0 if self._pruning.failed else 2)

    def set_aside_after(self, step: int) -> None:
        """A resume from `step` has found the later checkpoints damaged. They stay, under another name."""
        for path in self.checkpoints():
            if step_of(path) > step:
                names = (path.with_name(f"damaged-{n}-{path.name}") for n in itertools.count(1))
                rename(path, next(name for name in names if not name.exists()))


def step_of(path: Path) -> int:
    return int(path.name.partition("-")[2])
