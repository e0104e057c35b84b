"""The report card, as the object that `dqn-eval --json` prints."""

import zlib
from collections.abc import Sequence

import numpy as np

from dqn_games.evaluation.balance import balance, check_balance
from dqn_games.evaluation.diagnosis import DEAD_FINDINGS, diagnose_agent
from dqn_games.evaluation.intervals import mean_interval, score_interval
from dqn_games.evaluation.matches import default_opening, play_games
from dqn_games.evaluation.positions import Positions, error_share
from dqn_games.games.contract import WatchedGame
from dqn_games.games.game import Watcher
from dqn_games.players.agent import Agent, NamedPlayer
from dqn_games.players.baselines import default_matches, make_baseline
from dqn_games.players.names import AgentLike, Entrant, open_player
from dqn_games.support import progress
from dqn_games.support.arrays import Array, NestedDict, Rng


def report_card(
    entrant: NamedPlayer,
    opponents: Sequence[AgentLike] = (),
    games: int = 200,
    opening_moves: int | None = None,
    positions: Sequence[Positions] = (),
    seed: int = 0,
    with_balance: bool = False,
) -> NestedDict:
    """Each line has its own random stream, so it does not depend on what else the card holds."""
    if isinstance(entrant, Entrant):
        entrant = entrant.player  # type: ignore[assignment]
    name, game, player = entrant.name, entrant.game, entrant
    opening = default_opening(game) if opening_moves is None else opening_moves
    if with_balance:
        check_balance(game)
    planned = [(other, games) for other in opponents] or default_matches(game, games)
    others = [open_player(other, game, same_board=True) for other, _ in planned]
    agent = player if isinstance(player, Agent) else None
    card: NestedDict = {
        "game": game.name,
        "agent": name,
        "steps": agent.steps if agent else 0,
        "untrained": agent is not None and not agent.trained,
        "epsilon": agent.epsilon if agent else 0.0,
        "search": agent.search if agent else 0,
        "seed": seed,
        "opening_moves": opening,
        "matches": [],
        "positions": [],
    }
    with progress.part(0, 0):
        card["diagnosis"] = diagnose_agent(agent) if agent else []
    parts = len(positions) + len(others) + (game.players == 1) + with_balance
    stages = (progress.part(n / parts, 1 / parts) for n in range(parts))
    for solved in positions:
        with next(stages):
            error = error_share(player, solved, _stream(seed, "positions"))
        card["positions"].append({"file": solved.file, "count": len(solved.state), "error": error})
    if game.players == 1:
        lines = []
        for one in (entrant, *others):
            with next(stages):
                lines.append({"agent": one.name, **_alone(one, games, opening, seed)})
        return {**card, **lines[0], "baselines": lines[1:]}
    watcher = game.card_watcher() if isinstance(game, WatchedGame) else None
    for other, (_, count) in zip(others, planned, strict=True):
        with next(stages):
            card["matches"].append(_match(entrant, other, count, opening, seed, watcher))
    if with_balance:
        with next(stages):
            card["balance"] = balance(game, player, games, card["matches"], _stream(seed, "balance"))
    if agent and watcher and any(found["finding"] in DEAD_FINDINGS for found in card["diagnosis"]):
        watcher = _watched_in_random_games(agent, seed)
    return {**card, **(watcher.figures(np.zeros((0, *game.shape))) if watcher else {})}


def _watched_in_random_games(agent: Agent, seed: int) -> Watcher:
    """A dead network repeats one move, and so stumbles into the very wins that it then takes. It is asked instead
    what it would play in the positions of random games."""
    assert isinstance(agent.game, WatchedGame)
    watcher, rng = agent.game.card_watcher(), _stream(seed, "random games")
    random = make_baseline("random", agent.game)
    play_games(agent.game, [random, random], 200, rng, watch=lambda state, _: watcher.moves(state, agent.best(state)))
    return watcher


def _match(
    entrant: NamedPlayer, other: NamedPlayer, games: int, opening: int, seed: int, watcher: Watcher | None
) -> NestedDict:
    rng = _stream(seed, "run" if isinstance(other, Agent) else other.name)
    results = play_games(entrant.game, [entrant, other], games, rng, opening, watcher.moves if watcher else None)
    return {
        "opponent": other.name,
        "games": games,
        "distinct": len(np.unique(results.keys)),
        **_outcomes(results.scores),
        "score": float(results.points.mean()),
        "interval": list(score_interval(results.points, results.keys)),
        "first": _outcomes(results.scores[results.seats == 0]),
        "second": _outcomes(results.scores[results.seats == 1]),
        "cut": int(results.cut.sum()),
    }


def _alone(entrant: NamedPlayer, games: int, opening: int, seed: int) -> NestedDict:
    results = play_games(entrant.game, [entrant], games, _stream(seed, "alone"), opening)
    interval = mean_interval(results.scores, results.keys)
    line: NestedDict = {
        "games": games,
        "distinct": len(np.unique(results.keys)),
        "mean": float(results.scores.mean()),
        "interval": interval and list(interval),
        "median": float(np.median(results.scores)),
        "best": float(results.scores.max()),
        "cut": int(results.cut.sum()),
    }
    watcher = entrant.game.card_watcher() if isinstance(entrant.game, WatchedGame) else None
    return {**line, **(watcher.figures(results.boards) if watcher else {})}


def _outcomes(scores: Array) -> NestedDict:
    return {
        "wins": int((scores > 0).sum()),
        "draws": int((scores == 0).sum()),
        "losses": int((scores < 0).sum()),
    }


def _stream(seed: int, label: str) -> Rng:
    return np.random.default_rng([seed, zlib.crc32(label.encode())])
