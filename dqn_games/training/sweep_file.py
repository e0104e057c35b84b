"""A sweep file -> its trials, every one checked before any starts."""

import codecs
import itertools
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidationError

from dqn_games.environments import settings as gym
from dqn_games.own import user_code
from dqn_games.own.checksums import checksum
from dqn_games.players.names import imports_code
from dqn_games.runs import config as configs
from dqn_games.runs.config import Config
from dqn_games.runs.folder import RUNS
from dqn_games.runs.games import load_game
from dqn_games.runs.identity import Identity, code_of, recipes_of
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, unknown
from dqn_games.support.files import AnchoredPath, read_toml
from dqn_games.support.settings import Settings, Whole
from dqn_games.training.session import Request

MAX_TRIALS = 10_000
_OWN_PARTS = ("network", "learner")  # the keys that name code, like the flags of dqn-train


class SweepFile(Settings):
    game: str | int
    preset: str | None = None  # the game's default
    network: str = ""  # FILE.py:function
    learner: str = ""  # FILE.py:Class
    seeds: Annotated[list[Whole], Field(min_length=1)] = [0]  # noqa: RUF012 (pydantic copies defaults)
    games: Annotated[Whole, Field(ge=2, le=1_000_000)] = 400
    set: dict[str, Any] = {}  # noqa: RUF012
    grid: dict[str, Any] = {}  # noqa: RUF012
    trials: list[dict[str, Any]] = []  # noqa: RUF012 (each has a `name`, and settings)


class Code(NamedTuple):
    """A game, a network or a learner as the sweep file names it. A user's files travel with it to other machines."""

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


class Job(NamedTuple):
    """All that a worker needs for one trial. It is plain data, so it can be sent to another process."""

    game: Code
    own_parts: dict[str, Code]
    changes: NestedDict
    games: int  # of the final measurement

    def request(self, scratch: Path) -> Request:
        own = {part: code.name_in(scratch / part) for part, code in self.own_parts.items()}
        game = load_game(self.game.name_in(scratch / "game"))
        return Request(game, self.changes, run=scratch / "run", **own)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Trial:
    config: Config
    label: str  # its name, and its point in the grid
    job: Job = field(compare=False)
    code: NestedDict  # the checksums of the user's code

    @property
    def name(self) -> str:
        """Any change to what the trial does, or to a user's file, gives it a new folder."""
        (recipe,) = recipes_of([Identity(self.config, {"code": self.code})])
        measuring = self.job.games, self.config.threads, self.config.save, self.config.eval, self.config.log
        own_files = [data for code in (self.job.game, *self.job.own_parts.values()) for data in code.files.values()]
        texts = sorted(data.removeprefix(codecs.BOM_UTF8).splitlines() for data in own_files)
        return f"trial-{checksum([recipe, measuring, texts])}-seed{self.config.seed}"


def read_sweep(path: Path) -> tuple[Path, list[Trial]]:
    """The folder for the results, and the trials."""
    try:
        return RUNS / f"sweep-{path.stem}", _trials(_parsed(read_toml(path)), AnchoredPath(path.parent))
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


def _trials(sweep: SweepFile, beside: AnchoredPath) -> list[Trial]:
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

    game = load_game(_beside(str(sweep.game), beside))
    game_code = _code(_beside(str(sweep.game), beside))
    defaults = {part: getattr(sweep, part) for part in _OWN_PARTS}
    if sweep.preset is not None:
        defaults["preset"] = sweep.preset
    trials: dict[str, Trial] = {}
    owners: dict[str, str] = {}
    for name, values in itertools.product(named, itertools.product(*grid.values())):
        point = dict(zip(grid, values, strict=True))
        changes = {**defaults, **fixed, **named[name], **point}
        typed = {part: str(text) for part in _OWN_PARTS if (text := changes.pop(part))}
        own = {part: _beside(text, beside) for part, text in typed.items()}
        try:
            if imports_code(str(changes.get("eval.opponent", ""))):
                raise InputError("eval.opponent cannot be a player in a file; measure the runs with dqn-eval instead")
            request = Request(game, changes, **own)  # type: ignore[arg-type]
            config = request.config()
        except InputError as error:
            raise InputError(f"trial '{name}': {error}" if name else str(error)) from None
        label = ", ".join(filter(None, [name, *(f"{key}={value}" for key, value in point.items())])) or config.preset
        own_code = {part: _code(_beside(text, beside)) for part, text in typed.items()}
        job = Job(game_code, own_code, changes, sweep.games)
        code = code_of(config, game, request.learner_class, {})
        if (owner := owners.setdefault(Trial(config, label, job, code).name, label)) != label:
            raise InputError(f"the trials '{owner}' and '{label}' have the same settings")
        for seed in sweep.seeds:
            seeded = job._replace(changes={**changes, "seed": seed})
            trial = Trial(configs.with_changes(config, {"seed": seed}), label, seeded, code)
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


def _split(text: str) -> tuple[str, tuple[Path, str] | None]:
    """Return the gym: that a name may begin with, and the halves of the FILE.py:Name that may follow."""
    prefix = gym.PREFIX if text.strip().lower().startswith(gym.PREFIX) else ""
    return prefix, user_code.split_name(text.strip()[len(prefix) :])


def _beside(text: str, folder: AnchoredPath) -> str:
    """A file is found from the sweep file's folder."""
    prefix, halves = _split(text)
    return f"{prefix}{folder.now() / halves[0]}:{halves[1]}" if halves else text


def _code(text: str) -> Code:
    """Call this once the file has run, so that the modules which it imports are known."""
    prefix, halves = _split(text)
    if not halves:
        return Code(text, {})
    path, name = halves
    return Code(f"{path.name}:{name}", user_code.sources(path), path.absolute().parent, prefix)
