"""`dqn-eval --balance`: whether a game is fair, judged by an agent that plays both seats."""

import math
from collections.abc import Sequence

import numpy as np

from dqn_games.evaluation.intervals import score_interval
from dqn_games.evaluation.matches import GamesInProgress, default_opening, play_games, play_out, points_of
from dqn_games.games.board import COLUMN, board_of, column_letters, grid_of
from dqn_games.games.game import Game, Player, State
from dqn_games.games.moves import children
from dqn_games.games.notation import move_names
from dqn_games.games.statistics import game_statistics
from dqn_games.players.agent import Agent
from dqn_games.players.baselines import default_matches, make_baseline
from dqn_games.support import progress
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax
from dqn_games.support.errors import InputError

_TEMPERATURE = 0.03  # as a share of the stake: only moves that are about as good as the best are played
_SEARCHED_ENOUGH = 0.3  # of the best move's visits; a search knows too little about a move with fewer
_OPENING_GAMES = 10  # times `games`, shared among all first moves
_FEWEST_GAMES = 10  # for one first move
_WATCHED_GAMES = 50
_MOST_THROWN = 0.05  # of the games
_LEAST_AGAINST_RANDOM = 0.75


class Varied:
    """An agent that draws its move from among the nearly best, so that its games differ and stay good."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._temperature = agent, _TEMPERATURE * game_statistics(agent.game).stake

    def choose(self, state: State, rng: Rng) -> Array:
        found, games = self._agent.searched(state), np.arange(len(state))
        candidates = state.legal.copy()
        if self._agent.search:
            candidates &= found.visits >= _SEARCHED_ENOUGH * found.visits[games, found.best][:, None]
        return masked_argmax(found.values / self._temperature + rng.gumbel(size=candidates.shape), candidates)


def check_balance(game: Game) -> None:
    if game.players != 2:
        raise InputError(f"--balance compares two seats, and {game.name} has one player")


def balance(game: Game, player: Player, games: int, matches: Sequence[NestedDict], rng: Rng) -> NestedDict:
    """Return a card's `balance`. `matches` are those that the card has played already."""
    varied = Varied(player) if isinstance(player, Agent) else player
    with progress.part(0, 0.1):
        tables = GamesInProgress(game, games, rng)
        scores, keys = _play_itself(tables, varied, rng)
    with progress.part(0.1, 0.4):
        openings = _openings(game, varied, games, rng)
    with progress.part(0.5, 0.5):
        doubts = _doubts(game, player, varied, matches, rng)
    points = points_of(scores)
    return {
        "games": games,
        "distinct": len(np.unique(keys)),
        "first": float(np.mean(scores > 0)),
        "draws": float(np.mean(scores == 0)),
        "second": float(np.mean(scores < 0)),
        "interval": list(score_interval(scores > 0, keys)),
        "score_interval": list(score_interval(points, keys)),
        "cut": int(tables.state.truncated.sum()),
        "openings": list(openings.values()),
        "board": _on_the_board(game, {action: opening["score"] for action, opening in openings.items()}),
        "too_weak": bool(doubts),
        "doubts": doubts,
    }


def _play_itself(tables: GamesInProgress, player: Player, rng: Rng) -> tuple[Array, Array]:
    """Play the games to their end. Return the first seat's scores, and keys that are equal for equal games."""
    first_seats = np.zeros(len(tables.state), int)
    keys, _ = play_out(tables, [player, player], first_seats, [rng, rng])
    return tables.scores(first_seats), keys


def _openings(game: Game, player: Player, games: int, rng: Rng) -> dict[int, NestedDict]:
    """Force each first move in turn. Moves that are images of each other share their games."""
    starts = game.start(games, rng)  # they differ if the game begins by chance
    actions = np.flatnonzero(starts.legal.any(axis=0))
    leader = _leaders(game, starts)
    leaders = np.unique(leader[actions])
    each = min(games, max(_FEWEST_GAMES, _OPENING_GAMES * games // len(actions)))

    forced = np.repeat(leaders, each)
    tables = GamesInProgress(game, len(forced), rng)
    for action in leaders:
        possible = np.flatnonzero(starts.legal[:, action])
        tables.state = tables.state.replaced(forced == action, starts[np.resize(possible, each)])
    tables.openers = tables.state.to_move.copy()
    tables.play(np.arange(len(forced)), forced)
    scores, keys = _play_itself(tables, player, rng)
    points = points_of(scores)

    openings = {}
    for action in actions.tolist():
        own, start = forced == leader[action], starts[np.flatnonzero(starts.legal[:, action])[:1]]
        openings[action] = {
            "move": move_names(game, start)[action],
            "score": float(points[own].mean()),
            "interval": list(score_interval(points[own], keys[own])),
            "games": each,
        }
    return openings


def _leaders(game: Game, starts: State) -> Array:
    """Return for each action the lowest one that is its image, under the symmetries that leave the start as it is."""
    leader = np.arange(game.actions)
    for symmetry in game.symmetries:
        image = symmetry.turned(starts)
        if np.array_equal(image.board, starts.board) and np.array_equal(image.legal, starts.legal):
            leader = np.minimum(leader, symmetry.actions)
    return leader


def _doubts(game: Game, player: Player, varied: Player, matches: Sequence[NestedDict], rng: Rng) -> list[str]:
    """Return the signs that the agent is too weak for its games to say much about the game itself."""
    if isinstance(player, Agent) and not player.trained:
        return ["it is untrained"]
    doubts = []
    has_chance = game_statistics(game).chance or bool(game.secret)
    played = {match["opponent"]: match for match in matches}
    ladder = default_matches(game, 100)
    share = 1 / (len(ladder) + 1)  # of the work, for each opponent and for the games against itself
    for n, (name, games) in enumerate(ladder):
        if name in played and played[name]["games"] >= games:
            score, (_, high) = played[name]["score"], played[name]["interval"]
        else:
            with progress.part(n * share, share):
                results = play_games(game, [player, make_baseline(name, game)], games, rng, default_opening(game))
            score, (_, high) = results.points.mean(), score_interval(results.points, results.keys)
        if high < 0.5 or (name == "random" and score < (0.55 if has_chance else _LEAST_AGAINST_RANDOM)):
            doubts.append(f"it scores only {score:.2f} against {name}")
    if not has_chance and (thrown := _share_thrown(game, varied, rng)) > _MOST_THROWN:
        doubts.append(f"in {thrown:.0%} of its games, a seat that could win at once did not win")
    return doubts


def _share_thrown(game: Game, player: Player, rng: Rng) -> float:
    """Return the share of games against itself in which a seat had a winning move, and yet did not win in the end."""
    tables, could_win = GamesInProgress(game, _WATCHED_GAMES, rng), np.zeros((_WATCHED_GAMES, 2), bool)
    while len(live := np.flatnonzero(~tables.state.over)):
        progress.report()
        state = tables.state[live]
        moves = children(game, state, rng)
        games, movers = live[moves.parents], state.to_move[moves.parents]
        wins = moves.after.done & (tables.rewards[games, movers] + moves.rewards > 1e-6)
        seats = (movers - tables.openers[games]) % game.players
        could_win[games[wins], seats[wins]] = True
        tables.play(live, player.choose(state, rng))
    won = np.column_stack([tables.scores(np.full(_WATCHED_GAMES, seat)) > 0 for seat in (0, 1)])
    return float((could_win & ~won).any(axis=1).mean())


def _on_the_board(game: Game, scores: dict[int, float]) -> NestedDict | None:
    """Lay the first moves' scores out as the board is. Of several moves from one cell, the best is shown."""
    grid = grid_of(game)
    if grid is None:
        return None
    spots = {action: grid.spots[action] for action in scores if grid.spots[action].cells}
    if not spots:
        return None
    rows = 1 if all(spot.detail == COLUMN for spot in spots.values()) else grid.rows
    cells = np.full(rows * grid.columns, np.nan)
    for action, spot in spots.items():
        cells[spot.cells[0]] = np.fmax(cells[spot.cells[0]], scores[action])
    layout = board_of(game)
    return {
        "scores": [[None if math.isnan(one) else one for one in row] for row in cells.reshape(rows, -1).tolist()],
        "columns": layout.column_names or column_letters(grid.columns),
        "rows": [""] if rows == 1 else layout.row_names or [str(row + 1) for row in range(rows)],
        "cell_shape": game.cell_shape,
        "best_of_several": len({spot.cells[0] for spot in spots.values()}) < len(spots),
    }
