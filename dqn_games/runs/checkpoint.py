"""A checkpoint: a folder with a file per array, and a manifest that holds the rest and the checksums."""

import hashlib
import io
import json
import lzma
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError
from dqn_games.support.files import rename, sync_folder, write_synced

FORMAT = 1
MANIFEST = "manifest.json"
PARTIAL = ".partial"
REMOVED = ".removed-"


class DamagedError(Exception):
    """A checkpoint's file is missing, or is not what was written."""


def write(folder: Path, state: NestedDict, compress: bool = False) -> None:
    """Write aside, sync, then rename: `folder` appears whole or not at all."""
    aside = folder.with_name(PARTIAL)
    shutil.rmtree(aside, ignore_errors=True)
    try:
        aside.mkdir(exist_ok=True)
        stored = _store(state, aside, [], compress)
        manifest = {"format": FORMAT, "sha256": _digest(json.dumps(stored).encode()), "state": stored}
        write_synced(aside / MANIFEST, json.dumps(manifest, indent=1).encode())
        sync_folder(aside)
        rename(aside, folder)
        sync_folder(folder.parent)
    finally:
        shutil.rmtree(aside, ignore_errors=True)


def remove(folder: Path, patience: float = 10) -> None:
    """Rename first, so that a kill leaves no half-deleted checkpoint. A link is never followed."""
    if folder.is_symlink():
        folder.unlink()
    else:
        for left_over in folder.parent.glob(f"{REMOVED}*"):
            shutil.rmtree(left_over, ignore_errors=True)
        rename(folder, aside := folder.with_name(REMOVED + folder.name), patience)
        shutil.rmtree(aside)


def read_manifest(folder: Path) -> NestedDict:
    """The state, with a reference in place of each array. `load` follows them."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version = manifest["format"]
        newer = version > FORMAT
        whole = newer or _digest(json.dumps(manifest["state"]).encode()) == manifest["sha256"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        raise DamagedError(f"{MANIFEST} is missing or unreadable") from None
    if newer:
        raise InputError(f"{folder} is in format {version}, and this release reads up to {FORMAT}; upgrade dqn-games")
    if not whole:
        raise DamagedError(f"{MANIFEST} fails its checksum")
    return dict(manifest["state"])


def load(folder: Path, node: Any) -> Any:
    """Any part of a manifest's state, with its files read and checked."""
    if not isinstance(node, dict):
        return node
    if "$file" not in node:
        return {key: load(folder, value) for key, value in node.items()}
    name = Path(node["$file"]).name
    try:
        data = (folder / name).read_bytes()
    except FileNotFoundError:
        raise DamagedError(f"{name} is missing") from None
    if _digest(data) != node["sha256"]:
        raise DamagedError(f"{name} fails its checksum")
    if name.endswith(".xz"):
        name, data = name.removesuffix(".xz"), lzma.decompress(data)
    return np.load(io.BytesIO(data), allow_pickle=False) if name.endswith(".npy") else data


def _store(node: Any, folder: Path, keys: list[str], compress: bool) -> Any:
    if isinstance(node, dict):
        return {key: _store(value, folder, [*keys, key], compress) for key, value in node.items()}
    if isinstance(node, np.ndarray):
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(node), allow_pickle=False)
        node, keys = buffer.getvalue(), [*keys, "npy"]
        if compress:
            node, keys = lzma.compress(node), [*keys, "xz"]
    if not isinstance(node, bytes):
        return node
    write_synced(folder / ".".join(keys), node)
    return {"$file": ".".join(keys), "sha256": _digest(node)}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
