"""The report card of one player: what `dqn-eval` measures, and how it is shown.

To add a line, see the foot of this file. Each kind of card has a function that measures its figures, and right after
it one that puts them in words.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dqn_games.evaluation.balance import balance, balance_lines
from dqn_games.evaluation.diagnosis import DEAD_FINDINGS, diagnose_agent
from dqn_games.evaluation.info import info_figures, info_parts
from dqn_games.evaluation.intervals import mean_interval, score_interval
from dqn_games.evaluation.rollout import Results, count_different, default_opening, outcomes_of, play_games
from dqn_games.evaluation.tables import Cell, Lines, Part, Report, Table, counted, interval_text
from dqn_games.games.game import Game, State, Watcher
from dqn_games.players.agent import Agent, NamedPlayer, with_random_moves
from dqn_games.players.baselines import RandomPlayer, default_matches
from dqn_games.players.names import AgentLike, open_player
from dqn_games.support import progress
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError
from dqn_games.support.quantities import score_text

_CUT = "cut at the move limit"


class SolvedPositions(NamedTuple):
    """A file of `--positions`."""

    file: str
    state: State
    scores: Array  # [B, actions]: above 0 wins, 0 draws; -inf for an illegal move


def read_positions(path: Path, game: Game) -> SolvedPositions:
    if not game.has_exact_scores:
        raise InputError(f"--positions is for connect4, not {game.name}")
    return SolvedPositions(str(path), *game.solved_positions(path))


class Card(Report):
    """The dict of `dqn-eval --json`.

    Shares run from 0 to 1, and an `interval` is at 95%. A card has these keys:

    always          game, agent, steps, untrained, epsilon, search, seed, opening_moves, and `diagnosis`, a list of
                    {finding, text}. On a variant, `trained_on` is the agent's own game
    two players     `matches`, each with opponent, games, distinct, wins, draws, losses, score, interval, the results
                    as `first` and `second` player, and the games `cut` at the move limit, which count as draws
    one player      games, distinct, mean, interval (null for one game), median, best, cut, and `baselines`
    an environment  `info`, the means by key; `info_games`, the episodes in each; `info_left_out`, keys with no mean
    Connect Four    `wins_in_one` and `blocks`, each {count, share}; `positions`, each {file, count, error}
    2048            `tiles`, the share of games that reach each tile
    --balance       `balance`: the shares first, draws and second; `interval` for first; score_interval, games,
                    distinct, cut; `openings`, each {move, score, interval, games}; `board`, null or those `scores` by
                    cell, with what is needed to draw them; `too_weak`, and the `doubts` that say why
    """

    def parts(self) -> list[Part]:
        table = _table_alone([self, *self["baselines"]]) if "mean" in self else _table_of_matches(self["matches"])
        parts: list[Part] = [self._title(), table]
        if "info" in self:
            players = [self, *self["baselines"]]
            parts += info_parts([player["agent"] for player in players], players, players)
        parts += self._notes()
        if "balance" in self:
            parts.append(Lines(balance_lines(self["balance"])))
        return parts

    def _title(self) -> str:
        about = [f"{self['agent']} at {self['game']}"]
        if "trained_on" in self:
            about.append(f"trained on {self['trained_on']}")
        if self["untrained"]:
            about.append("untrained")
        if self["steps"]:
            about.append(counted(self["steps"], "step"))
            about.append(f"search {self['search']}" if self["search"] else "no search")
        if self["epsilon"]:
            about.append(epsilon_text(self["epsilon"]))
        return ", ".join([*about, counted(self["opening_moves"], "random opening move"), f"seed {self['seed']}"])

    def _notes(self) -> list[str]:
        notes = []
        where = ", in the positions of random games" if _is_dead(self) else ""
        for key, words in (("wins_in_one", "Wins in one taken"), ("blocks", "Single threats blocked")):
            if key in self and self[key]["count"]:
                notes.append(f"{words}: {self[key]['share']:.1%} of {self[key]['count']:,}{where}.")
        for solved in self["positions"]:
            moves = counted(solved["count"], "move")
            notes.append(f"{solved['file']}: {solved['error']:.1%} of {moves} worsen the outcome.")
        if len(self["positions"]) > 1:
            notes.append(f"Mean over the files: {np.mean([solved['error'] for solved in self['positions']]):.1%}.")
        return notes + [f"Diagnosis: {found['text']}" for found in self["diagnosis"]]


def epsilon_text(epsilon: float) -> str:
    return f"epsilon {epsilon:g} ({100 * epsilon:g}% random moves)"


def report_card(
    player: NamedPlayer,
    opponents: Sequence[AgentLike] = (),
    games: int = 200,
    opening_moves: int | None = None,
    positions: Sequence[SolvedPositions] = (),
    seed: int = 0,
    with_balance: bool = False,
    epsilon: float = 0.0,
) -> Card:
    """Measure a player. Each line has its own random stream, so it does not depend on what else the card holds.

    A share `epsilon` of the player's moves is random. Its opponents and the baselines play as they always do.
    """
    game = player.game
    if with_balance and game.players != 2:
        raise InputError(f"--balance compares two seats, and {game.name} has one player")
    if with_balance and epsilon:
        raise InputError("--balance needs the agent's best play, so it cannot go with --epsilon")
    opening = default_opening(game) if opening_moves is None else opening_moves
    planned = [(other, games) for other in opponents] or default_matches(game, games)
    others = [(open_player(other, game, same_board=True), count) for other, count in planned]
    agent = player if isinstance(player, Agent) else None
    card = Card(
        game=game.name,
        agent=player.name,
        steps=agent.steps if agent else 0,
        untrained=agent is not None and not agent.trained,
        epsilon=epsilon or (agent.epsilon if agent else 0.0),
        search=agent.search if agent else 0,
        seed=seed,
        opening_moves=opening,
        matches=[],
        positions=[],
    )
    if agent and agent.config.game.title != game.name:
        card["trained_on"] = agent.config.game.title
    if epsilon:
        player = _WithRandomMoves(player, epsilon)
    with progress.part(0, 0):
        card["diagnosis"] = diagnose_agent(agent) if agent else []

    stage_count = len(positions) + len(others) + (game.players == 1) + with_balance
    stages = (progress.part(n / stage_count, 1 / stage_count) for n in range(stage_count))
    for solved in positions:
        with next(stages):
            card["positions"].append(_figures_of_positions(player, solved, _stream(seed, "positions")))

    if game.players == 1:
        lines = []
        for one in (player, *(other for other, _ in others)):
            with next(stages):
                results = play_games(one.game, [one], games, _stream(seed, "alone"), opening)
            lines.append({"agent": one.name, **_figures_alone(one.game, results)})
        card.update(lines[0], baselines=lines[1:])
        return card

    watcher = game.card_watcher()
    for other, count in others:
        rng = _stream(seed, "run" if isinstance(other, Agent) else other.name)
        with next(stages):
            results = play_games(game, [player, other], count, rng, opening, watcher.moves if watcher else None)
        card["matches"].append({"opponent": other.name, **_figures_of_match(results)})
    if with_balance:
        with next(stages):
            card["balance"] = balance(game, player, games, card["matches"], _stream(seed, "balance"))
    if agent and watcher and _is_dead(card):
        watcher = _watched_in_random_games(agent, _stream(seed, "random games"))
    if watcher:
        card.update(watcher.figures(np.zeros((0, *game.shape))))
    return card


class _WithRandomMoves(NamedPlayer):
    """This is any player, a share `epsilon` of whose moves is random."""

    def __init__(self, player: NamedPlayer, epsilon: float) -> None:
        self.name, self.game = player.name, player.game
        self._player, self._epsilon = player, epsilon

    def choose(self, state: State, rng: Rng) -> Array:
        return with_random_moves(self._player.choose(state, rng), state, self._epsilon, rng)


def _is_dead(card: Card) -> bool:
    return any(found["finding"] in DEAD_FINDINGS for found in card["diagnosis"])


def _watched_in_random_games(agent: Agent, rng: Rng) -> Watcher:
    """Ask a dead network what it would play in the positions of random games.

    In its own games it repeats one move, and so stumbles into the very wins that it then takes.
    """
    watcher = agent.game.card_watcher()
    assert watcher
    players = [RandomPlayer()] * agent.game.players
    play_games(agent.game, players, 200, rng, watch=lambda state, _: watcher.moves(state, agent.best(state)))
    return watcher


def _stream(seed: int, label: str) -> Rng:
    return np.random.default_rng([seed, zlib.crc32(label.encode())])


def _figures_of_positions(player: NamedPlayer, solved: SolvedPositions, rng: Rng) -> NestedDict:
    """The `error` is the share of moves that turn a win into a draw or a loss, or a draw into a loss."""
    outcomes = np.sign(solved.scores)
    chosen = outcomes[np.arange(len(outcomes)), player.choose(solved.state, rng)]
    is_worse = chosen < outcomes.max(axis=1)
    return {"file": solved.file, "count": len(is_worse), "error": float(is_worse.mean())}


# The lines of a card for two players. The table has a row for each opponent.


def _figures_of_match(results: Results) -> NestedDict:
    points = results.points
    return {
        "games": len(points),
        "distinct": count_different(results.keys),
        **outcomes_of(points),
        "score": float(points.mean()),
        "interval": list(score_interval(points, results.keys)),
        "first": outcomes_of(points[results.seats == 0]),
        "second": outcomes_of(points[results.seats == 1]),
        "cut": int(results.cut.sum()),
    }


def _table_of_matches(matches: Sequence[NestedDict]) -> Table:
    rows = []
    for match in matches:
        row: dict[str, Cell] = {
            "opponent": match["opponent"],
            "score": f"{match['score']:.3f}",
            "95%": "{:.2f}-{:.2f}".format(*match["interval"]),
            "first W/D/L": "{wins}/{draws}/{losses}".format(**match["first"]),
            "second W/D/L": "{wins}/{draws}/{losses}".format(**match["second"]),
            "distinct games": f"{match['distinct']} of {match['games']}",
        }
        if match["cut"]:
            row[_CUT] = f"{match['cut']:,}"
        rows.append(row)
    return Table.of(rows, blank="0")


# The lines of a card for one player. The table has a column for the agent, and one for each baseline.


def _figures_alone(game: Game, results: Results) -> NestedDict:
    interval = mean_interval(results.scores, results.keys)
    watcher = game.card_watcher()
    return {
        "games": len(results.scores),
        "distinct": count_different(results.keys),
        "mean": float(results.scores.mean()),
        "interval": list(interval) if interval else None,
        "median": float(np.median(results.scores)),
        "best": float(results.scores.max()),
        "cut": int(results.cut.sum()),
        **(watcher.figures(results.boards) if watcher else {}),
        **(info_figures(results.infos.tolist()) if game.is_environment else {}),
    }


def _table_alone(players: Sequence[NestedDict]) -> Table:
    rows = [
        ["mean score", *(score_text(player["mean"]) for player in players)],
        ["95%", *(interval_text(player["interval"]) for player in players)],
        ["median", *(score_text(player["median"]) for player in players)],
        ["best", *(score_text(player["best"]) for player in players)],
        ["distinct games", *(f"{player['distinct']} of {player['games']}" for player in players)],
    ]
    if any(player["cut"] for player in players):
        rows.append([_CUT, *(f"{player['cut']:,}" for player in players)])
    for tile in players[0].get("tiles", ()):
        shares = [player["tiles"][tile] for player in players]
        if max(shares) > 0 and min(shares) < 1:
            rows.append([f"reaches {tile}", *(f"{share:.1%}" for share in shares)])
    return Table(["", *(player["agent"] for player in players)], rows)
