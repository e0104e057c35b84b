"""What AGENT means: RUN, RUN:best, pretrained, pretrained:PRESET, or a baseline."""

import os
from pathlib import Path
from typing import NamedTuple

from dqn_games.arrays import Tree
from dqn_games.errors import InputError, notice, unknown
from dqn_games.files import PRETRAINED
from dqn_games.games.contract import Game, Player
from dqn_games.games.names import DEFAULT_GAME, load_game
from dqn_games.players import baselines
from dqn_games.players.agent import Agent, check_search
from dqn_games.runs import checkpoint, parts, stored
from dqn_games.runs.folder import RUNS, Kind, RunFolder

_STRONGEST_FIRST = ("long", "strong", "pixels", "classic")


class Entrant(NamedTuple):
    name: str
    game: Game
    player: Player


def open_player(name: str, game: Game | None = None, search: int = 0) -> Entrant:
    """Any AGENT. `game` is the one that the user named; the result's game has the agent's own board size."""
    if baselines.is_baseline(name, game):
        if search:
            raise InputError(f"search needs a trained agent, and {name} is a baseline")
        game = game or load_game(baselines.homes()[baselines.family(name)])
        return Entrant(name.strip().lower(), game, baselines.make_baseline(name, game))
    agent = open_agent(name, game, search)
    return Entrant(agent.name, agent.game, agent)


def open_opponent(name: str, game: Game) -> Entrant:
    """An AGENT that must play on exactly this board."""
    opponent = open_player(name, game)
    if opponent.game.board_title != game.board_title:
        raise InputError(f"{name} plays on a {opponent.game.board_title} board, not {game.board_title}")
    return opponent


def open_agent(name: str, game: Game | None = None, search: int = 0) -> Agent:
    """An AGENT that has weights."""
    name, state = read_weights(name, game)
    config = stored.config_of(state)
    game = parts.make_game(config, game)
    check_search(game, search)
    functions = [config.learner.for_play(game, config.network) for _ in state["agents"]]
    for function, saved in zip(functions, state["agents"].values(), strict=True):
        function.set_state(saved["q"])
    if not (trained := stored.updates_of(state) > 0):
        notice(f"{name} is untrained: its run stopped before learning started.")
    return Agent(game, config, functions, name, state["step"], trained, search)


def read_weights(name: str, game: Game | None) -> tuple[str, Tree]:
    """An agent's full name, and its weights-only state."""
    if baselines.is_baseline(name, game):
        raise InputError(f"{name} is a baseline, and has no weights")
    if baselines.family(name) == "pretrained" and not _holds_run(name):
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


def latest_run(game: Game) -> str | None:
    """This game's most recently saved run under ./checkpoints/ that has learned anything."""
    saved = []
    for folder in _runs():
        try:
            path, manifest = folder.read(lambda path, manifest: (path, manifest))
            if stored.config_of(manifest).game.title != game.name:
                continue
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
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def _shipped_preset(name: str, game: str) -> str:
    shipped = [preset for preset in _STRONGEST_FIRST if (PRETRAINED / f"{game}-{preset}").is_dir()]
    if not shipped:
        raise InputError(f"no agent is shipped for {game}; train one with dqn-train")
    preset = name.partition(":")[2] if ":" in name else shipped[0]
    if preset not in shipped:
        raise unknown(f"shipped {game} agent", preset, shipped)
    return preset
