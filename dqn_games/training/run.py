"""A run: its config, folder and self-play, started afresh or resumed from a checkpoint."""

import contextlib
import time
import tomllib
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Any

from dqn_games.games.game import Game, Player
from dqn_games.games.moves import require_no_secret
from dqn_games.networks.keras import KerasSettings
from dqn_games.own.checksums import PYTHON, checksum
from dqn_games.players.agent import Agent
from dqn_games.players.names import AgentLike, imports_code, open_opponent, read_weights
from dqn_games.runs import checkpoint, parts, stored
from dqn_games.runs import config as configs
from dqn_games.runs.checks import check_parts
from dqn_games.runs.config import Config
from dqn_games.runs.fingerprint import check_fingerprint, take_fingerprint
from dqn_games.runs.folder import RunFolder
from dqn_games.runs.identity import Identity, after_training, changed_code, code_of, recipes_of
from dqn_games.runs.own_learner import LearnerLike, try_out, with_learner
from dqn_games.runs.own_network import NetworkLike, with_network
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, RunError, notice
from dqn_games.support.files import read_toml, replace_file

CHANGEABLE = ("steps", "save.every", "save.keep", "eval.every", "log.every")


class Run:
    folder: RunFolder
    opponent: Player | None = None  # in evaluations

    def __init__(self, config: Config, game: Game, learner: LearnerLike | None = None) -> None:
        """`learner` is the user's own class, if they gave one."""
        self.config, self.game, self._learner = config, game, learner
        self.play = parts.make_self_play(config, game)
        self.agent = Agent(game, config, [learner.q for learner in self.play.learners])
        self.fingerprint = take_fingerprint(config, game)
        self.origin: NestedDict = {"python": PYTHON, "code": code_of(config, game, learner, {})}
        self.inherited_updates = self.inherited_steps = 0  # of the agent that `--init` started from
        self.diagnosis: list[NestedDict] = []  # what was found at the end of this invocation
        self.until = config.steps  # where this invocation stops
        self.saving = False  # stays true if a save fails
        self._saved: int | None = None
        self._started = time.monotonic()

    @property
    def finished(self) -> bool:
        return self.play.step >= self.config.steps

    @property
    def trained(self) -> bool:
        return self.play.updates + self.inherited_updates > 0

    @property
    def seconds(self) -> float:
        """Training time, over all invocations."""
        return time.monotonic() - self._started

    @seconds.setter
    def seconds(self, seconds: float) -> None:
        self._started = time.monotonic() - seconds

    def save(self) -> None:
        """Write this step's checkpoint, unless it is there."""
        if self._saved == self.play.step:
            return
        self.saving = True
        try:
            self.folder.save(self.get_state(), self.config.save.keep)
        except OSError as error:
            message = f"cannot write to {self.folder.path}: {error.strerror}"
            if self._saved is not None:
                message += ". Its earlier checkpoints are not damaged, and --resume continues from the last one"
            raise RunError(message) from None
        self.saving, self._saved = False, self.play.step

    def get_state(self) -> NestedDict:
        code = code_of(self.config, self.game, self._learner, self.origin)
        self.origin["code"] = after_training(self.origin["code"], code)
        about = {"config": self.config.model_dump(), "origin": dict(self.origin), "seconds": self.seconds}
        inherited = {"inherited_updates": self.inherited_updates, "inherited_steps": self.inherited_steps}
        return {**about, **inherited, "fingerprint": self.fingerprint, **self.play.get_state()}

    def set_state(self, state: NestedDict) -> None:
        self.play.set_state(state)
        self.inherited_updates, self.inherited_steps = state["inherited_updates"], state.get("inherited_steps", 0)
        self.seconds, self._saved = state["seconds"], state["step"]


def checked_game(config: Config, named: Game | None, typed: Container[str] = (), resuming: bool = False) -> Game:
    """The config's game, once every setting is known to work. `typed` has the keys that the user gave just now."""
    return _checked(config, named, typed, resuming)[0]


@contextlib.contextmanager
def new_run(
    config: Config,
    named: Game | None,
    path: Path | None,
    init: AgentLike | None,
    learner: LearnerLike | None,
    typed: Container[str],
    origin: NestedDict,
) -> Iterator[Run]:
    """Every refusal comes before the folder is made. `origin` has what the clock decides in this run."""
    game, opponent = _checked(config, named, typed, resuming=False)
    folder = RunFolder(path) if path else None
    if folder:
        _refuse_unless_free(folder)
    run = Run(config, game, learner) if init is None else _started_from(init, config, game, learner)
    run.origin |= origin
    run.opponent = opponent
    try_out(run.play, config)
    run.folder = folder or RunFolder.numbered(game.name.lower(), config.preset)
    run.folder.path.mkdir(parents=True, exist_ok=True)
    with run.folder.locked():
        _refuse_unless_free(run.folder)
        # The checkpoint comes first: a folder that counts as a run can always be resumed.
        run.save()
        replace_file(run.folder.config_file, config.to_toml().encode())
        yield run


@contextlib.contextmanager
def resumed_run(
    path: Path,
    named: Game | None,
    changes: Mapping[str, Any],
    network: NetworkLike | None = None,
    learner: LearnerLike | None = None,
) -> Iterator[Run]:
    folder = RunFolder(path)
    config = resumed_config(folder, changes, network, learner)
    game, opponent = _checked(config, named, changes, resuming=True)
    with folder.locked():
        state = folder.read(checkpoint.load)
        until = config.steps
        if until < state["step"]:  # a run cannot be shortened to less than it has done
            but_steps = {key: value for key, value in changes.items() if key != "steps"}
            config = resumed_config(folder, but_steps, network, learner)
        check_fingerprint(str(folder.path), state, config, game)
        run = Run(config, game, learner)
        run.set_state(state)
        run.origin = _resumed_origin(state, config, game, learner)
        run.folder, run.until, run.opponent = folder, until, opponent
        # Nothing is written before here, and nothing is refused after.
        folder.set_aside_after(state["step"])
        del state
        if not folder.config_file.exists() or read_toml(folder.config_file) != tomllib.loads(config.to_toml()):
            replace_file(folder.config_file, config.to_toml().encode())
        yield run


def resumed_config(
    folder: RunFolder,
    changes: Mapping[str, Any],
    network: NetworkLike | None = None,
    learner: LearnerLike | None = None,
) -> Config:
    """The stored config with `changes` and any edits to config.toml, none of which may affect learning.

    The one exception is a run that goes on past its planned end. Its rate's schedule is stretched to the new end.
    """
    if not folder.checkpoints():
        raise InputError(f"there is no run to resume in {folder.path}")
    manifest = folder.read(lambda _, manifest: manifest)
    if "rng" not in manifest:
        raise InputError(f"{folder.path} holds weights only; start a new run from them with --init")
    saved = stored.config_of(manifest)
    edits = dict(configs.flatten(read_toml(folder.config_file))) if folder.config_file.exists() else {}
    # A resume that was killed before its first save has already written its longer schedule into the file.
    if edits.get("learner.schedule_steps") == edits.get("steps") != saved.steps:
        edits.pop("learner.schedule_steps", None)
    config = configs.with_changes(saved, {**edits, **changes})
    before = saved.flat()
    for key, value in config.flat().items():
        moved = (
            key == "eval.opponent" and imports_code(value) and imports_code(before[key])
        )  # the file may be elsewhere now
        if key not in CHANGEABLE and not moved and value != before.get(key):
            where = "" if key in changes else f" in {folder.config_file}"
            raise InputError(
                f"{key} is {before.get(key)} in this run and cannot become {value}{where}; a resume may change only "
                f"{', '.join(CHANGEABLE)}. To go on with other settings, start a new run with --init"
            )
    if config.steps > saved.steps and 0 < saved.learner.schedule_steps < config.steps:
        config = configs.with_changes(config, {"learner.schedule_steps": config.steps})
    return with_learner(with_network(config, network, resumed=True), learner, resumed=True)


def _resumed_origin(state: NestedDict, config: Config, game: Game, learner: LearnerLike | None) -> NestedDict:
    """Refuse another network or learner, and write down whatever else makes the run differ from an unbroken one."""
    origin, saved = dict(state.get("origin", {})), stored.config_of(state)
    code = code_of(config, game, learner, origin)
    changed = changed_code(origin, code)
    for part in ("network", "learner"):
        if part in changed:
            raise InputError(
                f"this {part} is not the one that the run was trained with: its code differs in {changed[part]}. "
                "Go back to that code, or start a new run from these weights with --init"
            )
    if code and origin.get("python", PYTHON) != PYTHON:
        notice(f"This run was trained with Python {origin['python']}, so your code cannot be checked for changes.")

    changes = ["the game changed"] if changed else []
    if config.learner.schedule_steps != saved.learner.schedule_steps:
        changes.append(f"the schedule grew from {saved.learner.schedule_steps}")
    if changes:
        origin["resumed"] = [*origin.get("resumed", []), f"{' and '.join(changes)} at step {state['step']}"]
    if config.steps != saved.steps:
        origin.pop("budget", None)
    origin.pop("max_time", None)
    return {**origin, "python": PYTHON, "code": code}


def _checked(config: Config, named: Game | None, typed: Container[str], resuming: bool) -> tuple[Game, Player | None]:
    game, name = parts.make_game(config, named), config.eval.opponent
    check_parts(config, game)
    if not resuming:
        config.game.check_new_run(config.flat())
        if config.flat().get("learner.values") == "positions":
            require_no_secret(game, 'learner.values = "positions"', "use --set learner.values=moves")
    if game.players == 1 or (resuming and not config.eval.every):
        return game, None
    if imports_code(name) and "eval.opponent" not in typed:
        raise InputError(f"a config file never runs code; name the opponent with --set eval.opponent={name}")
    try:
        return game, open_opponent(name, game).player
    except InputError as error:
        if not resuming or "eval.opponent" in typed:
            raise InputError(f"eval.opponent: {error}") from None
        notice(f"Training goes on without evaluations, since eval.opponent cannot be opened: {error}")
        return game, None


def _refuse_unless_free(folder: RunFolder) -> None:
    if folder.holds_run():
        raise InputError(f"{folder.path} already holds a run; continue it with --resume, or choose another --run")
    if any(part.exists() and not part.is_dir() for part in (folder.path, *folder.path.parents)):
        raise InputError(f"{folder.path} cannot be a run folder: a file is in the way")
    if folder.path.is_dir() and any(not entry.name.startswith(".") for entry in folder.path.iterdir()):
        raise InputError(f"{folder.path} holds other files; choose a new or empty folder for --run")


def _started_from(init: AgentLike, config: Config, game: Game, own_learner: LearnerLike | None) -> Run:
    """Return a new run whose networks have the weights of the agent `init`."""
    name, weights = read_weights(init, game)
    theirs, agents = stored.config_of(weights), list(weights["agents"].values())
    their_game = parts.make_game(theirs, game)
    check_fingerprint(name, weights, theirs, their_game)
    with _naming_what_fits(theirs, game):
        _refuse_other_inputs(name, theirs, config)
    run = Run(config, game, own_learner)
    with _naming_what_fits(theirs, game):
        if len(agents) > len(run.play.learners):
            raise InputError(f"{name} has a network per seat, and this preset has one for both")
        for seat, learner in enumerate(run.play.learners):
            learner.q.set_state(agents[seat % len(agents)]["q"])
    run.inherited_updates, run.inherited_steps = stored.updates_of(weights), stored.steps_of(weights)
    (recipe,) = recipes_of([Identity(theirs, stored.origin_of(weights))])
    run.origin["init"] = {"recipe": checksum(sorted(recipe.items())), "seed": theirs.seed}
    return run


@contextlib.contextmanager
def _naming_what_fits(theirs: Config, game: Game) -> Iterator[None]:
    """Add to a refusal the flags that give a new run the network of the config `theirs`."""
    try:
        yield
    except InputError as error:
        if isinstance(theirs.network, KerasSettings):
            raise InputError(f"{error}. Its weights fit --network FILE.py:{theirs.network.function}") from None
        preset = configs.for_game(game, None, {"preset": theirs.preset}).flat()
        flags = [f"--preset {theirs.preset}"]
        for key, value in theirs.flat().items():
            if key.startswith(("network.", "game.")) and value != preset.get(key):
                flags.append(f"--set {key}={_as_typed(value)}")
        raise InputError(f"{error}. Its weights fit {' '.join(flags)}") from None


def _as_typed(value: Any) -> str:
    """Write a setting's value as `--set` reads it."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={_as_typed(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        items = (f"'{item}'" if isinstance(item, str) else _as_typed(item).strip('"') for item in value)
        return f'"[{",".join(items)}]"'
    return str(value).lower() if isinstance(value, bool) else str(value)


def _refuse_other_inputs(name: str, theirs: Config, ours: Config) -> None:
    """Weights mean something only to the same kind of network, reading the same board in the same way."""
    old, new = theirs.flat(), ours.flat()
    board = [key for key in new if key.startswith("game.") and key not in ("game.move_limit", "game.symmetries")]
    if not old.get("game.board_range"):  # the shape of its weights shows whether its numbers fit
        board = [key for key in board if key != "game.board_range"]
    reading = ["network.encoder", "network.normalize_inputs", "network.normalize_returns"]
    for key in [*board, "network.kind", *reading, "network.cells"]:
        if str(old.get(key)).removesuffix("_drawn") != str(new.get(key)).removesuffix("_drawn"):
            raise InputError(f"{name} has another shape: its {key} is {old.get(key)}, and this run's {new.get(key)}")
    for key in ("network.input_scale", "network.output"):
        if key in old and key in new and old[key] != new[key]:
            raise InputError(f"{name} learned with {key} = {old[key]}, so its weights mean nothing with {new[key]}")
