"""Opens a tournament's entries, and settles which game they play. One that will not load stops nobody else."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from dqn_games.games.game import Game, Player
from dqn_games.own import user_code
from dqn_games.players.agent import Agent, NamedPlayer
from dqn_games.players.names import (
    AgentLike,
    AgentName,
    has_weights,
    name_of,
    open_player,
    parsed,
    split_label,
    usual_game,
)
from dqn_games.players.own import OwnPlayer, line_length
from dqn_games.players.process import LostError, PlayerFile, PlayerProcess
from dqn_games.runs.games import DEFAULT_GAME, load_game
from dqn_games.support import progress
from dqn_games.support.errors import InputError, RunError, UnnamedGameError
from dqn_games.tournament.referee import Referee
from dqn_games.tournament.submissions import Submission

MAX_ENTRIES = 200

Agents = Mapping[str, AgentLike] | Iterable[AgentLike]


class Field(NamedTuple):
    game: Game
    players: dict[str, Player]
    played: dict[str, str]  # for each player, the code or the run that it is
    left_out: dict[str, str]  # the reason for each


class TooFewError(InputError):
    def __init__(self, left_out: dict[str, str]) -> None:
        reasons = [f"{name}: {reason}" for name, reason in left_out.items()]
        more = [f"and {len(reasons) - 3} more"] if len(reasons) > 3 else []
        super().__init__(f"fewer than two agents could be loaded. {'; '.join(reasons[:3] + more)}")
        self.left_out = left_out


def named(agents: Agents, submissions: Mapping[str, Submission]) -> dict[str, AgentLike]:
    """Return every entry by its name. In a list, NAME=AGENT gives one."""
    if isinstance(agents, str) or not isinstance(agents, Iterable):
        raise InputError("a tournament takes a list of agents, or a dict of them by name")
    given = agents.items() if isinstance(agents, Mapping) else map(_with_name, agents)
    pairs = [*submissions.items(), *given]
    if not 2 <= len(pairs) <= MAX_ENTRIES:
        raise InputError(f"a tournament takes from 2 to {MAX_ENTRIES} agents, not {len(pairs)}")
    name, count = Counter(str(name) for name, _ in pairs).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} agents are named {name}, and each needs a name of its own, as in NAME=AGENT")
    return {str(name): agent for name, agent in pairs}


@contextlib.contextmanager
def opened(entries: dict[str, AgentLike], game: Game | None, move_time: float) -> Iterator[Field]:
    """Users' players run until the end of the block."""
    submissions = {name: entry for name, entry in entries.items() if isinstance(entry, Submission)}
    errors: dict[str, Exception] = {}

    @contextlib.contextmanager
    def excused(name: str) -> Iterator[None]:
        progress.report()
        try:
            yield
        except (InputError, RunError, LostError, OSError) as error:
            errors[name] = error

    agents: dict[str, AgentLike] = {}
    for name, entry in entries.items():
        with excused(name):
            agents[name] = _loaded_if_trained(entry, game)
    handed_in_players = sum(isinstance(agents.get(name), AgentName) for name in submissions)
    game = _game_of(list(agents.values()), game, handed_in_players, list(errors.values()))
    players: dict[str, Player] = {}
    with contextlib.ExitStack() as running:
        for name, agent in agents.items():
            with excused(name):
                players[name] = _player(agent, game, move_time, running)
        left_out = {
            name: submissions.get(name, Submission()).relative(errors[name]) for name in entries if name in errors
        }
        if len(players) < 2:
            raise TooFewError(left_out)
        played = {
            name: submissions.get(name, Submission()).relative(_what_plays(agents[name], entries[name], player))
            for name, player in players.items()
        }
        yield Field(game, players, played, left_out)


def _with_name(agent: AgentLike) -> tuple[str, AgentLike]:
    if isinstance(agent, str):
        return split_label(agent)
    return os.fsdecode(agent) if isinstance(agent, os.PathLike) else name_of(agent), agent


def _loaded_if_trained(entry: AgentLike, game: Game | None) -> AgentLike:
    """Trained agents are opened first, since they say what the game is."""
    if isinstance(entry, Submission) and entry.agent is None:
        raise InputError(entry.problem)
    agent = entry.agent if isinstance(entry, Submission) else parsed(entry)
    if not has_weights(agent, game):
        return agent
    if isinstance(agent, AgentName) and (network := user_code.split_name(agent.network or "")):
        # A network's file must run in this process. It is tried in another first, in case it hangs or crashes.
        trial = PlayerProcess(PlayerFile(*network, is_only_tried=True), 0, in_tournament=True)
        trial.start()
        trial.stop()
    return open_player(agent, game)


def _game_of(agents: list[AgentLike], named: Game | None, handed_in_players: int, errors: list[Exception]) -> Game:
    """The game and board of most entries, so that one student's run for another is the one left out."""
    usual = named or _home(agents)
    votes = [usual] * handed_in_players + [agent.game for agent in agents if isinstance(agent, Agent)]
    unnamed = [error for error in errors if isinstance(error, UnnamedGameError)]
    if named is None and len(unnamed) > len(votes):
        raise unnamed[0]  # the tournament is meant for that game
    if not votes:
        return usual
    boards = [(game.name, game.board_title) for game in votes]
    return votes[boards.index(Counter(boards).most_common(1)[0][0])]


def _home(agents: Iterable[AgentLike]) -> Game:
    """The default game, unless a baseline such as `corner` is for another."""
    for agent in agents:
        if isinstance(agent, NamedPlayer) and not isinstance(agent, Agent) and agent.game.name != DEFAULT_GAME:
            return agent.game
        if usual_game(agent) != DEFAULT_GAME:
            return load_game(usual_game(agent))
    return load_game(DEFAULT_GAME)


def _player(agent: AgentLike, game: Game, move_time: float, running: contextlib.ExitStack) -> Player:
    code: PlayerFile | Callable[..., Any]
    if isinstance(agent, AgentName) and agent.player and not agent.search:
        code = agent.player
    elif isinstance(player := open_player(agent, game, same_board=True), OwnPlayer):
        code = player.function
    else:
        return player
    process = PlayerProcess(code, line_length(game), in_tournament=True)
    running.callback(process.stop)
    process.start()
    return Referee(process, game, move_time)


def _what_plays(agent: AgentLike, entry: AgentLike, player: Player) -> str:
    if isinstance(agent, AgentName) and agent.player and isinstance(player, Referee):
        return f"{agent.player[0]}:{player.process.loaded_name}"
    return name_of(entry.agent if isinstance(entry, Submission) else entry)
