"""A sweep file -> its trials, every one checked before any starts."""

import hashlib
import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from dqn_games.arrays import Tree
from dqn_games.errors import InputError, unknown
from dqn_games.files import read_toml
from dqn_games.games.names import load_game
from dqn_games.runs import config as configs
from dqn_games.runs.config import Config
from dqn_games.runs.folder import RUNS
from dqn_games.settings import Settings, Whole
from dqn_games.training.run import checked_game

MAX_TRIALS = 10_000


class SweepFile(Settings):
    game: str | int
    preset: str = "classic"
    seeds: Annotated[list[Whole], Field(min_length=1)] = [0]  # noqa: RUF012 (pydantic copies defaults)
    games: Annotated[Whole, Field(ge=2, le=1_000_000)] = 400
    set: dict[str, Any] = {}  # noqa: RUF012
    grid: dict[str, Any] = {}  # noqa: RUF012


@dataclass(frozen=True)
class Trial:
    config: Config
    label: str  # its point in the grid
    games: int  # of the final measurement
    game_source: tuple[bytes, str] | None  # a user's game file and class, for machines that lack the file

    @property
    def name(self) -> str:
        """Any change to what the trial does gives it a new folder."""
        digest = hashlib.sha256(repr((self.config.to_toml(), self.games, self.game_source)).encode()).hexdigest()
        return f"trial-{digest[:10]}-seed{self.config.seed}"


def read_sweep(path: Path) -> tuple[Path, list[Trial]]:
    """The folder for the results, and the trials."""
    try:
        return RUNS / f"sweep-{path.stem}", _trials(_parsed(read_toml(path)), path.parent)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _parsed(tree: Tree) -> SweepFile:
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
    if "seed" in fixed | grid:
        raise InputError("give seeds as a list at the top of the file: seeds = [0, 1, 2]")
    if (count := len(sweep.seeds) * math.prod(map(len, grid.values()))) > MAX_TRIALS:
        raise InputError(f"this grid has {count:,} trials, and the limit is {MAX_TRIALS:,}")

    file, _, class_name = str(sweep.game).rpartition(":")
    game = load_game(f"{beside / file}:{class_name}" if file else class_name)
    source = ((beside / file).read_bytes(), class_name) if file else None
    trials = {}
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        label = ", ".join(f"{key}={value}" for key, value in point.items()) or sweep.preset
        config = configs.for_game(game, None, {"preset": sweep.preset, **fixed, **point})
        checked_game(config, game)
        for seed in sweep.seeds:
            trial = Trial(configs.with_changes(config, {"seed": seed}), label, sweep.games, source)
            trials[trial.name] = trial
    return list(trials.values())
