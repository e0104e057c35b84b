"""The report card, as the object that `dqn-eval --json` prints."""

import zlib
from collections.abc import Sequence

import numpy as np

from dqn_games.arrays import Array, Rng, Tree
from dqn_games.errors import InputError
from dqn_games.evaluation.intervals import mean_interval, score_interval
from dqn_games.evaluation.matches import play_games
from dqn_games.evaluation.positions import Positions, error_share
from dqn_games.evaluation.tactics import Tactics
from dqn_games.games.twenty48.tiles import TILES
from dqn_games.players.agent import Agent
from dqn_games.players.names import Entrant, open_opponent

LADDERS = {
    "connect4": ("random", "negamax:2", "negamax:4", "negamax:6"),
    "2048": ("random", "greedy", "corner"),
}


def report_card(
    entrant: Entrant,
    opponents: Sequence[str] = (),
    games: int = 200,
    opening_moves: int = 2,
    positions: Sequence[Positions] = (),
    seed: int = 0,
) -> Tree:
    """Each line has its own random stream, so it does not depend on what else the card holds."""
    name, game, player = entrant
    if game.name == "connect4" and opening_moves >= game.shape[0] * game.shape[1]:
        raise InputError(f"the board is full after {game.shape[0] * game.shape[1]} moves; lower --opening-moves")
    others = [open_opponent(other, game) for other in opponents or LADDERS.get(game.name, ["random"])]
    agent = player if isinstance(player, Agent) else None
    card = {
        "game": game.name,
        "agent": name,
        "steps": agent.steps if agent else 0,
        "untrained": agent is not None and not agent.trained,
        "epsilon": agent.epsilon if agent else 0.0,
        "search": agent.search if agent else 0,
        "seed": seed,
        "opening_moves": opening_moves,
        "matches": [],
        "positions": [
            {
                "file": p.file,
                "count": len(p.state),
                "error": error_share(player, p, _stream(seed, "positions")),
            }
            for p in positions
        ],
    }
    if game.players == 1:
        baselines = [{"agent": other.name, **_alone(other, games, opening_moves, seed)} for other in others]
        return {**card, **_alone(entrant, games, opening_moves, seed), "baselines": baselines}
    tactics = Tactics(game) if game.name == "connect4" else None
    card["matches"] = [_match(entrant, other, games, opening_moves, seed, tactics) for other in others]
    if tactics:
        card["wins_in_one"] = _share(tactics.wins_taken, tactics.wins_offered)
        card["blocks"] = _share(tactics.threats_blocked, tactics.threats_faced)
    return card


def _match(entrant: Entrant, other: Entrant, games: int, opening: int, seed: int, tactics: Tactics | None) -> Tree:
    rng = _stream(seed, "run" if isinstance(other.player, Agent) else other.name)
    results = play_games(entrant.game, [entrant.player, other.player], games, rng, opening, tactics)
    return {
        "opponent": other.name,
        "games": games,
        "distinct": len(np.unique(results.keys)),
        **_outcomes(results.scores),
        "score": float(results.points.mean()),
        "interval": list(score_interval(results.points, results.keys)),
        "first": _outcomes(results.scores[results.seats == 0]),
        "second": _outcomes(results.scores[results.seats == 1]),
    }


def _alone(entrant: Entrant, games: int, opening: int, seed: int) -> Tree:
    results = play_games(entrant.game, [entrant.player], games, _stream(seed, "alone"), opening)
    interval = mean_interval(results.scores, results.keys)
    line: Tree = {
        "games": games,
        "distinct": len(np.unique(results.keys)),
        "mean": float(results.scores.mean()),
        "interval": interval and list(interval),
        "median": float(np.median(results.scores)),
        "best": float(results.scores.max()),
    }
    if entrant.game.name == "2048":
        largest = TILES[results.boards.max(axis=(1, 2))]
        line["tiles"] = {str(tile): float((largest >= tile).mean()) for tile in TILES[2:]}
    return line


def _outcomes(scores: Array) -> Tree:
    return {
        "wins": int((scores > 0).sum()),
        "draws": int((scores == 0).sum()),
        "losses": int((scores < 0).sum()),
    }


def _share(made: int, chances: int) -> Tree:
    return {"count": chances, "share": made / chances if chances else None}


def _stream(seed: int, label: str) -> Rng:
    return np.random.default_rng([seed, zlib.crc32(label.encode())])
