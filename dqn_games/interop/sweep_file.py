"""A sweep file -> its trials, every one checked before any starts."""

import hashlib
import itertools
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidationError

from dqn_games.games.contract import Game
from dqn_games.games.names import load_game
from dqn_games.runs import config as configs
from dqn_games.runs.config import Config
from dqn_games.runs.folder import RUNS
from dqn_games.support import user_code
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, unknown
from dqn_games.support.files import read_toml
from dqn_games.support.settings import Settings, Whole
from dqn_games.training.run import checked_game

MAX_TRIALS = 10_000


class SweepFile(Settings):
    game: str | int
    preset: str | None = None  # the game's default
    seeds: Annotated[list[Whole], Field(min_length=1)] = [0]  # noqa: RUF012 (pydantic copies defaults)
    games: Annotated[Whole, Field(ge=2, le=1_000_000)] = 400
    set: dict[str, Any] = {}  # noqa: RUF012
    grid: dict[str, Any] = {}  # noqa: RUF012
    trials: list[dict[str, Any]] = []  # noqa: RUF012 (each has a `name`, and settings)


class GameName(NamedTuple):
    """The game as the sweep file names it. A user's file travels with it, for machines that lack the file."""

    text: str
    files: dict[str, bytes]  # by relative path

    def load(self, scratch: Path) -> Game:
        for name, data in self.files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(data)
        return load_game(str(scratch / self.text) if self.files else self.text)


@dataclass(frozen=True)
class Trial:
    config: Config
    label: str  # its name, and its point in the grid
    games: int  # of the final measurement
    game: GameName = field(compare=False)

    @property
    def name(self) -> str:
        """Any change to what the trial does gives it a new folder."""
        digest = hashlib.sha256(repr((self.config.to_toml(), self.games, self.game.files)).encode()).hexdigest()
        return f"trial-{digest[:10]}-seed{self.config.seed}"


def read_sweep(path: Path) -> tuple[Path, list[Trial]]:
    """The folder for the results, and the trials."""
    try:
        return RUNS / f"sweep-{path.stem}", _trials(_parsed(read_toml(path)), path.parent)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _parsed(tree: NestedDict) -> SweepFile:
    if extra := [key for key in tree if key not in SweepFile.model_fields]:
        raise unknown("key", extra[0], SweepFile.model_fields)
    try:
        return SweepFile.model_validate(tree)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{fault['loc'][0]}: {fault['msg'].lower()}") from None


def _trials(sweep: SweepFile, beside: Path) -> list[Trial]:
    fixed, grid = dict(configs.flatten(sweep.set)), dict(configs.flatten(sweep.grid))
    for key, values in grid.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"{key} under [grid] must be a list of values; a single one goes under [set]")
    named = _named(sweep.trials) or {"": {}}
    for name, settings in named.items():
        if "seed" in fixed | grid | settings:
            raise InputError("give seeds as a list at the top of the file: seeds = [0, 1, 2]")
        if both := [key for key in settings if key in grid]:
            raise InputError(f"{both[0]} is both under [grid] and in the trial '{name}'")
    if (count := len(sweep.seeds) * len(named) * math.prod(map(len, grid.values()))) > MAX_TRIALS:
        raise InputError(f"this sweep has {count:,} trials, and the limit is {MAX_TRIALS:,}")

    game, source = _game(str(sweep.game), beside)
    fixed = fixed if sweep.preset is None else {"preset": sweep.preset, **fixed}
    trials: dict[str, Trial] = {}
    owners: dict[str, str] = {}
    for name, values in itertools.product(named, itertools.product(*grid.values())):
        point = dict(zip(grid, values, strict=True))
        try:
            config = configs.for_game(game, None, {**fixed, **named[name], **point})
            checked_game(config, game)
        except InputError as error:
            raise InputError(f"trial '{name}': {error}" if name else str(error)) from None
        if (owner := owners.setdefault(config.to_toml(), name)) != name:
            raise InputError(f"the trials '{owner}' and '{name}' have the same settings")
        label = ", ".join(filter(None, [name, *(f"{key}={value}" for key, value in point.items())])) or config.preset
        for seed in sweep.seeds:
            trial = Trial(configs.with_changes(config, {"seed": seed}), label, sweep.games, source)
            trials[trial.name] = trial
    return list(trials.values())


def _named(trials: list[NestedDict]) -> dict[str, NestedDict]:
    """Each trial's dotted keys by its name, with those of the earlier trial that it `extends`."""
    named: dict[str, NestedDict] = {}
    for trial in trials:
        settings = dict(configs.flatten(trial))
        name, base = str(settings.pop("name", "")).strip(), str(settings.pop("extends", "")).strip()
        if not name or name in named:
            raise InputError(
                f"two trials are named '{name}'" if name else 'each of the [[trials]] needs a name = "..."'
            )
        if base and base not in named:
            raise InputError(f"the trial '{name}' extends '{base}', and no earlier trial has that name")
        named[name] = named.get(base, {}) | settings
    return named


def _game(text: str, beside: Path) -> tuple[Game, GameName]:
    if not (halves := user_code.split_name(text)):
        return load_game(text), GameName(text, {})
    path, class_name = beside / halves[0], halves[1]
    return load_game(f"{path}:{class_name}"), GameName(f"{path.name}:{class_name}", user_code.sources(path))
