"""What makes a run what it is. Comparisons, plots, sweeps and resumes all ask here.

A run's *recipe* is all that decides what it learns, apart from its seed. That is its settings and its *origin*, a dict
that each checkpoint stores beside them. Any of the origin's keys may be missing:

    code      for the user's "game", "network" and "learner", the checksums by name. None stands for a variable that
              training changes, such as a counter or a cache, which is therefore no part of the code
    python    the version that took those checksums
    init      the "recipe" (as a checksum) and the "seed" of the agent that `--init` started from
    budget    the "seconds" of `--budget`, and the "settings" as they were before the clock changed them
    max_time  the seconds of `--max-time`, until the run is resumed
    stopped   only from `checkpoint.origin_of`: where a run stopped, if that was not at its end
    resumed   a line for each resume that changed the schedule or the game
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from dqn_games.environments.names import is_users_code
from dqn_games.games.game import Game
from dqn_games.games.plain.game import PlainGame
from dqn_games.own.checksums import PYTHON, checksum, checksums_of
from dqn_games.runs.own_code import OwnCode
from dqn_games.runs.settings import Config
from dqn_games.support.arrays import NestedDict

_NOT_LEARNED_FROM = ("seed", "threads", "save", "eval", "log")


class Identity(NamedTuple):
    config: Config
    origin: NestedDict


def code_of(config: Config, game: Game, own: OwnCode, origin: NestedDict) -> NestedDict:
    """Return the `code` as it is now. The variables that training changed in `origin` are not read."""
    code = game_code_of(config, game, origin)
    if own.network is not None:
        code["network"] = _checksums("network", own.network.function, origin)
    if own.learner is not None:
        # The numbers of a learner's class are settings, and the config holds them.
        settings = {f"{base.__name__}.{name}" for base in own.learner.__mro__ for name in config.own}
        code["learner"] = _checksums("learner", own.learner, origin, settings)
    return code


def game_code_of(config: Config, game: Game, origin: NestedDict) -> NestedDict:
    """Return only the game's part of `code_of`."""
    rules = _users_game(config, game)
    if rules is None:
        return {}
    checksums = _checksums("game", rules, origin)
    if game.is_environment:
        environment: Any = game
        checksums |= environment.traits
        if "code" not in origin:  # otherwise the run has its own list of these
            checksums |= dict.fromkeys(environment.changing)
    return {"game": checksums}


def after_training(before: NestedDict, now: NestedDict) -> NestedDict:
    """Return the `code` from `before`, with None for each variable that training has changed since."""
    code = {part: dict(checksums) for part, checksums in before.items()}
    for part, checksums in code.items():
        for name in _differences(checksums, now[part]):
            if not name.endswith(".py"):  # that is a file, which the user has edited meanwhile
                checksums[name] = None
    return code


def changed_code(origin: NestedDict, code: NestedDict) -> dict[str, str]:
    """Return, for each part whose `code` is not the stored one, the names that differ."""
    if origin.get("python") != PYTHON:
        return {}
    changed = {part: _differences(origin["code"][part], code[part]) for part in code.keys() & origin["code"].keys()}
    return {part: ", ".join(names[:3]) for part, names in changed.items() if names}


def recipes_of(runs: Sequence[Identity]) -> list[NestedDict]:
    """Return each run's recipe, by dotted key. Runs are seeds of one experiment if their recipes are equal."""
    codes = [run.origin.get("code", {}) for run in runs]
    changing = {(part, name) for code in codes for part in code for name, value in code[part].items() if value is None}
    # Where every run goes on from an earlier one of its own seed, the two stages together are the experiment.
    inits = [(run.origin["init"], run.config.seed) for run in runs if "init" in run.origin]
    shared_starts = {init["recipe"] for init, seed in inits if init["seed"] != seed}

    recipes = []
    for (config, origin), code in zip(runs, codes, strict=True):
        settings = config.flat() | origin.get("budget", {}).get("settings", {})
        recipe = {key: value for key, value in settings.items() if key.partition(".")[0] not in _NOT_LEARNED_FROM}
        recipe.pop("game.spaces", None)  # these follow from the code
        if "game" in code and config.game.name == "gym":
            recipe["game.id"] = config.game.title  # which leaves out the name of the file
        for part, checksums in code.items():
            lasting = {name: value for name, value in checksums.items() if (part, name) not in changing}
            recipe[f"{part}.code"] = checksum(sorted(lasting.items()))
        if init := origin.get("init"):
            recipe["init"] = init["recipe"] + (f" seed {init['seed']}" if init["recipe"] in shared_starts else "")
        if "budget" in origin:
            recipe["budget"] = f"{origin['budget']['seconds']:g}s"
        if "resumed" in origin:
            recipe["resumed"] = "; ".join(origin["resumed"])
        if "stopped" in origin:
            recipe["stopped"] = origin["stopped"]
        recipes.append(recipe)
    return recipes


def seed_groups(
    recipes: Sequence[NestedDict], seeds: Sequence[int | None], results: Sequence[object]
) -> list[list[int]]:
    """Return the places of the runs that are seeds of one experiment. What has no seed stands alone.

    One recipe and one seed give one result. If they gave two, something differs that the runs did not store. Then
    nothing says which of that recipe's runs belong together, and each stands alone.
    """
    groups = []
    for place, recipe in enumerate(recipes):
        alike = [other for other, seed in enumerate(seeds) if seed is not None and recipes[other] == recipe]
        result_of_seed = {seeds[other]: results[other] for other in alike}
        repeats = all(results[other] == result_of_seed[seeds[other]] for other in alike)
        group = alike if place in alike and repeats else [place]
        if group[0] == place:
            groups.append(group)
    return groups


def settings_apart(recipe: NestedDict, recipes: Sequence[NestedDict]) -> list[str]:
    """Return KEY=VALUE for each key in which `recipe` differs from any of `recipes`."""
    return [f"{key}={value}" for key, value in recipe.items() if any(other.get(key) != value for other in recipes)]


def _checksums(part: str, thing: object, origin: NestedDict, without: Iterable[str] = ()) -> NestedDict:
    stored = origin.get("code", {}).get(part, {})
    changing = {name: None for name, value in stored.items() if value is None}
    return {**checksums_of(thing, {*without, *changing}), **changing}


def _differences(stored: NestedDict, now: NestedDict) -> list[str]:
    return sorted(name for name in stored.keys() | now.keys() if stored.get(name) != now.get(name))


def _users_game(config: Config, game: Game) -> object:
    """Return what holds the rules, if the user wrote them."""
    if isinstance(game, PlainGame):
        return game.plain
    if game.is_environment:
        environment: Any = game
        return environment.code if is_users_code(game.gym_id) and not environment.is_absent else None
    if config.game.name != "custom":
        return None
    plain_values = {name: value for name, value in vars(game).items() if isinstance(value, int | float | str | tuple)}
    plain_values.pop("move_limit", None)  # which is a setting
    return type(game), plain_values
