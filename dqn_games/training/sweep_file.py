"""Reads a sweep's file, and lists its trials. Every one of them is checked before any starts."""

import codecs
import itertools
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidationError

from dqn_games.environments.names import SCRIPT_PREFIX, split_script
from dqn_games.games.game import Game
from dqn_games.own import user_code
from dqn_games.own.checksums import checksum
from dqn_games.own.sources import with_helpers
from dqn_games.players.names import imports_code
from dqn_games.runs import config as configs
from dqn_games.runs.folder import RUNS
from dqn_games.runs.games import load_game
from dqn_games.runs.identity import Identity, code_of, recipes_of
from dqn_games.runs.settings import Config, flatten
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, unknown
from dqn_games.support.files import read_toml, user_path
from dqn_games.support.settings import Settings, Whole
from dqn_games.training.trainer import Request

MAX_TRIALS = 10_000
_OWN_PARTS = ("network", "learner")  # the keys that name code, like the flags of dqn-train


class SweepFile(Settings):
    game: str | int
    """The game, as for `--game`. Paths of Python files start in the sweep file's folder."""
    preset: str | None = None
    """The preset, if not the game's default."""
    network: str = ""
    """FILE.py:function. It may also stand in a trial or under `grid`, where "" means the preset's own."""
    learner: str = ""
    """FILE.py:Class, in the same way."""
    seeds: Annotated[list[Whole], Field(min_length=1)] = [0]  # noqa: RUF012 (pydantic copies defaults)
    """Each combination trains once on each of these. The default is [0]."""
    games: Annotated[Whole, Field(ge=2, le=1_000_000)] = 400
    """The games that rank each trial, against `eval.opponent` if there are two players. The default is 400."""
    set: dict[str, Any] = {}  # noqa: RUF012
    """Settings for every trial."""
    grid: dict[str, Any] = {}  # noqa: RUF012
    """Lists of values, whose every combination is tried."""
    trials: list[dict[str, Any]] = []  # noqa: RUF012
    """Each has a `name` and settings, and may start from an earlier one that it `extends`. Each runs the whole grid."""


class Code(NamedTuple):
    """This is a game, network or learner as the sweep names it. A user's files travel with it to other machines."""

    text: str  # with the file's name only, where it has a file
    files: dict[str, bytes]  # by relative path
    folder: Path = Path()  # where they were read
    prefix: str = ""  # the gym: of gym:FILE.py:Name

    def name_in(self, scratch: Path) -> str:
        """Return what a flag would take. Files that are missing here, or were edited since, are put in `scratch`."""
        if not self.files:
            return self.text
        originals = [(self.folder / name, data) for name, data in self.files.items()]
        if all(file.is_file() and file.read_bytes() == data for file, data in originals):
            return f"{self.prefix}{self.folder / self.text}"
        for name, data in self.files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(data)
        return f"{self.prefix}{scratch / self.text}"


@dataclass(frozen=True)
class Trial:
    """A trial is one run of a sweep. It is plain data, so it can be sent to another process."""

    label: str  # its name in the file, and its point in the grid
    config: Config
    checksums: NestedDict  # of the user's code
    changes: NestedDict = field(compare=False)  # to the preset
    code: dict[str, Code] = field(compare=False)  # of the game, and of any network or learner of the user's
    games: int  # of the final measurement

    @property
    def name(self) -> str:
        """This is its folder's name. Any change to what the trial does, or to a user's file, gives it a new one."""
        (recipe,) = recipes_of([Identity(self.config, {"code": self.checksums})])
        measuring = self.games, self.config.threads, self.config.save, self.config.eval, self.config.log
        files = [data for code in self.code.values() for data in code.files.values()]
        texts = sorted(data.removeprefix(codecs.BOM_UTF8).splitlines() for data in files)
        return f"trial-{checksum([recipe, measuring, texts])}-seed{self.config.seed}"

    def request(self, scratch: Path) -> Request:
        """Return the request that trains this trial in the folder `scratch`."""
        names = {part: code.name_in(scratch / part) for part, code in self.code.items()}
        game = load_game(names["game"])
        return Request(
            game, self.changes, run=scratch / "run", network=names.get("network"), learner=names.get("learner")
        )


def read_sweep(path: Path) -> tuple[Path, list[Trial]]:
    """Return the folder for the results, and the trials."""
    tree = read_toml(path)
    try:
        # The folder is absolute, since a user's file may change the working directory as it loads.
        return RUNS / f"sweep-{path.stem}", _trials(_parsed(tree), path.parent.absolute())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parsed(tree: NestedDict) -> SweepFile:
    if extra := [key for key in tree if key not in SweepFile.model_fields]:
        raise unknown("key", extra[0], SweepFile.model_fields)
    try:
        return SweepFile.model_validate(tree)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{fault['loc'][0]}: {fault['msg'].lower()}") from None


def _trials(sweep: SweepFile, folder: Path) -> list[Trial]:
    rows = _rows(sweep)
    game_name = _in_folder(str(sweep.game), folder)
    game = load_game(game_name)
    trials: dict[str, Trial] = {}
    labels: dict[str, str] = {}  # by the name of a row's folder
    for name, label, changes in rows:
        try:
            trial = _trial(game, game_name, changes, folder, sweep.games)
        except InputError as error:
            raise InputError(f"trial '{name}': {error}" if name else str(error)) from None
        label = label or trial.label
        first_label = labels.setdefault(trial.name, label)
        if first_label != label:
            raise InputError(f"the trials '{first_label}' and '{label}' have the same settings")
        for seed in sweep.seeds:
            config = configs.with_changes(trial.config, {"seed": seed})
            with_seed = replace(trial, label=label, config=config, changes={**trial.changes, "seed": seed})
            trials[with_seed.name] = with_seed
    return list(trials.values())


def _trial(game: Game, game_name: str, settings: NestedDict, folder: Path, games: int) -> Trial:
    """Check one row's settings, and return its trial, with the preset's name as its label."""
    changes = {key: value for key, value in settings.items() if key not in _OWN_PARTS}
    own = {part: _in_folder(str(settings[part]), folder) for part in _OWN_PARTS if settings[part]}
    if imports_code(str(changes.get("eval.opponent", ""))):
        raise InputError("eval.opponent cannot be a player in a file; measure the runs with dqn-eval instead")
    request = Request(game, changes, network=own.get("network"), learner=own.get("learner"))
    config = request.config()
    checksums = code_of(config, game, request.own, {})
    code = {part: _code(name) for part, name in {"game": game_name, **own}.items()}
    return Trial(config.preset, config, checksums, changes, code, games)


def _rows(sweep: SweepFile) -> list[tuple[str, str, NestedDict]]:
    """Cross the named trials with the grid. Return the name, the label and the settings of each combination."""
    fixed, grid = dict(flatten(sweep.set)), dict(flatten(sweep.grid))
    for key, values in grid.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"{key} under [grid] must be a list of values; a single one goes under [set]")
    named = _named(sweep.trials) or {"": {}}
    for name, settings in named.items():
        if "seed" in fixed | grid | settings:
            raise InputError("give seeds as a list at the top of the file: seeds = [0, 1, 2]")
        if both := [key for key in settings if key in grid]:
            raise InputError(f"{both[0]} is both under [grid] and in the trial '{name}'")
    count = len(sweep.seeds) * len(named) * math.prod(len(values) for values in grid.values())
    if count > MAX_TRIALS:
        raise InputError(f"this sweep has {count:,} trials, and the limit is {MAX_TRIALS:,}")

    at_the_top = {"network": sweep.network, "learner": sweep.learner}
    if sweep.preset is not None:
        at_the_top["preset"] = sweep.preset
    rows = []
    for name, settings in named.items():
        for values in itertools.product(*grid.values()):
            point = dict(zip(grid, values, strict=True))
            words = [name, *(f"{key}={value}" for key, value in point.items())]
            label = ", ".join(word for word in words if word)
            rows.append((name, label, {**at_the_top, **fixed, **settings, **point}))
    return rows


def _named(trials: list[NestedDict]) -> dict[str, NestedDict]:
    """Return each trial's dotted keys by its name, with those of the earlier trial that it `extends`."""
    named: dict[str, NestedDict] = {}
    for trial in trials:
        settings = dict(flatten(trial))
        name, base = str(settings.pop("name", "")).strip(), str(settings.pop("extends", "")).strip()
        if not name:
            raise InputError('each of the [[trials]] needs a name = "..."')
        if name in named:
            raise InputError(f"two trials are named '{name}'")
        if base and base not in named:
            raise InputError(f"the trial '{name}' extends '{base}', and no earlier trial has that name")
        named[name] = named.get(base, {}) | settings
    return named


def _split(text: str) -> tuple[str, tuple[Path, str] | None]:
    """Return the gym: that a name may begin with, and the halves of the FILE.py:Name that may follow."""
    prefix = "gym:" if text.strip().lower().startswith("gym:") else ""
    return prefix, user_code.split_name(text.strip()[len(prefix) :])


def _script_in(text: str) -> tuple[Path, str] | None:
    """Return the file and the brackets of pygame:FILE.py."""
    if not text.strip().lower().startswith(SCRIPT_PREFIX):
        return None
    file, brackets = split_script(text.strip()[len(SCRIPT_PREFIX) :])
    return user_path(file), brackets


def _in_folder(text: str, folder: Path) -> str:
    """A file is found from the sweep file's folder."""
    if script := _script_in(text):
        return f"{SCRIPT_PREFIX}{folder / script[0]}{script[1]}"
    prefix, halves = _split(text)
    return f"{prefix}{folder / halves[0]}:{halves[1]}" if halves else text


def _code(text: str) -> Code:
    """Call this once the file has run, so that the modules which it imports are known."""
    if script := _script_in(text):
        path, brackets = script
        files = {file.relative_to(path.parent).as_posix(): file.read_bytes() for file in with_helpers(path)}
        return Code(path.name + brackets, files, path.parent, SCRIPT_PREFIX)
    prefix, halves = _split(text)
    if not halves:
        return Code(text, {})
    path, name = halves
    return Code(f"{path.name}:{name}", user_code.sources(path), path.absolute().parent, prefix)
