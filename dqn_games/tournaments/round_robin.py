"""Holds a tournament in which each entry plays all the others.

Each match has random streams, batches and players' processes of its own. So no result depends on who else has entered.
"""

import contextlib
import itertools
import math
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dqn_games.evaluation.intervals import Pairing, mean_interval, rate
from dqn_games.evaluation.rollout import count_different, default_opening, mixed, outcomes_of, play_out, points_of
from dqn_games.games.game import Game, Player
from dqn_games.games.moves import fingerprints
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
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, RunError, UnnamedGameError, notice
from dqn_games.support.progress import waiting
from dqn_games.support.quantities import score_text
from dqn_games.tournaments.referee import GameFolder, RecordedGames, Referee
from dqn_games.tournaments.standings import Standings
from dqn_games.tournaments.submissions import Submission, entry_name, submission_at, submissions_in

_LONGEST_OPENING = 12
_DRAWS = 3  # openings drawn for each that is needed, to find ones that differ
MAX_ENTRIES = 200

Agents = Mapping[str, AgentLike] | Iterable[AgentLike]


class TooFewError(InputError):
    def __init__(self, left_out: dict[str, str]) -> None:
        reasons = [f"{name}: {reason}" for name, reason in left_out.items()]
        more = [f"and {len(reasons) - 3} more"] if len(reasons) > 3 else []
        super().__init__(f"fewer than two agents could be loaded. {'; '.join(reasons[:3] + more)}")
        self.left_out = left_out


class Played(NamedTuple):
    """One entry per game, from the first player's side."""

    scores: Array
    keys: Array  # equal for games that went the same way
    forfeits: Array  # bool [players, N]


def hold_tournament(
    agents: Agents,
    game: Game | None = None,
    games: int = 100,
    opening_moves: int | None = None,
    move_time: float = 5.0,
    seed: int = 0,
    submissions: Path | None = None,
    save: Path | None = None,
) -> Standings:
    folder = GameFolder(save) if save else None
    with contextlib.ExitStack() as leaving:
        handed_in = leaving.enter_context(submissions_in(submissions, MAX_ENTRIES)) if submissions else {}
        entries = _by_name(agents, handed_in)
        game, players, left_out = _open_entries(entries, game, move_time, leaving)
        names = sorted(players)
        if games % game.players:
            notice(f"Each opening is played from both seats, so each pair plays {games + 1} games.")
        rounds = math.ceil(games / game.players)
        opening = _opening_length(game, rounds, seed) if opening_moves is None else opening_moves
        meetings, results = list(itertools.combinations(names, game.players)), {}
        for n, meeting in enumerate(meetings):
            with progress.part(n / len(meetings), 1 / len(meetings)):
                rng = _stream(seed, *(meeting if game.players == 2 else ()))
                its_players = {name: players[name] for name in meeting}
                results[meeting] = _play(game, its_players, rounds, opening, rng, folder)
    ranking, matches = (_of_pairs if game.players == 2 else _of_singles)(names, results)
    for line in ranking:
        entry, player = entries[line["agent"]], players[line["agent"]]
        line |= {"played": entry.relative(_what_plays(entry.agent, player)), "not_played": list(entry.not_played)}
    faults = []
    for name, player in players.items():
        if isinstance(player, Referee):
            faults += [{"agent": name, "reason": why, "games": count} for why, count in player.faults.most_common()]
    return Standings(
        game=game.name,
        players=game.players,
        games=rounds * game.players,
        opening_moves=opening,
        seed=seed,
        ranking=ranking,
        matches=matches,
        faults=faults,
        left_out=[{"agent": name, "reason": reason} for name, reason in left_out.items()],
    )


def check_entry(
    path: Path, game: str | None, games: int, opening_moves: int | None, move_time: float, seed: int
) -> str:
    """Take one submission as a tournament would, and play it against `random`. Return what to tell its student."""
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    name, named = entry_name(path), None if game is None else load_game(game)
    with waiting("Checking"), submission_at(path) as entry:
        try:
            result = hold_tournament({"entry": entry, "random": "random"}, named, games, opening_moves, move_time, seed)
        except TooFewError as error:
            raise InputError(f"{name} would be left out: {error.left_out['entry']}") from None
    (line,) = (line for line in result["ranking"] if line["agent"] == "entry")
    taken = f"{name} plays {result['game']} as {line['played']}"
    if line["not_played"]:
        taken += f" (and not {', '.join(line['not_played'])})"
    if result["faults"]:
        reason = result["faults"][0]["reason"]
        raise RunError(f"{taken}, and forfeited {line['forfeits']:,} of {line['games']:,} games: it {reason}")
    against = " against random" if result["players"] == 2 else ""
    return f"{taken}. It forfeited none of {line['games']:,} games, and scored {score_text(line['score'])}{against}."


# Opening the entries.


def _by_name(agents: Agents, submissions: Mapping[str, Submission]) -> dict[str, Submission]:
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
    return {str(name): agent if isinstance(agent, Submission) else Submission(agent) for name, agent in pairs}


def _open_entries(
    entries: dict[str, Submission], game: Game | None, move_time: float, running: contextlib.ExitStack
) -> tuple[Game, dict[str, Player], dict[str, str]]:
    """Return the entries' game, their players, and why each other entry is left out. `running` ends the players."""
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
    handed_in_players = sum(isinstance(agent, AgentName) for name, agent in agents.items() if entries[name].folder)
    game = _game_of(list(agents.values()), game, handed_in_players, list(errors.values()))
    players: dict[str, Player] = {}
    for name, agent in agents.items():
        with excused(name):
            players[name] = _player(agent, game, move_time, running)
    left_out = {name: entry.relative(errors[name]) for name, entry in entries.items() if name in errors}
    if len(players) < 2:
        raise TooFewError(left_out)
    return game, players, left_out


def _with_name(agent: AgentLike) -> tuple[str, AgentLike]:
    if isinstance(agent, str):
        return split_label(agent)
    name = os.fsdecode(agent) if isinstance(agent, os.PathLike) else name_of(agent)
    return name, agent


def _loaded_if_trained(entry: Submission, game: Game | None) -> AgentLike:
    """Trained agents are opened first, since they say what the game is."""
    if entry.problem:
        raise InputError(entry.problem)
    agent = parsed(entry.agent)
    if not has_weights(agent, game):
        return agent
    if isinstance(agent, AgentName) and (network := user_code.split_name(agent.network or "")):
        # A network's file must run in this process. It is tried in another first, in case it hangs or crashes.
        process = PlayerProcess(PlayerFile(*network, is_only_tried=True), 0, in_tournament=True)
        process.start()
        process.stop()
    return open_player(agent, game)


def _game_of(agents: list[AgentLike], named: Game | None, handed_in_players: int, errors: list[Exception]) -> Game:
    """Return the game and board of most entries, so that one student's run for another is the one left out."""
    usual = named or _home(agents)
    votes = [usual] * handed_in_players + [agent.game for agent in agents if isinstance(agent, Agent)]
    unnamed = [error for error in errors if isinstance(error, UnnamedGameError)]
    if named is None and len(unnamed) > len(votes):
        raise unnamed[0]  # the tournament is meant for that game
    if not votes:
        return usual
    boards = [(game.name, game.board_title) for game in votes]
    commonest = max(boards, key=boards.count)
    return votes[boards.index(commonest)]


def _home(agents: Iterable[AgentLike]) -> Game:
    """Return the default game, unless a baseline such as `corner` is for another."""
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
    return Referee(process, game, move_time)


def _what_plays(agent: AgentLike, player: Player) -> str:
    agent = parsed(agent)
    if isinstance(agent, AgentName) and agent.player and isinstance(player, Referee):
        return f"{agent.player.path}:{player.process.loaded_name}"
    return name_of(agent)


# Playing the matches.


def _opening_length(game: Game, rounds: int, seed: int) -> int:
    """Return the fewest random moves that give more positions than there are rounds, or else the most varied number."""
    if not default_opening(game):
        return 0
    variety = {}
    for moves in range(default_opening(game), _LONGEST_OPENING + 1):
        games = RecordedGames(game, _DRAWS * rounds, _stream(seed))
        games.open(moves)
        variety[moves] = count_different(fingerprints(games.state))
        if variety[moves] >= 1.5 * rounds:
            return moves
    return max(variety, key=variety.__getitem__)


def _openings(game: Game, rounds: int, moves: int, rng: Rng, recording: bool) -> RecordedGames:
    """Return each opening once for each seat, side by side. None repeats until all that were drawn have been used."""
    games = RecordedGames(game, rounds * (_DRAWS if moves else 1), rng, recording)
    games.open(moves)
    _, firsts = np.unique(fingerprints(games.state), return_index=True)  # the first game with each position
    chosen = np.resize(np.sort(firsts), rounds) if moves else np.arange(rounds)
    games.select(chosen.repeat(game.players))
    return games


def _play(
    game: Game, players: dict[str, Player], rounds: int, opening: int, rng: Rng, folder: GameFolder | None
) -> Played:
    streams = rng.spawn(len(players))
    games = _openings(game, rounds, opening, rng, recording=folder is not None)
    seats = np.tile(np.arange(game.players), rounds)
    keys, _ = play_out(games, list(players.values()), seats, streams)
    last_movers = (games.seats_to_move() - seats) % game.players
    forfeits = np.array([games.forfeited & (last_movers == n) for n in range(game.players)])
    for player in players.values():
        if isinstance(player, Referee):
            player.end_match()
    if folder:
        faults = [""] * len(seats)
        for (name, player), forfeited in zip(players.items(), forfeits, strict=True):
            for n in np.flatnonzero(forfeited).tolist():
                assert isinstance(player, Referee)
                faults[n] = f"{name} {player.reason_at(games.state[n : n + 1])}"
        folder.keep(game, list(players), games.records, faults)
    return Played(games.scores(seats), keys, forfeits)


# Ranking.


def _of_pairs(names: list[str], results: dict[tuple[str, ...], Played]) -> tuple[list[NestedDict], list[NestedDict]]:
    pairings, matches = {}, []
    for (a, b), (scores, keys, forfeits) in results.items():
        points = np.select(list(forfeits), [0.0, 1.0], points_of(scores))
        pairings[names.index(a), names.index(b)] = Pairing(points.reshape(-1, 2), mixed(keys[::2], keys[1::2]))
        matches.append(_match(a, b, points, keys, forfeits))
    ranking = _rated(names, matches, *rate(len(names), pairings))
    return sorted(ranking, key=lambda line: -round(line["elo"], 3)), matches


def _of_singles(names: list[str], results: dict[tuple[str, ...], Played]) -> tuple[list[NestedDict], list[NestedDict]]:
    """Two agents' match is their scores compared seed by seed. The ranking is by mean score."""
    played, pairings, matches = [results[name,] for name in names], {}, []
    for (m, a), (n, b) in itertools.combinations(enumerate(played), 2):
        forfeits, keys = np.vstack([a.forfeits, b.forfeits]), mixed(a.keys, b.keys)
        by_forfeit = forfeits[1].astype(int) - forfeits[0]
        leads = np.where(forfeits.any(axis=0), by_forfeit, a.scores - b.scores)
        points = points_of(leads)
        pairings[m, n] = Pairing(points[:, None], keys)
        matches.append(_match(names[m], names[n], points, keys, forfeits))
    # One game is compared with everyone else's. Among equals, the worst case, that widens a variance by this much.
    ranking = _rated(names, matches, *rate(len(names), pairings, widening=(len(names) + 1) / 3))
    # Where moves cost points, stopping early must not pay.
    worst = min(0.0, *(one.scores.min() for one in played))
    for line, one in zip(ranking, played, strict=True):
        scores = np.where(one.forfeits[0], worst, one.scores)
        interval = mean_interval(scores, one.keys)
        line |= {"games": len(scores), "score": float(scores.mean()), "forfeits": int(one.forfeits.sum())}
        line["score_interval"] = interval and list(interval)
    return sorted(ranking, key=lambda line: (-line["score"], -line["elo"])), matches


def _match(a: str, b: str, points: Array, keys: Array, forfeits: Array) -> NestedDict:
    return {
        "agents": [a, b],
        "games": len(points),
        "distinct": count_different(keys),
        **outcomes_of(points),
        "score": float(points.mean()),
        "forfeits": forfeits.sum(axis=1).tolist(),
    }


def _rated(names: list[str], matches: list[NestedDict], ratings: Array, reaches: Array) -> list[NestedDict]:
    lines = []
    for name, elo, reach in zip(names, ratings.tolist(), reaches.tolist(), strict=True):
        own = [(match, match["agents"].index(name)) for match in matches if name in match["agents"]]
        lines.append(
            {
                "agent": name,
                "elo": elo,
                "interval": [elo - reach, elo + reach],
                "games": sum(match["games"] for match, _ in own),
                "score": float(np.mean([1 - match["score"] if side else match["score"] for match, side in own])),
                "forfeits": sum(match["forfeits"][side] for match, side in own),
            }
        )
    return lines


def _stream(seed: int, *names: str) -> Rng:
    return np.random.default_rng([seed, *(zlib.crc32(ascii(name).encode()) for name in names)])
