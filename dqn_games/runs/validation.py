"""Turns dotted keys into settings, or into one line that names the real obstacle."""

import difflib
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails

from dqn_games.runs.settings import SECTIONS, Config, GameSettings, kinds_of, nested
from dqn_games.support.errors import InputError, unknown
from dqn_games.support.settings import Settings


class _OnlyGame(Settings):
    game: Annotated[GameSettings, Field(discriminator="name")]


def validate(values: Mapping[str, Any]) -> Config:
    """Return the config of a complete set of dotted keys."""
    try:
        return Config.model_validate(nested(values))
    except ValidationError as error:
        raise _explained(error.errors(), values) from None


def validate_game(values: Mapping[str, Any]) -> GameSettings:
    """Return the game's settings, whatever the other sections hold."""
    of_game = {key: value for key, value in values.items() if key.startswith("game.")}
    try:
        return _OnlyGame.model_validate(nested(of_game)).game
    except ValidationError as error:
        raise _explained(error.errors(), values) from None


def _explained(faults: list[ErrorDetails], values: Mapping[str, Any]) -> InputError:
    # A misspelt key comes first, since it is often the cause of a missing one.
    fault = min(faults, key=lambda fault: fault["type"] != "extra_forbidden")
    key, context = _key_of(fault), fault.get("ctx", {})
    if key.startswith("own.") and fault["type"] != "extra_forbidden":
        return InputError(f"own.{fault['loc'][1]} must be a number, not {repr(fault['input'])[:80]}")
    match fault["type"]:
        case "extra_forbidden":
            return _no_such_key(next((k for k in values if k.startswith(f"{key}.")), key), faults, values)
        case "missing":
            return InputError(f"the setting {key} is missing")
        case "literal_error":
            return unknown(key, str(fault["input"]), re.findall("'(.*?)'", context["expected"]))
        case "union_tag_invalid":
            return unknown(f"{key} kind", str(context["tag"]), kinds_of(key))
    return InputError(f"{key} = {repr(fault['input'])[:80]}: {fault['msg'][0].lower()}{fault['msg'][1:]}")


def _key_of(fault: ErrorDetails) -> str:
    section, *rest = map(str, fault["loc"])
    return ".".join([section, *(rest[1:] if section in SECTIONS else rest)])


def _no_such_key(key: str, faults: list[ErrorDetails], values: Mapping[str, Any]) -> InputError:
    """Say which other kind has this key, or else which key is spelt most like it."""
    bad = [_key_of(f) for f in faults if f["type"] == "extra_forbidden"]
    valid = [k for k in values if k not in bad and k.partition(".")[0] not in bad]
    valid += [_key_of(f) for f in faults if f["type"] == "missing"]
    typed_section, _, name = key.rpartition(".")
    for section, tag in SECTIONS.items():
        kinds, ours = kinds_of(section), str(values.get(f"{section}.{tag}"))
        valid += [f"{section}.{field}" for field in (kinds[ours].model_fields if ours in kinds else ())]
        owners = [other for other, kind in kinds.items() if name in kind.model_fields]
        if owners and ours not in owners and typed_section in (section, "") and name not in map(_last_part, valid):
            theirs = f"the {' and '.join(owners)} {section}{'s' * (len(owners) > 1)}"
            return InputError(f"{section}.{name} belongs to {theirs}, and this run's {section} is {ours}")
    nearest = difflib.get_close_matches(name[:80].lower(), set(map(_last_part, valid)), n=1, cutoff=0.75)
    if alike := [k for k in dict.fromkeys(valid) if [_last_part(k)] == nearest]:
        best = difflib.get_close_matches(key[:80], alike, n=1, cutoff=0)[0]
        return InputError(f"unknown setting '{key[:80]}'; did you mean '{best}'?")
    return unknown("setting", key, valid)


def _last_part(key: str) -> str:
    return key.rpartition(".")[2]
