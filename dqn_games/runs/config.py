"""A run's settings: a preset or a config file, overrides on top, checked before TensorFlow loads."""

import contextlib
import re
import tomllib
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Union, cast

import tomli_w
from pydantic import Field, TypeAdapter, ValidationError

from dqn_games.games.game import Game
from dqn_games.games.kind import GameKind
from dqn_games.learners.kind import LearnerKind
from dqn_games.networks.contract import NetworkKind
from dqn_games.runs.faults import SECTIONS, explained, kinds_of
from dqn_games.runs.games import BUILT_IN, DEFAULT_GAME, keys_of, make_game
from dqn_games.runs.sizing import AUTO, sized_for, suits_grid_method
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, unknown
from dqn_games.support.files import CONFIGS, read_toml
from dqn_games.support.settings import Count, Positive, Settings, Whole

MAX_THREADS = 64
MOST_STEPS = 10**13

# The settings that stretch with the run's length, and those that shrink with it but never grow.
_STRETCHING = ("learner.schedule_steps", "learner.epsilon_updates", "eval.every", "log.every")
_SHRINKING = ("learner.learning_starts", "learner.restart_after", "save.every")
SIZED_KEYS = ("steps", *_STRETCHING, *_SHRINKING)
_FEWEST_GAMES = 20  # in an evaluation

_NAMED_BY_THE_GAME = ("network.encoder", "learner.reward")
_KEEP_THEIR_CASE = ("eval.opponent", "network.function", "learner.subclass", *_NAMED_BY_THE_GAME)

if TYPE_CHECKING:
    AnyGame = GameKind
    AnyNetwork = NetworkKind
    AnyLearner = LearnerKind
else:
    AnyGame, AnyNetwork, AnyLearner = (
        Annotated[Union[kinds], Field(discriminator=tag)]  # noqa: UP007
        for tag, kinds in SECTIONS.values()
    )


class SaveSettings(Settings):
    every: Positive
    keep: Annotated[Whole, Field(ge=2, le=1000)]


class EvalSettings(Settings):
    every: Count
    games: Annotated[Whole, Field(ge=2, le=100_000)]
    opponent: str
    earlier: Annotated[Whole, Field(ge=0, le=20)] = 0


class LogSettings(Settings):
    every: Positive


class Config(Settings):
    preset: str
    seed: Annotated[Whole, Field(ge=0, lt=2**63)]
    steps: Positive
    threads: Annotated[Whole, Field(ge=1, le=MAX_THREADS)]
    parallel_games: Annotated[Whole, Field(ge=1, le=65_536)]
    game: AnyGame
    network: AnyNetwork
    learner: AnyLearner
    save: SaveSettings
    eval: EvalSettings
    log: LogSettings
    own: dict[str, bool | int | float] = {}  # noqa: RUF012 (the attributes of a learner of the user's own)

    def to_toml(self) -> str:
        values = self.model_dump()
        if not self.own:
            del values["own"]
        if not values["learner"].get("subclass", True):
            del values["learner"]["subclass"]
        return tomli_w.dumps(values)

    def flat(self) -> NestedDict:
        """The values by dotted key."""
        return dict(flatten(self.model_dump()))


def preset_names(game: str) -> list[str]:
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
    """The config of a new run, from what the user named: a game, a file, both or neither."""
    values = _normalized(dict(flatten(read_toml(path))) if path else {})
    chosen = keys_of(game) if game else {} if path else {"game.name": DEFAULT_GAME}
    for source, given in ((path, values), ("--set", _normalized(overrides))):
        if game and (other := [k for k in chosen if k.startswith("game.") and given.get(k, chosen[k]) != chosen[k]]):
            raise InputError(f"{source} is for {given[other[0]]}, not {game.name}; leave out --game")
    declared = kinds_of("game")[chosen["game.name"]].declared_by(game) if game else {}  # type: ignore[attr-defined]
    values = {**declared, **values}
    with contextlib.suppress(InputError):
        # A complete config owes nothing to its preset, which may have gained keys since.
        values = validate(values).flat()
    if "steps" not in values or "steps" not in overrides:
        return resolve({**chosen, **values, **overrides}, game)
    asked = resolve({**chosen, **values, **overrides}, game)
    as_in_the_file = resolve({**chosen, **values, **overrides, "steps": values["steps"]}, game)
    return _with_steps(as_in_the_file, asked.steps, given_keys(path, overrides))


def given_keys(path: Path | None, overrides: Mapping[str, Any]) -> set[str]:
    """Return the keys whose values the user chose, and which therefore stay when a flag gives the run another length.

    A complete config lists every key, chosen or not, so it is resized as a preset is.
    """
    values = _normalized(dict(flatten(read_toml(path)))) if path else {}
    with contextlib.suppress(InputError):
        validate(values)
        return set(overrides)
    if values.get("learner.schedule_steps") == values.get("steps"):  # this only says that it ends with the run
        values.pop("learner.schedule_steps", None)
    return {*values, *overrides}


def resized(config: Config, steps: int, given: Container[str] = ()) -> Config:
    """Return the config for a run of `steps`, with its schedules in proportion. The `given` keys stay."""
    old, factor = config.flat(), steps / config.steps
    keys = _STRETCHING + _SHRINKING if factor < 1 else _STRETCHING
    changes = {key: min(max(1, round(old[key] * factor)), MOST_STEPS) for key in keys if old.get(key)}
    if factor < 1:
        changes["eval.games"] = max(min(config.eval.games, _FEWEST_GAMES), round(config.eval.games * factor))
    changes = {key: value for key, value in changes.items() if key not in given}
    # A copy keeps the user's network and learner, which a config made anew from its values would lose.
    checked = with_changes(config, {**changes, "steps": steps})
    of_learner = {key.partition(".")[2]: value for key, value in changes.items() if key.startswith("learner.")}
    learner = config.learner.model_copy(update=of_learner)
    return checked.model_copy(update={"network": config.network, "learner": learner})


def resolve(values: Mapping[str, Any], game: Game | None = None) -> Config:
    """Dotted keys, laid over the preset that they name: `classic` if none. `game` is the one that the user named."""
    values = _normalized(values)
    if "game.name" not in values:
        raise InputError('the config names no game; add name = "connect4" or "2048" under [game]')
    name = str(values["game.name"])
    if name not in kinds_of("game"):
        raise unknown("game", name, [kind.usage for kind in BUILT_IN])
    preset = str(values.get("preset", "classic"))
    base = _strong_values(name, values, game) if preset == "strong" else _preset_values(name, preset)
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
    is_published = config.preset == "transfer" or (config.preset == "classic" and isinstance(config.game, BUILT_IN))
    if is_published:
        may_change = {"learner.schedule_steps"} if steps > config.steps else set()
        given = {key for key in config.flat() if key in given or key not in may_change}
    return resized(config, steps, given)


def game_of(values: Mapping[str, Any], named: Game | None = None) -> Game:
    """From the dotted keys of the game's section alone."""
    section = {key.partition(".")[2]: value for key, value in values.items() if key.startswith("game.")}
    try:
        return make_game(TypeAdapter(AnyGame).validate_python(section), named)
    except ValidationError as error:
        faults = [fault | {"loc": ("game", *fault["loc"])} for fault in error.errors()]
        raise explained(cast(Any, faults), values) from None


def with_changes(config: Config, changes: Mapping[str, Any]) -> Config:
    old, new = config.flat(), _normalized(changes)
    for key in _NAMED_BY_THE_GAME:
        if key in new and str(new[key]).lower() == str(old.get(key)).lower():
            del new[key]
    return validate(_laid_over(old, new))


def parse_assignment(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML or a bare word."""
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


def flatten(tree: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Settings are at most one table deep."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        else:
            yield ("game.name" if key == "game" else key), value


def validate(values: Mapping[str, Any]) -> Config:
    """A complete set of dotted keys -> a Config, or one line about the first fault."""
    tree: NestedDict = {}
    for key, value in values.items():
        section, dot, name = key.partition(".")
        if not dot:
            tree[key] = value
        elif isinstance(tree.setdefault(section, {}), dict):
            tree[section][name] = value
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        raise explained(error.errors(), values) from None


def _preset_values(game: str, preset: str) -> NestedDict:
    """A preset may give only what differs from the one that it `extends`."""
    if preset not in preset_names(game):
        raise unknown(f"{game} preset", preset, preset_names(game))
    values = {**dict(flatten(read_toml(CONFIGS / game / f"{preset}.toml"))), "preset": preset}
    if "extends" not in values:
        return values
    base_game, _, base = values.pop("extends").rpartition("/")
    return _laid_over(_preset_values(base_game or game, base), values)


def _strong_values(name: str, values: NestedDict, game: Game | None) -> NestedDict:
    """`strong` runs the preset `grid` where that suits the game, unless `values` has settings of the usual method."""
    usual = _preset_values(name, "strong")
    if "grid" not in preset_names(name):
        return usual
    grid = {**_preset_values(name, "grid"), "preset": "strong"}
    if values.get("learner.kind") == grid["learner.kind"]:
        return grid
    parts = ("network.kind", "network.encoder", "learner.kind")
    if any(key in usual.keys() - grid.keys() or (key in parts and value != grid[key]) for key, value in values.items()):
        return usual
    return grid if suits_grid_method(game_of(values, game), usual["network.encoder"]) else usual


def _laid_over(base: NestedDict, values: Mapping[str, Any]) -> NestedDict:
    """A section of another kind keeps none of the base's keys."""
    tags = [f"{section}.{tag}" for section, (tag, _) in SECTIONS.items()]
    other = [tag.partition(".")[0] for tag in tags if values.get(tag, base[tag]) != base[tag]]
    return {**{key: value for key, value in base.items() if key.partition(".")[0] not in other}, **values}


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

    return {key: one(key, value) for key, value in values.items()}
