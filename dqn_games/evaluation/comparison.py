"""Compares agents honestly: a result belongs to a recipe only if it holds over seeds (Agarwal et al., 2021)."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dqn_games.evaluation.intervals import interval_of_mean, seed_interval
from dqn_games.games.game import Game
from dqn_games.own.calls import cause_of
from dqn_games.own.user_code import blame
from dqn_games.players.agent import Agent, NamedPlayer
from dqn_games.players.names import AgentLike, is_run, open_player, parse
from dqn_games.runs.identity import Identity, recipes_of, seed_groups, settings_apart
from dqn_games.support import progress
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, RunError

CLEAR, UNCLEAR, TOO_FEW = "clear", "unclear", "too few seeds"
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
    card_of: Callable[[NamedPlayer], NestedDict],
) -> NestedDict:
    """Return the object that `dqn-eval A B --json` prints. `agents` holds each one's name too.

    The game is the one `named`, or else the first run's. An agent that fails gets a card with only its `error`.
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
            entrant = open_player(agent, named if _brings_its_game(agent) else game or named, search)
            game = game or entrant.game
            _require_same_game(entrant.game, game)
            with progress.part(done / len(agents), 1 / len(agents)):
                measured[n] = _measured(name, entrant, card_of(entrant))
        except (Exception, SystemExit) as error:
            if not (isinstance(error, InputError | RunError | OSError | MemoryError) or blame(error)):
                raise
            errors[n] = error
    if not measured:
        raise errors[0]

    cards = [
        measured[n].card if n in measured else {"agent": name, "error": _reason(errors[n])}
        for n, (name, _) in enumerate(agents)
    ]
    runs = [measured[n] for n in sorted(measured)]
    recipes = _recipes(runs)
    places = seed_groups(recipes, [run.seed for run in runs], [score_of(run.card) for run in runs])
    rows, row_recipes = [[runs[place] for place in row] for row in places], [recipes[row[0]] for row in places]
    trained = [recipe for recipe in recipes if recipe]
    groups = [_group(row, settings_apart(recipe, trained)) for row, recipe in zip(rows, row_recipes, strict=True)]
    pairs = [
        {"groups": [a, b], **_compare_groups(groups[a], groups[b])}
        for a, b in itertools.combinations(range(len(groups)), 2)
        if rows[a][0].move_limit == rows[b][0].move_limit
    ]
    return {"cards": cards, "groups": groups, "pairs": pairs, "warnings": _warnings(rows, row_recipes)}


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
    too_few = 1 in (len(first["seeds"]), len(second["seeds"]))
    (our_low, our_high), (their_low, their_high) = _bounds(first), _bounds(second)
    differ = our_low > their_high or their_low > our_high
    verdict = TOO_FEW if too_few else CLEAR if differ else UNCLEAR
    return {"chance": _chance(first["scores"], second["scores"]), "verdict": verdict}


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


def _reason(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError | RunError) else cause_of(error)


def _measured(name: str, entrant: NamedPlayer, card: NestedDict) -> Measured:
    agent = entrant
    identity = Identity(agent.config, agent.origin) if isinstance(agent, Agent) else None
    return Measured(name, card, identity, entrant.game.move_limit)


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
