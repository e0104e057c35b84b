"""Opens a tournament's entries, and settles which game they play. One that will not load stops nobody else."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from dqn_games.evaluation.hosts import Host, LostError, ProcessHost, ThreadHost, loaded_in_time
from dqn_games.evaluation.referee import Referee
from dqn_games.games.contract import Game, Player
from dqn_games.games.names import DEFAULT_GAME, load_game
from dqn_games.players import baselines
from dqn_games.players.agent import Agent
from dqn_games.players.names import AgentLike, Entrant, has_weights, name_of, open_agent, open_opponent
from dqn_games.players.own import OwnPlayer
from dqn_games.players.spelling import imports_code, spelling
from dqn_games.support import progress
from dqn_games.support.errors import InputError, RunError, UnnamedGameError

MAX_ENTRIES = 200

Agents = Mapping[str, AgentLike] | Iterable[AgentLike]


class Field(NamedTuple):
    game: Game
    players: dict[str, Player]
    left_out: dict[str, str]  # the reason for each


def named(agents: Agents) -> dict[str, AgentLike]:
    if isinstance(agents, str) or not isinstance(agents, Iterable):
        raise InputError("a tournament takes a list of agents, or a dict of them by name")
    pairs = list(agents.items() if isinstance(agents, Mapping) else ((name_of(agent), agent) for agent in agents))
    if not 2 <= len(pairs) <= MAX_ENTRIES:
        raise InputError(f"a tournament takes from 2 to {MAX_ENTRIES} agents, not {len(pairs)}")
    name, count = Counter(str(name) for name, _ in pairs).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} agents are named {name}, and each needs a name of its own")
    return {str(name): agent for name, agent in pairs}


@contextlib.contextmanager
def opened(agents: dict[str, AgentLike], game: Game | None, move_time: float) -> Iterator[Field]:
    """Users' players run until the end of the block."""
    left_out: dict[str, Exception] = {}

    @contextlib.contextmanager
    def excused(name: str) -> Iterator[None]:
        progress.report()
        try:
            yield
        except (InputError, RunError, LostError, OSError) as error:
            left_out[name] = error

    trained: dict[str, Agent] = {}
    for name, agent in agents.items():
        with excused(name):
            if has_weights(agent, game):
                load = partial(open_agent, agent, game)
                trained[name] = loaded_in_time(load) if imports_code(name_of(agent)) else load()
    unnamed = [error for error in left_out.values() if isinstance(error, UnnamedGameError)]
    if game is None and len(unnamed) > len(trained):
        raise unnamed[0]  # the tournament is meant for that game
    game = _most_played(list(trained.values())) if trained else game or _home(agents.values())
    players: dict[str, Player] = {}
    with contextlib.ExitStack() as running:
        for name, agent in agents.items():
            with excused(name):
                if name not in left_out:
                    players[name] = _player(trained.get(name, agent), game, move_time, running)
        if len(players) < 2:
            reasons = "; ".join(f"{name}: {reason}" for name, reason in list(left_out.items())[:3])
            raise InputError(f"fewer than two agents could be loaded. {reasons}")
        yield Field(game, players, {name: str(left_out[name]) for name in agents if name in left_out})


def _most_played(trained: list[Agent]) -> Game:
    """So that one agent for another board is the one left out."""
    boards = [(agent.game.name, agent.game.board_title) for agent in trained]
    return trained[boards.index(Counter(boards).most_common(1)[0][0])].game


def _home(agents: Iterable[AgentLike]) -> Game:
    """The default game, unless a baseline such as `corner` is for another."""
    for agent in agents:
        if isinstance(agent, Entrant) and agent.game.name != DEFAULT_GAME:
            return agent.game
        family = baselines.family(agent) if isinstance(agent, str) else ""
        if (home := baselines.homes().get(family, DEFAULT_GAME)) != DEFAULT_GAME:
            return load_game(home)
    return load_game(DEFAULT_GAME)


def _player(agent: AgentLike, game: Game, move_time: float, running: contextlib.ExitStack) -> Player:
    host: Host
    spelt = spelling(name_of(agent)) if isinstance(agent, str | os.PathLike) else None
    if spelt and spelt.player and not spelt.search:
        host = ProcessHost(*spelt.player, game)
    elif isinstance(player := open_opponent(agent, game).player, OwnPlayer):
        host = ThreadHost(player.act)
    else:
        return player
    running.callback(host.stop)
    host.start()
    return Referee(host, game, move_time)
