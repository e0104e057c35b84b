"""A run's settings: a preset or a config file, overrides on top, checked before TensorFlow loads."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails

from dqn_games.arrays import Tree
from dqn_games.errors import InputError, unknown
from dqn_games.files import CONFIGS, read_toml
from dqn_games.games.contract import Game
from dqn_games.learning.settings import (
    AfterstateSettings,
    ColumnsSettings,
    Count,
    FullWidthSettings,
    LayersSettings,
    Positive,
    ReplaySettings,
    Settings,
    TableSettings,
    TuplesSettings,
    Whole,
)

GAMES = ("connect4", "2048", "custom")
MAX_THREADS = 64


class ConnectFourSettings(Settings):
    name: Literal["connect4"]
    rows: Annotated[Whole, Field(ge=4, le=12)]
    columns: Annotated[Whole, Field(ge=4, le=12)]


class Twenty48Settings(Settings):
    name: Literal["2048"]
    size: Annotated[Whole, Field(ge=2, le=4)]


class CustomGameSettings(Settings):
    name: Literal["custom"]
    class_name: str  # only ever compared with the class that the user names; never imported


class SaveSettings(Settings):
    every: Positive
    keep: Annotated[Whole, Field(ge=2, le=1000)]


class EvalSettings(Settings):
    every: Count
    games: Annotated[Whole, Field(ge=2, le=100_000)]
    opponent: str


class LogSettings(Settings):
    every: Positive


class Config(Settings):
    preset: str
    seed: Annotated[Whole, Field(ge=0, lt=2**63)]
    steps: Positive
    threads: Annotated[Whole, Field(ge=1, le=MAX_THREADS)]
    parallel_games: Annotated[Whole, Field(ge=1, le=65_536)]
    game: Annotated[ConnectFourSettings | Twenty48Settings | CustomGameSettings, Field(discriminator="name")]
    network: Annotated[LayersSettings | ColumnsSettings | TableSettings | TuplesSettings, Field(discriminator="kind")]
    learner: Annotated[ReplaySettings | FullWidthSettings | AfterstateSettings, Field(discriminator="kind")]
    save: SaveSettings
    eval: EvalSettings
    log: LogSettings

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump())

    def flat(self) -> Tree:
        """The values by dotted key."""
        return dict(flatten(self.model_dump()))


def preset_names(game: str) -> list[str]:
    return sorted(path.stem for path in (CONFIGS / game).glob("*.toml"))


def from_preset(game: str, preset: str, overrides: Mapping[str, Any] = {}) -> Config:
    return resolve({"game.name": game, "preset": preset, **overrides})


def for_game(game: Game | None, path: Path | None, overrides: Mapping[str, Any]) -> Config:
    """The config of a new run, from what the user named: a game, a file, both or neither."""
    values = dict(flatten(read_toml(path))) if path else {}
    if game is None:
        chosen = {} if path else {"game.name": "connect4"}
    elif game.name in GAMES[:-1]:
        chosen = {"game.name": game.name}
    else:
        chosen = {"game.name": "custom", "game.class_name": game.name}
    return resolve({**chosen, **values, **overrides})


def resolve(values: Mapping[str, Any]) -> Config:
    """Dotted keys, laid over the preset that they name: `classic` if none."""
    values = {key: _normalized(key, value) for key, value in values.items()}
    if "game.name" not in values:
        raise InputError('the config names no game; add name = "connect4" or "2048" under [game]')
    game = str(values["game.name"])
    if game not in GAMES:
        raise unknown("game", game, GAMES[:-1])
    return validate(_laid_over(_preset_values(game, str(values.get("preset", "classic"))), values))


def with_changes(config: Config, changes: Mapping[str, Any]) -> Config:
    return validate(_laid_over(config.flat(), {key: _normalized(key, value) for key, value in changes.items()}))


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
    tree: Tree = {}
    for key, value in values.items():
        section, dot, name = key.partition(".")
        if not dot:
            tree[key] = value
        elif isinstance(tree.setdefault(section, {}), dict):
            tree[section][name] = value
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        # A misspelt key comes first, since it is often the cause of a missing one.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise _explained(faults, values) from None


def _preset_values(game: str, preset: str) -> Tree:
    """A preset may give only what differs from the one that it `extends`."""
    if preset not in preset_names(game):
        raise unknown(f"{game} preset", preset, preset_names(game))
    values = {**dict(flatten(read_toml(CONFIGS / game / f"{preset}.toml"))), "preset": preset}
    if "extends" not in values:
        return values
    base_game, _, base = values.pop("extends").rpartition("/")
    return _laid_over(_preset_values(base_game or game, base), values)


def _laid_over(base: Tree, values: Mapping[str, Any]) -> Tree:
    """A section of another kind keeps none of the base's keys."""
    tags = ("game.name", "network.kind", "learner.kind")
    other = [tag.partition(".")[0] for tag in tags if values.get(tag, base[tag]) != base[tag]]
    return {**{key: value for key, value in base.items() if key.partition(".")[0] not in other}, **values}


def _normalized(key: str, value: Any) -> Any:
    """Names are matched whatever their case, and `name = 2048` needs no quotes."""
    if key == "game.name":
        return str(value).strip().lower()
    return value.strip().lower() if isinstance(value, str) and key != "game.class_name" else value


def _key_of(fault: ErrorDetails) -> str:
    section, *rest = map(str, fault["loc"])
    return ".".join([section, *(rest[1:] if section in ("game", "network", "learner") else rest)])


def _explained(faults: list[ErrorDetails], values: Mapping[str, Any]) -> InputError:
    fault, key = faults[0], _key_of(faults[0])
    context = fault.get("ctx", {})
    match fault["type"]:
        case "extra_forbidden":
            bad = tuple(_key_of(f) for f in faults if f["type"] == "extra_forbidden")
            valid = [k for k in values if k not in bad and k.partition(".")[0] not in bad]
            valid += [_key_of(f) for f in faults if f["type"] == "missing"]
            key = next((k for k in values if k.startswith(f"{key}.")), key)
            same_name = [k for k in valid if k.rpartition(".")[2] == key.rpartition(".")[2]]
            return unknown("setting", key, same_name, likeness=0) if same_name else unknown("setting", key, valid)
        case "missing":
            return InputError(f"the setting {key} is missing")
        case "literal_error":
            return unknown(key, str(fault["input"]), re.findall("'(.*?)'", context["expected"]))
        case "union_tag_invalid":
            return unknown(f"{key} kind", str(context["tag"]), re.findall("'(.*?)'", context["expected_tags"]))
        case "value_error":
            return InputError(f"{key}: {context['error']}")
    return InputError(f"{key} = {repr(fault['input'])[:80]}: {fault['msg'][0].lower()}{fault['msg'][1:]}")
