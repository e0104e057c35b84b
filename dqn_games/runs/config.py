"""Makes a run's config: a preset from `configs/`, with a user's file and flags laid over it."""

import contextlib
import re
import tomllib
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from dqn_games.environments.names import SCRIPT_FLAGS
from dqn_games.games.game import Game
from dqn_games.learners.settings import ReturnsSettings
from dqn_games.runs import migrate
from dqn_games.runs.games import BUILT_IN_NAMES, DEFAULT_GAME, declared_by, game_from, keys_of
from dqn_games.runs.settings import SECTIONS, VIEW_KEYS, Config, GymSettings, flatten, kinds_of
from dqn_games.runs.sizing import AUTO, sized_for, suits_grid_method
from dqn_games.runs.validation import validate, validate_game
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, flag, unknown
from dqn_games.support.files import CONFIGS, read_toml

MOST_STEPS = 10**13

# The settings that stretch with the run's length, and those that shrink with it but never grow.
_STRETCHING = ("learner.schedule_steps", "learner.epsilon_updates", "eval.every", "log.every")
_SHRINKING = ("learner.learning_starts", "learner.restart_after", "save.every")
SIZED_KEYS = ("steps", *_STRETCHING, *_SHRINKING)
_FEWEST_GAMES = 20  # in an evaluation
_FEWEST_STEPS_TO_EVALUATE = 50_000  # between two evaluations of an environment
_FEWEST_HORIZONS = 8  # in a run
_MOVES_OF_A_DUEL = 24  # about, where a return runs to the game's end

_METHOD = ("network.kind", "network.encoder", "learner.kind", "learner.every_move", "learner.values")
_NAMED_BY_THE_GAME = ("network.encoder", "learner.reward")
_KEEP_THEIR_CASE = ("eval.opponent", "network.function", "learner.subclass", *_NAMED_BY_THE_GAME)


def preset_names(game: str) -> list[str]:
    """OpenSpiel's games share the presets of users' own, but for `classic`, which needs a board of cells."""
    if game == "openspiel":
        return [name for name in preset_names("custom") if name != "classic"]
    return sorted(path.stem for path in (CONFIGS / game).glob("*.toml"))


def from_preset(game: str, preset: str, overrides: Mapping[str, Any] = {}) -> Config:
    return resolve({"game.name": game, "preset": preset, **overrides})


def for_game(
    game: Game | None,
    path: Path | None,
    overrides: Mapping[str, Any],
    own_network: bool = False,
    init: Config | None = None,
) -> Config:
    """Return the config of a new run, from what the user named: a game, a file, both or neither.

    `own_network` says whether they gave a network of their own. `init` is the config of the agent to start from.
    """
    in_file, overrides = _read(path), _normalized(overrides)
    chosen: NestedDict = {} if path else {"game.name": DEFAULT_GAME}
    if game:
        chosen = keys_of(game)
        _refuse_another_game(game, in_file, source=path)
        _refuse_another_game(game, overrides, source="--set")
        in_file = {**declared_by(game), **in_file}
        if not (own_network or init) and _learns_its_grid(game, {**in_file, **overrides}):
            chosen["preset"] = "grid"
    if init and isinstance(init.game, GymSettings) and chosen.get("game.name") == init.game.name and not path:
        chosen |= _view_to_keep(init, init.game, overrides)
    with contextlib.suppress(InputError):
        # A complete config owes nothing to its preset, which may have gained keys since.
        in_file = validate(in_file).flat()

    values = {**chosen, **in_file, **overrides}
    config = resolve(values, game, own_network, init)
    if init and not path and (network := _network_to_keep(init, config, overrides)):
        return resolve({**network, **values}, game, own_network, init)
    if "steps" in in_file and "steps" in overrides:  # the file's schedules are in proportion to its own length
        as_in_the_file = resolve({**values, "steps": in_file["steps"]}, game, own_network, init)
        return _with_steps(as_in_the_file, config.steps, given_keys(game, path, overrides))
    return config


def _learns_its_grid(game: Game, given: Container[str]) -> bool:
    """Decide whether an environment's default preset is `grid`. A user who shapes the network's input keeps `dqn`."""
    if not game.is_environment or game.has_frames:
        return False
    if any(key in given for key in (*_METHOD, "network.convolutions", "network.normalize_inputs")):
        return False
    from dqn_games.environments.grids import grid_layout  # which needs Gymnasium

    return grid_layout(game.observation_space) is not None


def _view_to_keep(init: Config, view: GymSettings, overrides: NestedDict) -> NestedDict:
    """An agent goes on with its preset and its view of an environment, since its weights fit only those."""
    if overrides.get("preset", init.preset) != init.preset:
        return {}
    kept = view.model_dump(include={*VIEW_KEYS, *SCRIPT_FLAGS})
    return {"preset": init.preset, **{f"game.{key}": value for key, value in kept.items()}}


def _read(path: Path | None) -> NestedDict:
    return _normalized(dict(flatten(read_toml(path)))) if path else {}


def _refuse_another_game(game: Game, given: NestedDict, source: object) -> None:
    for key, value in keys_of(game).items():
        if key.startswith("game.") and given.get(key, value) != value:
            raise InputError(f"{source} is for {given[key]}, not {game.name}; leave out {flag('game')}")


def _network_to_keep(init: Config, config: Config, overrides: Container[str]) -> NestedDict:
    """Return the network settings of `init`, if its preset had another network than it has now."""
    theirs = {key: value for key, value in init.flat().items() if key.startswith("network.")}
    if init.network.kind == "keras":  # --network names it
        del theirs["network.kind"], theirs["network.function"]
    ours = config.flat()
    differs = any(theirs[key] != ours.get(key) for key in ("network.kind", "network.encoder") if key in theirs)
    user_has_chosen = any(key in overrides for key in _METHOD)
    return theirs if differs and init.preset == config.preset and not user_has_chosen else {}


def given_keys(game: Game | None, path: Path | None, overrides: Mapping[str, Any]) -> set[str]:
    """Return the keys whose values the user chose, and which therefore stay when a flag gives the run another length.

    A complete config lists every key, chosen or not. There, they are those that differ from what its preset gives.
    """
    values = _read(path)
    with contextlib.suppress(InputError):
        values = validate(values).flat()
        unsized = {key: value for key, value in values.items() if key not in _STRETCHING + _SHRINKING}
        usual = resolve(unsized, game).flat()
        values = {key: value for key, value in values.items() if value != usual.get(key)}
    return {*values, *overrides}


def resized(config: Config, steps: int, given: Container[str] = ()) -> Config:
    """Return the config for a run of `steps`, with its schedules in proportion. The `given` keys stay."""
    old, factor = config.flat(), steps / config.steps
    keys = _STRETCHING + _SHRINKING if factor < 1 else _STRETCHING
    changes = {key: min(max(1, round(old[key] * factor)), MOST_STEPS) for key in keys if old.get(key)}
    if factor < 1:
        changes["eval.games"] = max(min(config.eval.games, _FEWEST_GAMES), round(config.eval.games * factor))
    if factor < 1 and isinstance(config.game, GymSettings) and config.eval.every:
        # Its evaluations have few episodes already, and those can be long. They would take much of a short run's time.
        changes["eval.every"] = max(changes["eval.every"], min(config.eval.every, _FEWEST_STEPS_TO_EVALUATE, steps))
    if factor < 1 and isinstance(config.learner, ReturnsSettings):
        # Its moves wait for a whole horizon. With many games side by side, a short run would end before they are used.
        waiting_moves = config.learner.horizon or _MOVES_OF_A_DUEL
        games = config.parallel_games
        while games > 1 and games * waiting_moves * _FEWEST_HORIZONS > steps:
            games //= 2
        changes["parallel_games"] = games
    changes = {key: value for key, value in changes.items() if key not in given}
    return with_changes(config, {**changes, "steps": steps})


def resolve(
    values: Mapping[str, Any], game: Game | None = None, own_network: bool = False, init: Config | None = None
) -> Config:
    """Lay dotted keys over the preset that they name, or else `classic`. The other arguments are as in `for_game`."""
    values = _normalized(values)
    if "game.name" not in values:
        raise InputError('the config names no game; add name = "connect4" or "2048" under [game]')
    name = str(values["game.name"])
    if name not in kinds_of("game"):
        raise unknown("game", name, BUILT_IN_NAMES)
    preset = str(values.get("preset", "classic"))
    runs_grid = preset == "strong" and _strong_runs_grid(values, game, own_network, init)
    base = {**_preset_values(name, "grid" if runs_grid else preset), "preset": preset}
    given, values = set(values), _laid_over(base, values)
    values |= _in_the_games_spelling(values, game)
    planned = base["steps"]
    if any(value == AUTO for key, value in values.items() if key != "eval.opponent"):
        sized = sized_for(game_of(values, game), str(values.get("network.encoder", "cells")))
        values |= {key: value for key, value in sized.items() if values.get(key) == AUTO}
        planned = sized["steps"] if planned == AUTO else planned
    config = validate(values)
    if planned == AUTO:  # the user has given every value that the preset leaves open
        return config
    return _with_steps(config.model_copy(update={"steps": planned}), config.steps, given)


def _with_steps(config: Config, steps: int, given: Container[str]) -> Config:
    """A published recipe keeps its values. Only a falling rate is stretched, since a rate of 0 teaches nothing."""
    is_published = config.preset == "transfer" or (config.preset == "classic" and config.game.name in BUILT_IN_NAMES)
    if is_published:
        may_change = {"learner.schedule_steps"} if steps > config.steps else set()
        given = {key for key in config.flat() if key in given or key not in may_change}
    return resized(config, steps, given)


def game_of(values: Mapping[str, Any], named: Game | None = None) -> Game:
    """Make a game from the dotted keys of its section alone."""
    return game_from(validate_game(values), named)


def with_changes(config: Config, changes: Mapping[str, Any]) -> Config:
    old, new = config.flat(), _normalized(changes)
    for key in _NAMED_BY_THE_GAME:
        if key in new and str(new[key]).lower() == str(old.get(key)).lower():
            del new[key]
    return validate(_laid_over(old, new))


def parse_assignment(text: str) -> tuple[str, Any]:
    """Read KEY=VALUE, where the value is TOML or a bare word."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(f"--set takes KEY=VALUE, such as learner.gamma=0.95, not '{text}'")
    if value.lower() in ("true", "false"):
        return key, value.lower() == "true"
    try:
        (parsed,) = tomllib.loads("value = " + re.sub(r"^\.(?=\d)", "0.", value)).values()
    except (ValueError, RecursionError):
        return key, value
    return key, parsed


def _preset_values(game: str, preset: str) -> NestedDict:
    """A preset may give only what differs from the one that it `extends`."""
    if preset not in preset_names(game):
        raise unknown(f"{game} preset", preset, preset_names(game))
    if game == "openspiel":
        values = _preset_values("custom", preset)
        encoder = values["network.encoder"]
        # OpenSpiel's tensor is from the mover's side already.
        return {**values, "game.name": game, "network.encoder": "observation" if encoder == "mover" else encoder}
    values = dict(flatten(read_toml(CONFIGS / game / f"{preset}.toml")))
    if "extends" not in values:
        return values
    base_game, _, base = values.pop("extends").rpartition("/")
    inherited = _preset_values(base_game or game, base)
    if game == "pygame":  # a script is an environment, so it keeps the keys of that section
        inherited["game.name"] = game
    return _laid_over(inherited, values)


def _strong_runs_grid(values: NestedDict, game: Game | None, own_network: bool, init: Config | None) -> bool:
    """Decide what `strong` means: the preset `grid`, or its own file, which tries every move with a dense network."""
    name = values["game.name"]
    if "grid" not in preset_names(name):
        return False
    grid, dense = _preset_values(name, "grid"), _preset_values(name, "strong")
    # The user's own settings come first.
    if values.get("learner.values") == "cells":
        return True
    only_in_dense = dense.keys() - grid.keys()
    if any(key in only_in_dense or (key in _METHOD and value != grid[key]) for key, value in values.items()):
        return False
    if init is not None:  # its weights fit only the method that trained them
        return init.flat().get("learner.values") == "cells"
    if own_network:
        return False
    return suits_grid_method(game_of(values, game), dense["network.encoder"])


def _laid_over(base: NestedDict, values: Mapping[str, Any]) -> NestedDict:
    """A section of another kind keeps none of the base's keys."""
    kept = dict(base)
    for section, tag in SECTIONS.items():
        kind = f"{section}.{tag}"
        if values.get(kind, base[kind]) != base[kind]:
            kept = {key: value for key, value in kept.items() if not key.startswith(f"{section}.")}
    return {**kept, **values}


def _in_the_games_spelling(values: Mapping[str, Any], named: Game | None) -> NestedDict:
    """A name with capitals stays as it is if the game has that very name. Otherwise it is taken in small letters."""
    spelled = {}
    for key in _NAMED_BY_THE_GAME:
        name = values.get(key)
        if isinstance(name, str) and name != name.lower():
            game = game_of(values, named)
            known = game.encoders() if key == "network.encoder" else game.shapings()
            spelled[key] = name if name in known else name.lower()
    return spelled


def _normalized(values: Mapping[str, Any]) -> NestedDict:
    """Names are matched whatever their case, and `name = 2048` needs no quotes. Paths and classes keep their case."""

    def one(key: str, value: Any) -> Any:
        if key != "game.name" and not isinstance(value, str):
            return value
        keeps_case = key in _KEEP_THEIR_CASE or (key.startswith("game.") and key != "game.name")
        return value.strip() if keeps_case else str(value).strip().lower()

    return migrate.settings({key: one(key, value) for key, value in values.items()})
