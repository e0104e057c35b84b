"""A run folder: which checkpoints it holds, which one to trust, and who may write to it."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, TypeVar

import filelock

from dqn_games.runs import checkpoint
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, SideJob, notice
from dqn_games.support.files import AnchoredPath, rename

RUNS = Path("checkpoints")
LOCK = ".lock"

Kind = Literal["step", "best", "earlier"]
T = TypeVar("T")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self._path = AnchoredPath(path)
        self._damaged: set[Path] = set()
        self._pruning = SideJob(f"Removing an old checkpoint from {path}")

    @property
    def path(self) -> Path:
        return self._path.now()

    @property
    def config_file(self) -> Path:
        return self.path / "config.toml"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.csv"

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

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Held by the one process that writes here. The system frees it when that process dies."""
        try:
            held = filelock.FileLock(self._path.absolute / LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"another trainer is using {self.path}") from None
        with held:
            yield

    def checkpoints(self, kind: Kind = "step") -> list[Path]:
        """Newest first."""
        entries = self.path.iterdir() if self.path.is_dir() else []
        return sorted((p for p in entries if re.fullmatch(rf"{kind}-[0-9]+", p.name)), key=step_of, reverse=True)

    def read(self, load: Callable[[Path, NestedDict], T], kind: Kind = "step") -> T:
        """`load(checkpoint, manifest)` of the newest checkpoint that is whole. Damaged ones are named."""
        tried: set[Path] = set()
        # Listed afresh each time, since a trainer may be adding and pruning meanwhile.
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
        for old in [p for p in self.checkpoints(kind) if p != path][keep - 1 :]:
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
