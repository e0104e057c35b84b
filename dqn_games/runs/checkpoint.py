"""A checkpoint: a folder with a file per array, and a manifest that holds the rest and the checksums."""

import hashlib
import io
import json
import lzma
import math
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.runs import migrate
from dqn_games.runs.settings import Config, flatten
from dqn_games.runs.validation import validate
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError
from dqn_games.support.files import rename, sync_folder, write_synced

FORMAT = 2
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
    """Return the state in today's format, with a reference in place of each array. `load` follows them."""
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
    if version == 1:
        return migrate.from_format_1(manifest["state"], partial(load, folder))
    return dict(manifest["state"])


def load(folder: Path, node: Any) -> Any:
    """Return any part of a manifest's state, with its files read and checked."""
    if callable(node):  # `migrate` works this part out when it is wanted
        return node()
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


# What a state says about its run.


def config_of(manifest: NestedDict) -> Config:
    return validate(dict(flatten(manifest["config"])))


def origin_of(state: NestedDict) -> NestedDict:
    """Return the stored origin, which `identity.py` describes, with how it `stopped` if that was not at its end."""
    origin = dict(state["origin"])
    if "eval_score" in state:
        origin["stopped"] = "at its best"
    elif state["step"] < state["config"]["steps"]:
        by_the_clock = state["seconds"] >= origin.get("max_time", math.inf)
        origin["stopped"] = f"after {origin['max_time']:g}s" if by_the_clock else f"at step {state['step']}"
    return origin


def weights_only(state: NestedDict) -> NestedDict:
    """Return what play needs of a full state or manifest."""
    agents = {
        seat: {"q": {"weights": agent["q"]["weights"]}, "progress": agent["progress"]}
        for seat, agent in state["agents"].items()
    }
    about = ("config", "step", "seconds", "inherited_updates", "inherited_steps", "fingerprint", "origin")
    weights = {key: state[key] for key in about}
    if "eval_score" in state:  # only the best checkpoint has one
        weights["eval_score"] = state["eval_score"]
    if "games" in state:  # only an environment says whether it has masks
        weights["had_masks"] = state["games"].get("has_masks", False)
    else:
        weights["had_masks"] = state["had_masks"]
    return {**weights, "agents": agents}


def load_weights(folder: Path, manifest: NestedDict) -> NestedDict:
    return dict(load(folder, weights_only(manifest)))


def updates_of(state: NestedDict) -> int:
    """Return the updates behind these weights, with those of the agent that `--init` started from."""
    return int(state["inherited_updates"] + sum(agent["progress"]["updates"] for agent in state["agents"].values()))


def steps_of(state: NestedDict) -> int:
    """Return the moves that these weights learned from, with those of every earlier `--init` stage."""
    return int(state["step"] + state["inherited_steps"])
