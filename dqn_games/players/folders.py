"""Finds stored weights: RUN, RUN:best, pretrained and pretrained:PRESET."""

import os
from pathlib import Path

from dqn_games.games.game import Game
from dqn_games.players import baselines
from dqn_games.runs import checkpoint, stored
from dqn_games.runs.folder import RUNS, Kind, RunFolder
from dqn_games.runs.games import DEFAULT_GAME
from dqn_games.runs.own_network import with_network
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, notice, unknown
from dqn_games.support.files import PRETRAINED, expand_home

_STRONGEST_FIRST = ("long", "strong", "pixels", "classic")


def read_stored(name: str, game: Game | None) -> tuple[str, NestedDict]:
    """An agent's full name, and its weights-only state."""
    if is_shipped(name):
        game_name = game.name if game else DEFAULT_GAME
        preset = _shipped_preset(name.strip().lower(), game_name)
        return f"pretrained:{preset}", RunFolder(PRETRAINED / f"{game_name}-{preset}").read(stored.load_weights)
    path = name
    kind: Kind = "step"
    if name.lower().endswith(":best") and not _holds_run(name):
        path, kind = name[: -len(":best")], "best"
    if not _holds_run(path):
        if Path(path).name.startswith(("step-", "best-")) and _holds_run(run := str(Path(path).parent)):
            raise InputError(f"{path} is inside a run folder; name {run} for its latest weights, or {run}:best")
        if os.path.exists(_folder(path)):  # noqa: PTH110 (false for any impossible path)
            raise InputError(f"{path} is not a run folder: it holds no config.toml and no checkpoint")
        known = ["pretrained", *baselines.homes(), *(str(folder.path) for folder in _runs())]
        raise unknown("agent or run folder", path, known)
    return name, RunFolder(_folder(path)).read(stored.load_weights, kind)


def is_shipped(name: str) -> bool:
    """pretrained or pretrained:PRESET"""
    return baselines.family(name) == "pretrained" and not _holds_run(name)


def shipped_presets(game: str) -> list[str]:
    return [preset for preset in _STRONGEST_FIRST if (PRETRAINED / f"{game}-{preset}").is_dir()]


def is_run(name: str) -> bool:
    """RUN or RUN:best"""
    return _holds_run(name) or (name.lower().endswith(":best") and _holds_run(name[: -len(":best")]))


def is_folder(name: str) -> bool:
    return os.path.isdir(_folder(name))  # noqa: PTH112 (false for any impossible path)


def latest_run(game: Game) -> str | None:
    """This game's most recently saved run under ./checkpoints/ that has learned anything."""
    saved = []
    for folder in _runs():
        try:
            path, manifest = folder.read(lambda path, manifest: (path, manifest))
            config = stored.config_of(manifest)
            if config.game.title != game.name:
                continue
            with_network(config, None)  # which refuses a run whose code must be named
            if stored.updates_of(manifest):
                saved.append(((path / checkpoint.MANIFEST).stat().st_mtime_ns, str(folder.path)))
            else:
                notice(f"Passing over {folder.path}: it is untrained.")
        except (InputError, OSError) as error:
            notice(f"Passing over {folder.path}: {error}")
    return max(saved)[1] if saved else None


def _runs() -> list[RunFolder]:
    paths = sorted(RUNS.iterdir()) if RUNS.is_dir() else []
    return [RunFolder(path) for path in paths if _holds_run(str(path))]


def _holds_run(path: str) -> bool:
    try:
        return bool(path) and RunFolder(_folder(path)).holds_run()
    except (OSError, ValueError, RuntimeError):  # a name that cannot be a path
        return False


def _folder(path: str) -> Path:
    return Path(expand_home(path))


def _shipped_preset(name: str, game: str) -> str:
    shipped = shipped_presets(game)
    if not shipped:
        raise InputError(f"no agent is shipped for {game}; train one with dqn-train")
    preset = name.partition(":")[2] if ":" in name else shipped[0]
    if preset not in shipped:
        raise unknown(f"shipped {game} agent", preset, shipped)
    return preset
