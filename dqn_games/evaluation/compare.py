"""Compares agents honestly: a result belongs to a recipe only if it holds over seeds (Agarwal et al., 2021)."""

import itertools
import math
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dqn_games.evaluation.balance import balance_summary
from dqn_games.evaluation.card import Card, epsilon_text
from dqn_games.evaluation.info import info_parts, pooled_info
from dqn_games.evaluation.intervals import interval_of_mean, seed_interval
from dqn_games.evaluation.tables import Cell, Part, Report, Table, counted, interval_text
from dqn_games.games.game import Game
from dqn_games.own.calls import cause_of, place_of
from dqn_games.players.agent import Agent, NamedPlayer
from dqn_games.players.names import AgentLike, is_run, open_player, parse
from dqn_games.runs.fingerprint import has_same_rules
from dqn_games.runs.identity import Identity, recipes_of, seed_groups, settings_apart
from dqn_games.support import progress
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, RunError
from dqn_games.support.files import check_output, user_path
from dqn_games.support.quantities import score_text

CLEAR, UNCLEAR, TOO_FEW = "clear", "unclear", "too few seeds"
FORMATS = ("csv",)
_MARKS = {CLEAR: "", UNCLEAR: "?", TOO_FEW: "??"}
_MEANINGS = {
    UNCLEAR: "? The difference may be luck. More seeds or more games could tell.",
    TOO_FEW: "?? There are too few seeds to tell. Train each row with at least four.",
}
_MOST_SETTINGS = 3  # rows that differ in more are told apart by their names alone
_SIGNIFICANCE = 0.05
_MOST_ORDERS = 20_000  # all are tried for up to eight seeds a side; for more, this many are drawn


class Measured(NamedTuple):
    """One agent's card, and what decides its row. An agent that was not trained has no `identity`."""

    name: str
    card: NestedDict
    identity: Identity | None
    move_limit: int | None

    @property
    def seed(self) -> int | None:
        return self.identity.config.seed if self.identity else None


def compare_agents(
    agents: Sequence[tuple[str, AgentLike]],
    named: Game | None,
    search: int,
    card_of: Callable[[NamedPlayer], Card],
) -> "Comparison":
    """Measure each agent with `card_of`, and compare them. `agents` holds each one's name too.

    All play the game that is `named`, or else the first run's. An agent that fails gets a card with only its `error`.
    """
    if not agents:
        raise InputError("there is no agent to compare")
    measured: dict[int, Measured] = {}
    errors: dict[int, BaseException] = {}
    game = None
    runs_first = sorted(range(len(agents)), key=lambda n: not _brings_its_game(agents[n][1]))
    for done, n in enumerate(runs_first):
        name, agent = agents[n]
        try:
            player = open_player(agent, named if _brings_its_game(agent) else game or named, search)
            game = game or player.game
            if named is None and isinstance(player, Agent) and not has_same_rules(player.config, player.game, game):
                player = open_player(player, game)
            _require_same_game(player.game, game)
            with progress.part(done / len(agents), 1 / len(agents)):
                measured[n] = _measured(name, player, card_of(player))
        except (Exception, SystemExit) as error:
            if not (isinstance(error, InputError | RunError | OSError | MemoryError) or place_of(error)):
                raise
            errors[n] = error
    if not measured:
        raise errors[0]

    cards = [
        measured[n].card if n in measured else {"agent": name, "error": cause_of(errors[n])}
        for n, (name, _) in enumerate(agents)
    ]
    runs = [measured[n] for n in sorted(measured)]
    recipes = _recipes(runs)
    places = seed_groups(recipes, [run.seed for run in runs], [score_of(run.card) for run in runs])
    rows = [[runs[place] for place in row] for row in places]
    row_recipes = [recipes[row[0]] for row in places]
    trained = [recipe for recipe in recipes if recipe]
    groups = [_group(row, settings_apart(recipe, trained)) for row, recipe in zip(rows, row_recipes, strict=True)]
    pairs = [
        {"groups": [a, b], **_compare_groups(groups[a], groups[b])}
        for a, b in itertools.combinations(range(len(groups)), 2)
        if rows[a][0].move_limit == rows[b][0].move_limit
    ]
    return Comparison(cards=cards, groups=groups, pairs=pairs, warnings=_warnings(rows, row_recipes))


def score_of(card: NestedDict) -> tuple[float, Sequence[float] | None]:
    """Return a card's one score, and its interval over games. With two players it is the mean over the opponents."""
    if not card["matches"]:
        return card["mean"], card["interval"]
    scores = [match["score"] for match in card["matches"]]
    return float(np.mean(scores)), list(interval_of_mean(scores, [match["interval"] for match in card["matches"]]))


def compare_seeds(ours: Sequence[float], theirs: Sequence[float]) -> NestedDict:
    """Return the `chance` that one of our runs beats one of theirs, and the `verdict` on whether to believe it."""
    from scipy.stats import PermutationMethod, mannwhitneyu

    chance = _chance(ours, theirs)
    # If the recipes were equally good, every order of the runs would be equally likely. In two, one side wins all.
    luck_of_winning_all = 2 / math.comb(len(ours) + len(theirs), len(ours))
    if min(len(ours), len(theirs)) < 2 or luck_of_winning_all > _SIGNIFICANCE:
        return {"chance": chance, "verdict": TOO_FEW}
    # SciPy's own formulas are only approximate when scores tie, so the orders are counted.
    counting = PermutationMethod(_MOST_ORDERS, random_state=0)
    sides = sorted([sorted(ours), sorted(theirs)])  # so that the order of the arguments cannot matter
    differ = chance != 0.5 and mannwhitneyu(*sides, method=counting).pvalue <= _SIGNIFICANCE
    return {"chance": chance, "verdict": CLEAR if differ else UNCLEAR}


def _compare_groups(first: NestedDict, second: NestedDict) -> NestedDict:
    if first["seeds"] and second["seeds"]:
        return compare_seeds(first["scores"], second["scores"])
    # A baseline has no seeds, so its only noise is that of the games.
    chance = _chance(first["scores"], second["scores"])
    if 1 in (len(first["seeds"]), len(second["seeds"])):
        return {"chance": chance, "verdict": TOO_FEW}
    (our_low, our_high), (their_low, their_high) = _bounds(first), _bounds(second)
    differ = our_low > their_high or their_low > our_high
    return {"chance": chance, "verdict": CLEAR if differ else UNCLEAR}


def _chance(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Return the share of all pairs of scores in which ours is higher, with a tie as a half."""
    differences = np.subtract.outer(ours, theirs)
    return float(np.mean(differences > 0) + np.mean(differences == 0) / 2)


def _bounds(group: NestedDict) -> Sequence[float]:
    """A player whose games all went alike has no interval, and its score is exact."""
    return list(group["interval"] or group["games_interval"] or [group["mean"], group["mean"]])


def _brings_its_game(agent: AgentLike) -> bool:
    if isinstance(agent, Agent):
        return True
    try:
        return is_run(parse(str(agent)).base)
    except InputError:  # opening it will say why
        return False


def _require_same_game(game: Game, first: Game) -> None:
    if game.name != first.name:
        raise InputError(f"it is for {game.name}, not {first.name}")
    if game.board_title != first.board_title:
        raise InputError(f"it plays on a {game.board_title} board, not {first.board_title}")


def _measured(name: str, player: NamedPlayer, card: NestedDict) -> Measured:
    identity = Identity(player.config, player.origin) if isinstance(player, Agent) else None
    return Measured(name, card, identity, player.game.move_limit)


def _recipes(agents: Sequence[Measured]) -> list[NestedDict]:
    """Return each run's recipe, with how it plays here. An agent that was not trained has an empty one."""
    recipes = iter(recipes_of([agent.identity for agent in agents if agent.identity]))
    return [
        {**next(recipes), "search": agent.card["search"], "epsilon": agent.card["epsilon"]} if agent.identity else {}
        for agent in agents
    ]


def _one_per_seed(row: Sequence[Measured]) -> list[Measured]:
    """A second run with the same seed only repeats the first, and is no new evidence."""
    runs: dict[int | None, Measured] = {}
    for run in row:
        runs.setdefault(run.seed, run)
    return list(runs.values())


def _group(row: Sequence[Measured], settings: list[str]) -> NestedDict:
    runs = _one_per_seed(row)
    scores, over_games = zip(*(score_of(run.card) for run in runs), strict=True)
    interval = seed_interval(scores, over_games, is_share=bool(runs[0].card["matches"]))
    matches = zip(*(run.card["matches"] for run in runs), strict=True)
    errors = [solved["error"] for run in runs for solved in run.card["positions"]]
    return {
        "agents": [run.name for run in row],
        "settings": settings,
        "seeds": [run.seed for run in runs if run.seed is not None],
        "scores": list(scores),
        "mean": float(np.mean(scores)),
        "interval": list(interval) if interval else None,
        "games_interval": list(interval_of_mean(scores, over_games)) if any(over_games) else None,
        "opponents": {same[0]["opponent"]: float(np.mean([match["score"] for match in same])) for same in matches},
        "positions_error": float(np.mean(errors)) if errors else None,
        **(pooled_info([run.card for run in runs]) if "info" in runs[0].card else {}),
    }


def _warnings(rows: Sequence[Sequence[Measured]], recipes: Sequence[NestedDict]) -> list[str]:
    """Say what makes the table less fair than it looks."""
    warnings = []
    for row, recipe in zip(rows, recipes, strict=True):
        first_with = {run.seed: run for run in _one_per_seed(row)}
        for run in row:
            if (first := first_with[run.seed]) is not run:
                warnings.append(
                    f"{run.name} has the settings and the seed of {first.name}, so it is not counted again."
                )
        own_parts = recipe.get("learner.subclass") or recipe.get("network.function") or recipe.get("game.class_name")
        if own_parts and len(first_with) > 1 and not any(key.endswith(".code") for key in recipe):
            warnings.append(
                f"The runs in the row of {row[0].name} are too old to show whether their code was the same."
            )
        if recipe and recipes.count(recipe) > 1:
            warnings.append(
                f"{row[0].name} stands alone, since two runs with its settings and one seed play differently. "
                "They differ in something that a run does not store, such as a file of data or the machine."
            )
    if len({row[0].move_limit for row in rows}) > 1:
        warnings.append(
            "Rows with different move limits are not compared, since their scores measure different things."
        )
    return warnings


class Comparison(Report):
    """The dict of `dqn-eval A B --json`.

    cards     each agent's card, in the order given. One that failed has only `agent` and `error`
    groups    the rows: agents, the `settings` that set them apart, seeds, their `scores`, mean, `interval` over the
              seeds (null for one), games_interval, the mean against each of the `opponents`, and positions_error. An
              environment adds info, info_games and games
    pairs     for two rows: their places in `groups`, the `chance` that the first beats the second, and a `verdict`,
              which is "clear", "unclear" or "too few seeds"
    warnings  what makes the table less fair: a repeated seed, code that is not known, or different move limits
    """

    def parts(self) -> list[Part]:
        return [self._title(), self._table(), *self._info(), *self._notes()]

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the table as a CSV file, with every figure in full."""
        path = user_path(file)
        check_output(path, FORMATS)
        rows = []
        for n, group in enumerate(self["groups"]):
            row: dict[str, Cell] = {"row": n + 1, "agents": "; ".join(group["agents"])}
            row |= {"settings": "; ".join(group["settings"]), "seeds": len(group["seeds"]), "mean": group["mean"]}
            row["low"], row["high"] = group["interval"] or ("", "")
            row["games_low"], row["games_high"] = group["games_interval"] or ("", "")
            row |= {f"v {opponent}": score for opponent, score in group["opponents"].items()}
            if group["positions_error"] is not None:
                row["positions_error"] = group["positions_error"]
            for key, mean in group.get("info", {}).items():
                row[f"info.{key}"], row[f"info_games.{key}"] = mean, group["info_games"][key]
            for other, chance in enumerate(self._chances(n), 1):
                row[f"beats {other}"], row[f"verdict {other}"] = chance or ("", "")
            rows.append({**row, "error": ""})
        rows += [{"agents": card["agent"], "error": card["error"]} for card in self._failed]
        Table.of(rows).save_csv(path)

    @property
    def _measured(self) -> list[NestedDict]:
        return [card for card in self["cards"] if "error" not in card]

    @property
    def _failed(self) -> list[NestedDict]:
        return [card for card in self["cards"] if "error" in card]

    def _title(self) -> str:
        card = self._measured[0]
        if card["matches"]:
            games = f"{counted(card['matches'][0]['games'], 'game')} against each opponent"
        else:
            games = f"{counted(card['games'], 'game')} each"
        searched = "" if any(each["search"] for each in self._measured) else ", no search"
        epsilons = {each["epsilon"] for each in self._measured}
        explored = f", {epsilon_text(card['epsilon'])}" if card["epsilon"] and len(epsilons) == 1 else ""
        opening = counted(card["opening_moves"], "random opening move")
        return f"{card['game']}: {games}{searched}{explored}, {opening}, seed {card['seed']}"

    def _info(self) -> Sequence[Part]:
        """Return the means of an environment's last `info`, for each row and then for each baseline."""
        if "info" not in self._measured[0]:
            return []
        baselines = self._measured[0]["baselines"]
        names = [f"{n}. {group['agents'][0]}" for n, group in enumerate(self["groups"], 1)]
        names += [line["agent"] for line in baselines]
        return info_parts(names, [*self["groups"], *baselines], self._measured)

    def _chances(self, row: int) -> list[tuple[float, str] | None]:
        """Return this row's chance of beating each row, with its verdict. It is None where the two are not compared."""
        chances: list[tuple[float, str] | None] = [None] * len(self["groups"])
        for pair in self["pairs"]:
            first, second = pair["groups"]
            if first == row:
                chances[second] = pair["chance"], pair["verdict"]
            elif second == row:
                chances[first] = 1 - pair["chance"], pair["verdict"]
        return chances

    def _table(self) -> Table:
        groups, rows = self["groups"], []
        for n, group in enumerate(groups):
            row: dict[str, Cell] = {
                "agent": f"{n + 1}. {_group_name(group)}",
                "seeds": len(group["seeds"]) or "-",
                "score": score_text(group["mean"]),
                "95% over seeds": interval_text(group["interval"]),
            }
            if any(other["interval"] is None for other in groups):
                row["95% over games"] = interval_text(group["games_interval"])
            if len(group["opponents"]) > 1:
                row |= {f"v {opponent}": f"{score:.2f}" for opponent, score in group["opponents"].items()}
            if group["positions_error"] is not None:
                row["worse moves"] = f"{group['positions_error']:.1%}"
            if len(groups) > 1:
                for other, chance in enumerate(self._chances(n), 1):
                    row[f"beats {other}"] = chance_text(*chance) if chance else "-"
            rows.append(row)
        rows += [{"agent": card["agent"], "score": "failed"} for card in self._failed]
        return Table.of(rows, blank="-")

    def _notes(self) -> list[str]:
        notes = []
        if opponents := ", ".join(self["groups"][0]["opponents"]):
            notes.append(f"The score is the share of games won, with a draw as half a win, against {opponents}.")
        if baselines := self._measured[0].get("baselines"):
            scores = [f"{line['agent']} scores {score_text(line['mean'])}" for line in baselines]
            notes.append(f"For scale, {', '.join(scores)}.")
        if self["pairs"]:
            notes.append('"beats N" is the chance that a run of this row scores more than a run of row N.')
        notes += [*meanings(self["pairs"]), *self["warnings"]]
        for card in self._measured:
            if "trained_on" in card:
                notes.append(f"{card['agent']} was trained on {card['trained_on']}.")
            if card["untrained"]:
                notes.append(f"{card['agent']} is untrained.")
            notes += [f"{card['agent']}: {finding['text']}" for finding in card["diagnosis"]]
            if "balance" in card:
                notes.append(balance_summary(card))
        return notes + [f"{card['agent']} failed: {card['error']}" for card in self._failed]


def chance_text(chance: float, verdict: str) -> str:
    return f"{chance:.0%}{_MARKS[verdict]}"


def meanings(pairs: Sequence[NestedDict]) -> list[str]:
    """Return a line for each mark that the chances of these pairs carry."""
    verdicts = {pair["verdict"] for pair in pairs}
    return [meaning for verdict, meaning in _MEANINGS.items() if verdict in verdicts]


def _group_name(group: NestedDict) -> str:
    first, *others = group["agents"]
    name = f"{first} and {len(others)} more" if others else str(first)
    settings = group["settings"]
    return f"{name} ({', '.join(settings)})" if 1 <= len(settings) <= _MOST_SETTINGS else name
