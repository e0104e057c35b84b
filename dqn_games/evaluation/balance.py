"""`dqn-eval --balance`: whether a game is fair, judged by an agent that plays both seats."""

import math
from collections.abc import Sequence

import numpy as np

from dqn_games.evaluation.intervals import score_interval
from dqn_games.evaluation.rollout import (
    GamesInProgress,
    count_different,
    default_opening,
    play_games,
    play_out,
    points_of,
    rollout,
)
from dqn_games.games.board import COLUMN, column_letters, grid_of
from dqn_games.games.game import Game, Player, State
from dqn_games.games.moves import children
from dqn_games.games.notation import move_names
from dqn_games.games.statistics import game_statistics
from dqn_games.players.agent import Agent
from dqn_games.players.baselines import default_matches, make_baseline
from dqn_games.support import progress
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax

_TEMPERATURE = 0.03  # as a share of the stake: only moves that are about as good as the best are played
_SEARCHED_ENOUGH = 0.3  # of the best move's visits; a search knows too little about a move with fewer
_OPENING_GAMES = 10  # times `games`, shared among all first moves
_FEWEST_GAMES = 10  # for one first move
_WATCHED_GAMES = 50
_MOST_THROWN = 0.05  # of the games
_LEAST_AGAINST_RANDOM = 0.75
_MOSTLY = 0.9  # of the games are draws, in a game that is called a draw
_LISTED = 12  # first moves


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


def balance(game: Game, player: Player, games: int, matches: Sequence[NestedDict], rng: Rng) -> NestedDict:
    """Return a card's `balance`. `matches` are those that the card has played already."""
    varied = Varied(player) if isinstance(player, Agent) else player
    with progress.part(0, 0.1):
        in_progress = GamesInProgress(game, games, rng)
        scores, keys = _play_itself(in_progress, varied, rng)
    with progress.part(0.1, 0.4):
        openings = _openings(game, varied, games, rng)
    with progress.part(0.5, 0.5):
        doubts = _doubts(game, player, varied, matches, rng)
    points = points_of(scores)
    return {
        "games": games,
        "distinct": count_different(keys),
        "first": float(np.mean(scores > 0)),
        "draws": float(np.mean(scores == 0)),
        "second": float(np.mean(scores < 0)),
        "interval": list(score_interval(scores > 0, keys)),
        "score_interval": list(score_interval(points, keys)),
        "cut": int(in_progress.state.truncated.sum()),
        "openings": list(openings.values()),
        "board": _on_the_board(game, {action: opening["score"] for action, opening in openings.items()}),
        "too_weak": bool(doubts),
        "doubts": doubts,
    }


def _play_itself(in_progress: GamesInProgress, player: Player, rng: Rng) -> tuple[Array, Array]:
    """Play the games to their end. Return the first seat's scores, and keys that are equal for equal games."""
    first_seats = np.zeros(len(in_progress.state), int)
    keys, _ = play_out(in_progress, [player, player], first_seats, [rng, rng])
    return in_progress.scores(0), keys


def _openings(game: Game, player: Player, games: int, rng: Rng) -> dict[int, NestedDict]:
    """Force each first move in turn. Moves that are images of each other share their games."""
    starts = game.start(games, rng)  # they differ if the game begins by chance
    actions = np.flatnonzero(starts.legal.any(axis=0))
    leader = _leaders(game, starts)
    leaders = np.unique(leader[actions])
    each = min(games, max(_FEWEST_GAMES, _OPENING_GAMES * games // len(actions)))

    forced = np.repeat(leaders, each)
    in_progress = GamesInProgress(game, len(forced), rng)
    allowing = [np.flatnonzero(starts.legal[:, action]) for action in leaders]  # the starts that allow each move
    in_progress.begin(starts[np.concatenate([np.resize(some, each) for some in allowing])])
    in_progress.play(np.arange(len(forced)), forced)
    scores, keys = _play_itself(in_progress, player, rng)
    points = points_of(scores)

    openings = {}
    for action in actions.tolist():
        own = forced == leader[action]
        start = starts[np.flatnonzero(starts.legal[:, action])[:1]]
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
    has_chance = game_statistics(game).chance or bool(game.secret_in_position)
    least_against_random = 0.55 if has_chance else _LEAST_AGAINST_RANDOM
    played = {match["opponent"]: match for match in matches}
    ladder = default_matches(game, 100)
    share = 1 / (len(ladder) + 1)  # of the work, for each opponent and for the games against itself
    for n, (name, games) in enumerate(ladder):
        if name in played and played[name]["games"] >= games:
            score, high = played[name]["score"], played[name]["interval"][1]
        else:
            with progress.part(n * share, share):
                results = play_games(game, [player, make_baseline(name, game)], games, rng, default_opening(game))
            score, high = results.points.mean(), score_interval(results.points, results.keys)[1]
        if high < 0.5 or (name == "random" and score < least_against_random):
            doubts.append(f"it scores only {score:.2f} against {name}")
    if not has_chance and (thrown := _share_thrown(game, varied, rng)) > _MOST_THROWN:
        doubts.append(f"in {thrown:.0%} of its games, a seat that could win at once did not win")
    return doubts


def _share_thrown(game: Game, player: Player, rng: Rng) -> float:
    """Return the share of games against itself in which a seat had a winning move, and yet did not win in the end."""
    games = GamesInProgress(game, _WATCHED_GAMES, rng)
    could_win = np.zeros((_WATCHED_GAMES, game.players), bool)  # by game and seat

    def choose(state: State, live: Array) -> Array:
        moves = children(game, state, rng)
        of_move = live[moves.parents]
        earned = games.rewards[of_move, state.to_move[moves.parents]] + moves.rewards
        winnable = of_move[moves.after.done & (earned > 1e-6)]
        could_win[winnable, games.seats_to_move()[winnable]] = True
        return player.choose(state, rng)

    for _ in rollout(games, choose):
        pass
    won = np.column_stack([games.scores(seat) > 0 for seat in range(game.players)])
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
    return {
        "scores": [[None if math.isnan(one) else one for one in row] for row in cells.reshape(rows, -1).tolist()],
        "columns": grid.column_names or column_letters(grid.columns),
        "rows": [""] if rows == 1 else grid.row_names or [str(row + 1) for row in range(rows)],
        "cell_shape": game.cell_shape,
        "best_of_several": len({spot.cells[0] for spot in spots.values()}) < len(spots),
    }


# A card's `balance` in words.


def balance_lines(balance: NestedDict) -> list[str]:
    low, high = balance["interval"]
    cut = f", of which {balance['cut']:,} were cut at the move limit" if balance["cut"] else ""
    lines = [
        "",
        f"Balance, from {balance['games']:,} games against itself ({balance['distinct']:,} distinct):",
        f"  the first seat wins   {balance['first']:6.1%}  (95% interval {low:.0%} to {high:.0%})",
        f"  draws                 {balance['draws']:6.1%}{cut}",
        f"  the second seat wins  {balance['second']:6.1%}",
    ]
    if balance["too_weak"]:
        lines.append(f"This agent is too weak to show whether the game is fair: {'; '.join(balance['doubts'])}.")
        lines.append("Add --search 100, or train an agent for longer. The preset `strong` learns fastest.")
    else:
        lines.append(_verdict(balance))
    return [*lines, "", *_opening_lines(balance)]


def balance_summary(card: NestedDict) -> str:
    """Return one line, for a table of several agents."""
    balance = card["balance"]
    shares = f"first {balance['first']:.0%}, draws {balance['draws']:.0%}, second {balance['second']:.0%}"
    return f"Balance by {card['agent']}: {shares}. {'Too weak to judge.' if balance['too_weak'] else _verdict(balance)}"


def _verdict(balance: NestedDict) -> str:
    low, high = balance["score_interval"]
    if balance["draws"] >= _MOSTLY:
        return "At this level of play, the game is a draw."
    if low > 0.5 or high < 0.5:
        return f"At this level of play, the game favours the {'first' if low > 0.5 else 'second'} seat."
    return f"These games do not show that either seat is favoured: the first scores {low:.2f} to {high:.2f}."


def _opening_lines(balance: NestedDict) -> list[str]:
    openings = sorted(balance["openings"], key=lambda opening: -opening["score"])
    lines = [f"The first seat's score after each first move (1 is a win; {openings[0]['games']:,} games each):"]
    if balance["board"]:
        lines += _board_lines(balance["board"])
        if balance["board"]["best_of_several"]:
            lines.append("A cell shows the best of the moves that start there.")
    listed = [f"{opening['move']} ({opening['score']:.2f})" for opening in openings]
    if len(listed) <= _LISTED:
        lines.append(f"From best to worst: {', '.join(listed)}.")
    else:
        lines.append(f"Best: {', '.join(listed[: _LISTED // 2])}.")
        lines.append(f"Worst: {', '.join(reversed(listed[-_LISTED // 2 :]))}.")
    widest = max(high - low for low, high in (opening["interval"] for opening in openings))
    return [*lines, f"Each score is uncertain by up to ±{widest / 2:.2f} (95%; a repeated game counts once)."]


def _board_lines(board: NestedDict) -> list[str]:
    """Six-sided cells shift each row by half a cell."""
    shift = 3 if board["cell_shape"] == "hexagon" else 0
    margin = max(map(len, board["rows"]))
    lines = [" " * (2 + margin) + "".join(f"{name:^6}" for name in board["columns"])]
    for n, (name, scores) in enumerate(zip(board["rows"], board["scores"], strict=True)):
        cells = "".join(f"{'.' if score is None else f'{score:.2f}':^6}" for score in scores)
        lines.append(f"{' ' * shift * n} {name:>{margin}} {cells}")
    return [line.rstrip() for line in lines]
