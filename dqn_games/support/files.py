"""Reads the files that users bring, writes files whole, and knows where the shipped data is."""

import contextlib
import io
import os
import re
import time
import tomllib
from collections.abc import Sequence
from pathlib import Path

from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError

_PACKAGE = Path(__file__).parent.parent
# A wheel has the data inside the package. A checkout has it beside the package, where users look for it.
_DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent
CONFIGS = _DATA / "configs"
PRETRAINED = _DATA / "checkpoints" / "pretrained"

MEGABYTE = 2**20


def read_bytes(path: Path, megabytes: int) -> bytes:
    limit = megabytes * MEGABYTE
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {megabytes} MB")
    return data


def read_text(path: Path, megabytes: int) -> str:
    """Read a UTF-8 file of limited size, with or without a byte-order mark, with any line ends."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, megabytes)), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path) -> NestedDict:
    text = read_text(path, megabytes=1)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # The line is quoted with escapes, since the fault may be invisible, as a no-break space is.
        place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
        line = ": " + repr(text.split("\n")[int(place[1]) - 1][:80]) if place else ""
        raise InputError(f"{path} is not valid TOML: {error}{line}") from None


def user_path(path: str | os.PathLike[str]) -> Path:
    """Check a path that a user gave, and put their home folder in place of `~`."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"{path!r:.80} is not a path")
    if not os.fspath(path):
        raise InputError("the path is empty")
    # `~name` stays a file's name unless that user has a home. Windows would guess one for any name.
    with contextlib.suppress(RuntimeError, OSError):
        first_part = Path(*Path(path).parts[:1])
        if first_part.expanduser().is_dir():
            return Path(path).expanduser()
    return Path(path)


def as_agent(run: Path) -> str:
    """Return the AGENT that can only mean this folder: `./random` is a run, and `random` a baseline."""
    plain = run.anchor or (len(run.parts) > 1 and re.fullmatch(r"\w+", run.parts[0]))
    return str(run) if plain else f".{os.sep}{run}"


def check_output(path: Path, formats: Sequence[str]) -> None:
    """Refuse a file that could not be written, before the work of making it."""
    if path.suffix[1:].lower() not in formats:
        raise InputError(f"{path} must end in {' or '.join('.' + name for name in formats)}")
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def write_synced(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut. Windows cannot open a folder, and needs no such step."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def rename(source: Path, target: Path, patience: float = 10) -> None:
    """Windows refuses to rename what an antivirus is scanning, so keep trying for `patience` seconds."""
    deadline = time.monotonic() + patience
    while True:
        try:
            source.replace(target)
            return
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.05)


def replace_file(path: Path, data: bytes) -> None:
    """Write aside, then rename: `path` holds its old content or the new, never a part."""
    aside = path.with_name(f".{path.name}.partial")
    try:
        write_synced(aside, data)
        rename(aside, path, patience=3)
    finally:
        aside.unlink(missing_ok=True)
