"""What AGENT means: stored weights, a baseline or a user's player, by name or as an object."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from dqn_games.games.contract import Game, Player
from dqn_games.games.names import DEFAULT_GAME, load_game
from dqn_games.players import baselines, own
from dqn_games.players.agent import Agent, check_search, unfinished
from dqn_games.players.folders import is_run, read_stored
from dqn_games.players.spelling import imports_code, spelling
from dqn_games.runs import parts, stored
from dqn_games.runs.own_network import NetworkLike, with_network
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError, notice


class Entrant(NamedTuple):
    name: str
    game: Game
    player: Player


class Actor:
    """What `load_agent` gives for a baseline or a user's player. Its ties are broken alike in every process."""

    def __init__(self, entrant: Entrant) -> None:
        self.name, self.game, self.player = entrant
        self._rng = np.random.default_rng(0)

    def act(self, boards: Any) -> Array:
        """int [N]: a legal move on each board."""
        state = unfinished(self.game, boards)
        return self.player.choose(state, self._rng) if len(state) else np.zeros(0, int)

    def q_values(self, boards: Any) -> Array:
        raise InputError(f"{self.name} is not a trained agent, so it has no Q-values")


class Acts(Protocol):
    def act(self, boards: Any, /) -> Any: ...


AgentLike: TypeAlias = str | os.PathLike[str] | Entrant | Acts | Callable[..., Any]


def open_player(agent: AgentLike, game: Game | None = None, search: int = 0) -> Entrant:
    """Any AGENT. `game` is the one that the user named; the result's game has the agent's own board size."""
    if has_weights(agent, game):
        opened = open_agent(agent, game, search)
        return Entrant(agent.name if isinstance(agent, Entrant) else opened.name, opened.game, opened)
    if search or (_is_text(agent) and spelling(_text(agent)).search):
        raise InputError(f"search needs a trained agent, and {name_of(agent)} is not one")
    if isinstance(agent, Entrant):
        return agent
    if isinstance(agent, Actor):
        game = game or agent.game
        agent = agent.player if isinstance(agent.player, own.OwnPlayer) else agent.name
    if not _is_text(agent):
        name, act = name_of(agent), own.act_of(agent)
    elif (spelt := spelling(_text(agent))).player:
        name, act = spelt.base, own.load_act(*spelt.player)
    else:
        game = game or load_game(baselines.homes()[baselines.family(spelt.base)])
        return Entrant(spelt.base.strip().lower(), game, baselines.make_baseline(spelt.base, game))
    game = game or load_game(DEFAULT_GAME)
    return Entrant(name, game, own.OwnPlayer(name, game, act))


def open_opponent(agent: AgentLike, game: Game) -> Entrant:
    """An AGENT that must play on exactly this board."""
    opponent = open_player(agent, game)
    if opponent.game.board_title != game.board_title:
        raise InputError(f"{opponent.name} plays on a {opponent.game.board_title} board, not {game.board_title}")
    return opponent


def open_agent(
    agent: AgentLike, game: Game | None = None, search: int = 0, network: NetworkLike | None = None
) -> Agent:
    """An AGENT that has weights. `network` does what +FILE.py:function does."""
    if isinstance(loaded := agent.player if isinstance(agent, Entrant) else agent, Agent):
        if game and game.name != loaded.game.name:
            raise InputError(f"{loaded.name} is for {loaded.game.name}, not {game.name}")
        return replace(loaded, search=search) if search else loaded
    name, state = read_weights(agent, game)
    spelt = spelling(_text(agent))
    name += f"+{spelt.network}" if spelt.network else ""
    if spelt.search is not None:
        if search and search != spelt.search:
            raise InputError(f"{_text(agent)} says how far it searches, so leave out the search of {search}")
        name, search = f"{name}@{spelt.search}", spelt.search
    config = stored.config_of(state)
    game = parts.make_game(config, game)
    check_search(game, search)
    config = with_network(config, network or spelt.network, resumed=True)
    functions = [config.learner.for_play(game, config.network) for _ in state["agents"]]
    for function, saved in zip(functions, state["agents"].values(), strict=True):
        function.set_state(saved["q"])
    if not (trained := stored.updates_of(state) > 0):
        notice(f"{name} is untrained: its run stopped before learning started.")
    return Agent(game, config, functions, name, state["step"], trained, search)


def read_weights(agent: AgentLike, game: Game | None) -> tuple[str, NestedDict]:
    """The full name of an AGENT's stored weights, and their weights-only state. No code is run."""
    if not has_weights(agent, game):
        what = "a baseline" if _is_text(agent) and not imports_code(_text(agent)) else "not a trained agent"
        raise InputError(f"{name_of(agent)} is {what}, and has no weights")
    return read_stored(spelling(_text(agent) if _is_text(agent) else name_of(agent)).base, game)


def has_weights(agent: AgentLike, game: Game | None) -> bool:
    if not _is_text(agent):
        return isinstance(agent.player if isinstance(agent, Entrant) else agent, Agent)
    spelt = spelling(_text(agent))
    return not spelt.player and not baselines.is_baseline(spelt.base, game)


def name_of(agent: AgentLike) -> str:
    if isinstance(agent, Entrant | Actor | Agent | own.OwnPlayer):
        return agent.name
    return _text(agent) if _is_text(agent) else own.name_of(agent)


def _is_text(agent: object) -> bool:
    return isinstance(agent, str | os.PathLike)


def _text(agent: Any) -> str:
    """`Path("./random")` has lost its dot, and is still a folder."""
    text = os.fsdecode(agent)
    return f"./{text}" if not isinstance(agent, str) and baselines.is_baseline(text, None) and is_run(text) else text
