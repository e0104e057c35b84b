"""What an AGENT means. `parse` takes its text apart and runs nothing. `open_player` gives the player.

An AGENT is a baseline, a user's player, or stored weights: RUN, RUN:best, pretrained or pretrained:PRESET.
A folder or a file of the very name always wins over another reading.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from dqn_games.games.game import Game
from dqn_games.networks.contract import QFunction
from dqn_games.own.user_code import split_name
from dqn_games.players import baselines, own
from dqn_games.players.agent import Agent, NamedPlayer, check_search
from dqn_games.players.process import PlayerFile
from dqn_games.runs import build, checkpoint
from dqn_games.runs import checkpoint as stored
from dqn_games.runs.fingerprint import game_for_agent, has_same_rules, take_fingerprint
from dqn_games.runs.folder import RUNS, Kind, RunFolder
from dqn_games.runs.games import BUILT_IN_NAMES, DEFAULT_GAME, load_game, require_flags
from dqn_games.runs.identity import changed_code, code_of
from dqn_games.runs.own_code import NO_OWN_CODE, NetworkLike, OwnCode, check_stored_network, load_own_code
from dqn_games.runs.settings import Config
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, notice, unknown
from dqn_games.support.files import PRETRAINED, user_path

AgentLike: TypeAlias = object
"""A name or a path, an AgentName, a NamedPlayer, a function of boards, or an object with `act(boards)`."""

_SEARCH = re.compile(r"(.+)@\s*([0-9][0-9_]{0,17})\s*", re.DOTALL)
_STRONGEST_FIRST = ("long", "strong", "pixels", "classic")


class AgentName(NamedTuple):
    """The parts of an AGENT's text."""

    text: str  # all of it
    base: str  # a baseline, stored weights, or a player's file
    player: PlayerFile | None = None  # FILE.py:Name, or a bare FILE.py
    network: str | None = None  # the FILE.py:function of RUN+FILE.py:function
    search: int | None = None  # the N of AGENT@N


def parse(agent: str | os.PathLike[str]) -> AgentName:
    text = os.fsdecode(agent)
    if not isinstance(agent, str) and baselines.is_baseline(text, None) and is_run(text):
        text = f"./{text}"  # Path("./random") has lost its dot, and is still a folder
    base, search = text, None
    if not _is_folder(text) and (match := _SEARCH.fullmatch(text)):
        base, search = match[1], int(match[2].replace("_", ""))
    if is_run(base):
        return AgentName(text, base, search=search)
    player = _player_file(base)
    if player and not _is_file(player):
        for plus in re.finditer(r"\+", base):
            run, network = base[: plus.start()], base[plus.end() :]
            if is_run(run) or _is_file(_player_file(network)):
                if not split_name(network):
                    raise InputError(f"name the network's function too: {base}:Name")
                return AgentName(text, run, network=network, search=search)
    return AgentName(text, base, player=player, search=search)


def open_player(
    agent: AgentLike,
    game: Game | None = None,
    search: int = 0,
    *,
    network: NetworkLike | None = None,
    same_board: bool = False,
) -> NamedPlayer:
    """Open any AGENT. One with weights gives an `Agent`. `network` does what +FILE.py:function does.

    `game` is the one that the user named, and may be any with the agent's spaces. An agent keeps the board size that it
    was trained on, so an opponent is opened with `same_board`, which refuses another.
    """
    agent = parsed(agent)
    if hasattr(agent, "step") and hasattr(agent, "unwrapped") and not hasattr(agent, "act"):
        raise InputError("that is an environment, not an agent; give the agent first, and the environment as `game`")
    if network:
        require_weights(agent, game)
    if not has_weights(agent, game):
        if search or (isinstance(agent, AgentName) and agent.search):
            raise InputError(f"search needs a trained agent, and {name_of(agent)} is not one")
        return _open_without_weights(agent, game)
    if isinstance(agent, AgentName):
        agent = _open_weights(agent, game, search, network)
    elif game and isinstance(agent, Agent) and not _plays_already(agent, game, is_opponent=same_board):
        agent = _moved_to(game, agent)
    assert isinstance(agent, Agent)
    if game and same_board and game.board_title != agent.game.board_title:
        raise InputError(f"{agent.name} plays on a {agent.game.board_title} board, not {game.board_title}")
    return replace(agent, search=search) if search else agent


def _plays_already(agent: Agent, game: Game, is_opponent: bool) -> bool:
    """Two objects of one class may hold other rules, so a game that the user gives is always the one that is played."""
    if is_opponent or game.name in BUILT_IN_NAMES:
        return has_same_rules(agent.config, agent.game, game)
    return game is agent.game


def _moved_to(game: Game, agent: Agent) -> Agent:
    """Return an open agent for another game. Its Q-functions are made again, since some look ahead by the rules."""
    learned = {"fingerprint": take_fingerprint(agent.config, agent.game), "origin": agent.origin}
    game = game_for_agent(agent.name, learned, agent.config, game)
    states = [function.get_state() for function in agent.q_functions]
    return replace(agent, game=game, q_functions=_q_functions(agent.config, game, agent.own_code, states))


def _q_functions(config: Config, game: Game, own_code: OwnCode, states: Iterable[NestedDict]) -> list[QFunction]:
    functions = []
    for state in states:
        function = build.make_q_function(config, game, own_code)
        function.set_state(state)
        functions.append(function)
    return functions


def _open_without_weights(agent: AgentLike, game: Game | None) -> NamedPlayer:
    """Open a baseline or a user's player. One that is open already follows its opponent to another game or board."""
    if isinstance(agent, baselines.Baseline):
        return baselines.Baseline(agent.name, game or agent.game)
    if isinstance(agent, own.OwnPlayer):
        return own.OwnPlayer(agent.name, game or agent.game, agent.function)
    if isinstance(agent, NamedPlayer):
        return agent
    game = game or load_game(usual_game(agent))
    require_flags(game)
    if not isinstance(agent, AgentName):
        return own.OwnPlayer(name_of(agent), game, own.function_of(agent))
    if agent.player:
        return own.OwnPlayer(agent.base, game, agent.player)
    return baselines.Baseline(agent.base, game)


def _open_weights(given: AgentName, game: Game | None, search: int, network: NetworkLike | None) -> Agent:
    name, state = read_weights(given, game)
    if given.network:
        name += f"+{given.network}"
    if given.search is not None:
        if search and search != given.search:
            raise InputError(
                f"{given.text} already says how far it searches, so do not also ask for a search of {search}"
            )
        name, search = f"{name}@{given.search}", given.search
    config = stored.config_of(state)
    game = game_for_agent(name, state, config, game)
    check_search(game, search)
    own_code = load_own_code(network or given.network)
    functions = _q_functions(config, game, own_code, [saved["q"] for saved in state["agents"].values()])
    trained = stored.updates_of(state) > 0
    if not trained:
        notice(f"{name} is untrained: its run stopped before learning started.")
    origin = stored.origin_of(state)
    code = code_of(config, game, own_code, origin)
    if changed := changed_code(origin, code).get("network"):
        notice(f"The network's code has changed since {name} was trained, in {changed}. The agent may play badly.")
        origin["code"] = {**origin["code"], "changed network": code["network"]}  # so it is not taken for its old self
    steps = stored.steps_of(state)
    agent = Agent(game, config, functions, name, steps, trained, search)
    agent = replace(agent, origin=origin, had_masks=state["had_masks"], own_code=own_code)
    if not is_run(given.base):
        return agent
    path, kind = _split_best(given.base)
    return replace(agent, folder=user_path(path).absolute(), is_best=kind == "best")


# What can be told about an AGENT without opening it.


def parsed(agent: AgentLike) -> AgentLike:
    """Return a name or a path as its AgentName, and any other AGENT as it is."""
    return parse(agent) if isinstance(agent, str | os.PathLike) else agent


def name_of(agent: AgentLike) -> str:
    agent = parsed(agent)
    if isinstance(agent, AgentName):
        return agent.text
    return agent.name if isinstance(agent, NamedPlayer) else own.name_of(agent)


def has_weights(agent: AgentLike, game: Game | None) -> bool:
    agent = parsed(agent)
    if isinstance(agent, AgentName):
        return not agent.player and not baselines.is_baseline(agent.base, game)
    return isinstance(agent, Agent)


def require_weights(agent: AgentLike, game: Game | None) -> None:
    agent = parsed(agent)
    if not has_weights(agent, game):
        what = "a baseline" if isinstance(agent, AgentName) and not agent.player else "not a trained agent"
        raise InputError(f"{name_of(agent)} is {what}, and has no weights")


def usual_game(agent: AgentLike) -> str:
    """Return the game that a player without weights plays if none is named. A baseline such as `corner` has its own."""
    family = baselines.family(agent.base) if isinstance(agent, AgentName) and not agent.player else ""
    return baselines.homes().get(family, DEFAULT_GAME)


def imports_code(text: str) -> bool:
    """Return whether opening this AGENT could run a user's file, even one that is not on disk now."""
    is_bare_file = re.search(r"\.py\s*(@[\s0-9_]*)?$", text.lower()) and not _is_folder(text)
    return ".py:" in text.lower() or bool(is_bare_file)


def split_label(text: str) -> tuple[str, str]:
    """Return the two halves of NAME=AGENT. Any other text, such as the run `lr=0.1:best`, is its own name."""
    if "=" not in text or _exists(text):
        return text, text
    splits = [(text[: sign.start()].strip(), text[sign.end() :]) for sign in re.finditer("=", text)]
    splits = [(label, agent) for label, agent in splits if label and agent]
    for label, agent in splits:
        if _exists(agent):
            return label, agent
    return splits[0] if splits else (text, text)


def _exists(text: str) -> bool:
    try:
        name = parse(text)
    except InputError:
        return False
    if name.player:
        return _is_file(name.player)
    is_stored = is_run(name.base) or _is_folder(name.base) or _is_shipped(name.base)
    return is_stored or baselines.is_baseline(name.base, None)


def _player_file(text: str) -> PlayerFile | None:
    if text.strip().lower().endswith(".py") and not _is_folder(text):
        return PlayerFile(user_path(text.strip()), "")
    halves = split_name(text)
    return PlayerFile(*halves) if halves else None


def _is_file(player: PlayerFile | None) -> bool:
    return player is not None and os.path.isfile(player.path)  # noqa: PTH113 (false for any impossible path)


def _is_folder(text: str) -> bool:
    try:
        return user_path(text).is_dir()
    except (OSError, ValueError):  # a name that cannot be a path
        return False


# Where stored weights are.


def read_weights(agent: AgentLike, game: Game | None) -> tuple[str, NestedDict]:
    """Return the full name of an AGENT's stored weights, and their weights-only state. No code is run."""
    require_weights(agent, game)
    if isinstance(agent, Agent) and agent.folder:
        return agent.name, RunFolder(agent.folder).read(stored.load_weights, "best" if agent.is_best else "step")
    name = agent.base if isinstance(agent, AgentName) else parse(name_of(agent)).base
    if _is_shipped(name):
        game_name = game.name.partition("(")[0] if game else DEFAULT_GAME  # a variant's arguments are left out
        preset = _shipped_preset(name.strip().lower(), game_name)
        return f"pretrained:{preset}", RunFolder(PRETRAINED / f"{game_name}-{preset}").read(stored.load_weights)
    path, kind = _split_best(name)
    if _holds_run(path):
        return name, RunFolder(user_path(path)).read(stored.load_weights, kind)
    parent = str(Path(path).parent)
    if Path(path).name.startswith(("step-", "best-")) and _holds_run(parent):
        raise InputError(f"{path} is inside a run folder; name {parent} for its latest weights, or {parent}:best")
    if _is_folder(path) or os.path.isfile(path):  # noqa: PTH113 (false for any impossible path)
        raise InputError(f"{path} is not a run folder: it holds no config.toml and no checkpoint")
    known = ["pretrained", *baselines.homes(), *(str(folder.path) for folder in _runs())]
    raise unknown("agent or run folder", path, known)


def _split_best(name: str) -> tuple[str, Kind]:
    """Return the folder of RUN or RUN:best, and the kind of checkpoint that is meant."""
    if name.lower().endswith(":best") and not _holds_run(name):
        return name[: -len(":best")], "best"
    return name, "step"


def is_run(name: str) -> bool:
    """Return whether this is RUN or RUN:best, for a run that exists."""
    path, _ = _split_best(name)
    return _holds_run(path)


def default_agent(game: Game) -> str:
    """Return the AGENT to use when none is named: the latest trained run, or else the strongest shipped agent."""
    if latest := latest_run(game):
        notice("Using your latest trained run; --agent chooses another, such as pretrained.")
        return latest
    _shipped_preset("pretrained", game.name)  # which refuses a game that has none
    notice("There is no trained run to use under checkpoints/, so the strongest shipped agent is used.")
    return "pretrained"


def latest_run(game: Game) -> str | None:
    """Return this game's most recently saved run under ./checkpoints/ that has learned anything."""
    saved = []
    for folder in _runs():
        try:
            path, manifest = folder.read(lambda path, manifest: (path, manifest))
            config = stored.config_of(manifest)
            if config.game.title != game.name:
                continue
            check_stored_network(config, NO_OWN_CODE)  # which refuses a run whose code must be named
            if stored.updates_of(manifest):
                saved.append(((path / checkpoint.MANIFEST).stat().st_mtime_ns, str(folder.path)))
            else:
                notice(f"Passing over {folder.path}: it is untrained.")
        except (InputError, OSError) as error:
            notice(f"Passing over {folder.path}: {error}")
    return max(saved)[1] if saved else None


def shipped_presets(game: str) -> list[str]:
    return [preset for preset in _STRONGEST_FIRST if (PRETRAINED / f"{game}-{preset}").is_dir()]


def _shipped_preset(name: str, game: str) -> str:
    shipped = shipped_presets(game)
    if not shipped:
        raise InputError(f"no agent is shipped for {game}; train one with dqn-train")
    preset = name.partition(":")[2] if ":" in name else shipped[0]
    if preset not in shipped:
        raise unknown(f"shipped {game} agent", preset, shipped)
    return preset


def _is_shipped(name: str) -> bool:
    return baselines.family(name) == "pretrained" and not _holds_run(name)


def _runs() -> list[RunFolder]:
    paths = sorted(RUNS.iterdir()) if RUNS.is_dir() else []
    return [RunFolder(path) for path in paths if _holds_run(str(path))]


def _holds_run(path: str) -> bool:
    try:
        return RunFolder(user_path(path)).holds_run()
    except (OSError, ValueError, RuntimeError):  # a name that cannot be a path
        return False
