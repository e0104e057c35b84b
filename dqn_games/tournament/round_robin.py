"""A round robin, as the object that `dqn-tournament --json` prints.

Each match has random streams, batches and players' processes of its own.
So no result depends on who else has entered.
"""

import contextlib
import itertools
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dqn_games.evaluation.intervals import mean_interval
from dqn_games.evaluation.matches import default_opening, mixed, play_out, points_of
from dqn_games.evaluation.ratings import Pairing, rate
from dqn_games.games.game import Game, Player
from dqn_games.games.moves import fingerprints
from dqn_games.runs.games import load_game
from dqn_games.support import progress
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, RunError, notice
from dqn_games.support.progress import waiting
from dqn_games.support.quantities import score_text
from dqn_games.tournament import entries
from dqn_games.tournament.recorded import GameFolder, RecordedGames
from dqn_games.tournament.referee import Referee
from dqn_games.tournament.submissions import Submission, entry_name, submission_at, submissions_in

_LONGEST_OPENING = 12
_DRAWS = 3  # openings drawn for each that is needed, to find ones that differ


class Played(NamedTuple):
    """One entry per game, from the first player's side."""

    scores: Array
    keys: Array  # equal for games that went the same way
    forfeits: Array  # bool [players, N]


def hold_tournament(
    agents: entries.Agents,
    game: Game | None = None,
    games: int = 100,
    opening_moves: int | None = None,
    move_time: float = 5.0,
    seed: int = 0,
    submissions: Path | None = None,
    save: Path | None = None,
) -> NestedDict:
    folder = GameFolder(save) if save else None
    with contextlib.ExitStack() as leaving:
        handed_in = leaving.enter_context(submissions_in(submissions, entries.MAX_ENTRIES)) if submissions else {}
        entered = entries.named(agents, handed_in)
        field = leaving.enter_context(entries.opened(entered, game, move_time))
        game, names = field.game, sorted(field.players)
        if games % game.players:
            notice(f"Each opening is played from both seats, so each pair plays {games + 1} games.")
        rounds = -(-games // game.players)
        opening = _opening_length(game, rounds, seed) if opening_moves is None else opening_moves
        meetings, results = list(itertools.combinations(names, game.players)), {}
        for n, meeting in enumerate(meetings):
            with progress.part(n / len(meetings), 1 / len(meetings)):
                rng = _stream(seed, *(meeting if game.players == 2 else ()))
                players = {name: field.players[name] for name in meeting}
                results[meeting] = _play(game, players, rounds, opening, rng, folder)
    ranking, matches = (_of_pairs if game.players == 2 else _of_singles)(names, results)
    for line in ranking:
        entry = entered[line["agent"]]
        line["played"] = field.played[line["agent"]]
        line["not_played"] = list(entry.not_played) if isinstance(entry, Submission) else []
    return {
        "game": game.name,
        "players": game.players,
        "games": rounds * game.players,
        "opening_moves": opening,
        "seed": seed,
        "ranking": ranking,
        "matches": matches,
        "faults": [
            {"agent": name, "reason": reason, "games": count}
            for name, player in field.players.items()
            for reason, count in (player.faults.most_common() if isinstance(player, Referee) else ())
        ],
        "left_out": [{"agent": name, "reason": reason} for name, reason in field.left_out.items()],
    }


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
        except entries.TooFewError as error:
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


def _opening_length(game: Game, rounds: int, seed: int) -> int:
    """The fewest random moves that give every round a position of its own, with some to spare; else the most varied."""
    if not default_opening(game):
        return 0
    variety = {}
    for moves in range(default_opening(game), _LONGEST_OPENING + 1):
        games = RecordedGames(game, _DRAWS * rounds, _stream(seed))
        games.open(moves)
        variety[moves] = len(np.unique(fingerprints(games.state)))
        if variety[moves] >= 1.5 * rounds:
            return moves
    return max(variety, key=variety.__getitem__)


def _opened(game: Game, rounds: int, moves: int, rng: Rng, recording: bool) -> RecordedGames:
    """Each opening once for each seat, side by side. None repeats until all that were drawn have been used."""
    games = RecordedGames(game, rounds * (_DRAWS if moves else 1), rng, recording)
    games.open(moves)
    firsts = np.sort(np.unique(fingerprints(games.state), return_index=True)[1]) if moves else np.arange(rounds)
    games.select(np.resize(firsts, rounds).repeat(game.players))
    return games


def _play(
    game: Game, players: dict[str, Player], rounds: int, opening: int, rng: Rng, folder: GameFolder | None
) -> Played:
    streams = rng.spawn(len(players))
    games = _opened(game, rounds, opening, rng, recording=folder is not None)
    seats = np.tile(np.arange(game.players), rounds)
    keys, forfeits = play_out(games, list(players.values()), seats, streams)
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
        leads = np.where(forfeits.any(axis=0), 1 * forfeits[1] - forfeits[0], a.scores - b.scores)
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
        "distinct": len(np.unique(keys)),
        **{name: int((points == value).sum()) for name, value in (("wins", 1), ("draws", 0.5), ("losses", 0))},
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
                "score": float(np.mean([abs(side - match["score"]) for match, side in own])),
                "forfeits": sum(match["forfeits"][side] for match, side in own),
            }
        )
    return lines


def _stream(seed: int, *names: str) -> Rng:
    return np.random.default_rng([seed, *(zlib.crc32(ascii(name).encode()) for name in names)])
