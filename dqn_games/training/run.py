"""A run has a config, a folder and its self-play. It starts afresh, from an agent's weights, or from a checkpoint."""

import contextlib
import time
import tomllib
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Any

from dqn_games.games.game import Game, Player, plain_name
from dqn_games.networks.settings import KerasSettings
from dqn_games.own.checksums import PYTHON, checksum
from dqn_games.players.agent import Agent
from dqn_games.players.names import AgentLike, imports_code, open_player, read_weights
from dqn_games.runs import build, checkpoint
from dqn_games.runs import checkpoint as stored
from dqn_games.runs import config as configs
from dqn_games.runs.fingerprint import check_fingerprint, game_for_agent, take_fingerprint
from dqn_games.runs.folder import RunFolder
from dqn_games.runs.games import keys_of
from dqn_games.runs.identity import Identity, after_training, changed_code, code_of, recipes_of
from dqn_games.runs.own_code import NO_OWN_CODE, OwnCode, try_out, with_own_code
from dqn_games.runs.settings import Config, flatten
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, RunError, flag, notice
from dqn_games.support.files import read_toml, replace_file

CHANGEABLE = ("steps", "save.every", "save.keep", "eval.every", "log.every")  # in a resume


class Run:
    folder: RunFolder
    opponent: Player | None = None  # in evaluations

    def __init__(self, config: Config, game: Game, own: OwnCode = NO_OWN_CODE) -> None:
        self.config, self.game, self.own = config, game, own
        self.play = build.make_self_play(config, game, own)
        self.agent = Agent(game, config, [learner.q for learner in self.play.learners])
        self.fingerprint = take_fingerprint(config, game)
        self.origin: NestedDict = {"python": PYTHON, "code": code_of(config, game, own, {})}
        self.inherited_updates = self.inherited_steps = 0  # of the agent that `--init` started from
        self.diagnosis: list[NestedDict] = []  # what was found when training stopped
        self.until = config.steps  # training stops here this time
        self.saving = False  # this stays true if a save fails
        self._saved_step: int | None = None
        self._started = time.monotonic()

    @property
    def finished(self) -> bool:
        return self.play.step >= self.config.steps

    @property
    def trained(self) -> bool:
        return self.play.updates + self.inherited_updates > 0

    @property
    def seconds(self) -> float:
        """This is the time spent in training, also before any resume."""
        return time.monotonic() - self._started

    @seconds.setter
    def seconds(self, seconds: float) -> None:
        self._started = time.monotonic() - seconds

    def save(self) -> None:
        """Write this step's checkpoint, unless it is there."""
        if self._saved_step == self.play.step:
            return
        self.saving = True
        try:
            self.folder.save(self.get_state(), self.config.save.keep)
        except OSError as error:
            message = f"cannot write to {self.folder.path}: {error.strerror}"
            if self._saved_step is not None:
                message += ". Its earlier checkpoints are not damaged, and --resume continues from the last one"
            raise RunError(message) from None
        self.saving = False
        self._saved_step = self.play.step

    def get_state(self) -> NestedDict:
        code = code_of(self.config, self.game, self.own, self.origin)
        self.origin["code"] = after_training(self.origin["code"], code)
        return {
            "config": self.config.model_dump(),
            "origin": dict(self.origin),
            "seconds": self.seconds,
            "inherited_updates": self.inherited_updates,
            "inherited_steps": self.inherited_steps,
            "fingerprint": self.fingerprint,
            **self.play.get_state(),
        }

    def set_state(self, state: NestedDict) -> None:
        self.play.set_state(state)
        self.inherited_updates = state["inherited_updates"]
        self.inherited_steps = state["inherited_steps"]
        self.seconds = state["seconds"]
        self._saved_step = state["step"]


def checked_game(config: Config, named: Game | None, own: OwnCode = NO_OWN_CODE, resumed: bool = False) -> Game:
    """Return the config's game, once every setting is known to work with it."""
    game = build.make_game(config, named)
    build.check(config, game, own, resumed)
    return game


def opponent_of(config: Config, game: Game, typed: Container[str], resumed: bool = False) -> Player | None:
    """Open the opponent of the evaluations, if there is one. `typed` has the keys that the user gave just now."""
    name, is_typed = config.eval.opponent, "eval.opponent" in typed
    if game.players == 1 or (resumed and not config.eval.every):
        return None
    if imports_code(name) and not is_typed:
        raise InputError(f"a config file never runs code; name the opponent with --set eval.opponent={name}")
    try:
        return open_player(name, game, same_board=True)
    except InputError as error:
        if is_typed or not resumed:
            raise InputError(f"eval.opponent: {error}") from None
        notice(f"Training goes on without evaluations, since eval.opponent cannot be opened: {error}")
        return None


# A new run


@contextlib.contextmanager
def new_run(
    config: Config,
    named: Game | None,
    path: Path | None,
    init: AgentLike | None,
    own: OwnCode,
    typed: Container[str],
    origin: NestedDict,
) -> Iterator[Run]:
    """Every refusal comes before the folder is made. `origin` has what the clock decides in this run."""
    game = checked_game(config, named, own)
    opponent = opponent_of(config, game, typed)
    folder = RunFolder(path) if path else None
    if folder:
        folder.refuse_unless_free()
    run = Run(config, game, own) if init is None else _started_from(init, config, game, own)
    run.origin |= origin
    run.opponent = opponent
    try_out(run.play, config)

    stem = plain_name(game.name) if game.is_environment else game.name  # its arguments may not suit a folder's name
    run.folder = folder or RunFolder.numbered(stem.lower(), config.preset)
    run.folder.path.mkdir(parents=True, exist_ok=True)
    with run.folder.locked():
        run.folder.refuse_unless_free()  # another trainer may have been quicker
        run.save()  # the checkpoint comes first, so that a folder which counts as a run can always be resumed
        replace_file(run.folder.config_file, config.to_toml().encode())
        yield run


def _started_from(init: AgentLike, config: Config, game: Game, own: OwnCode) -> Run:
    """Return a new run whose networks have the weights of the agent `init`."""
    name, weights = read_weights(init, game)
    theirs = stored.config_of(weights)
    game_for_agent(name, weights, theirs, game)  # which refuses other spaces, and says if the game is another
    with _naming_what_fits(theirs, game):
        _refuse_other_inputs(name, theirs, config, game)
    if (connect := theirs.flat().get("game.connect")) != config.flat().get("game.connect"):
        notice(f"{name} was trained with game.connect = {connect}, so this is another game. It may play badly.")

    run = Run(config, game, own)
    agents = list(weights["agents"].values())
    with _naming_what_fits(theirs, game):
        if len(agents) > len(run.play.learners):
            raise InputError(f"{name} has a network per seat, and this preset has one for both")
        for seat, learner in enumerate(run.play.learners):
            learner.q.set_state(agents[seat % len(agents)]["q"])

    run.inherited_updates = stored.updates_of(weights)
    run.inherited_steps = stored.steps_of(weights)
    (recipe,) = recipes_of([Identity(theirs, stored.origin_of(weights))])
    run.origin["init"] = {"recipe": checksum(sorted(recipe.items())), "seed": theirs.seed}
    return run


def _naming_keys(game: Game) -> list[str]:
    """Return the settings that only say which game this is, and so differ between variants."""
    return [*keys_of(game), "game.spaces"]


def _refuse_other_inputs(name: str, theirs: Config, ours: Config, game: Game) -> None:
    """Weights mean something only to the same kind of network, reading the same board in the same way."""
    old, new = theirs.flat(), ours.flat()
    may_differ = ["game.move_limit", "game.symmetries", "game.connect", *_naming_keys(game)]
    if not old.get("game.board_range"):  # the shape of its weights shows whether its numbers fit
        may_differ.append("game.board_range")
    board = [key for key in new if key.startswith("game.") and key in old and key not in may_differ]
    reading = ["network.encoder", "network.normalize_inputs", "network.normalize_returns"]
    for key in [*board, "network.kind", *reading, "network.cells"]:
        if str(old.get(key)).removesuffix("_drawn") != str(new.get(key)).removesuffix("_drawn"):
            raise InputError(f"{name} has another shape: its {key} is {old.get(key)}, and this run's {new.get(key)}")
    for key in ("network.input_scale", "network.output"):
        if key in old and key in new and old[key] != new[key]:
            raise InputError(f"{name} learned with {key} = {old[key]}, so its weights mean nothing with {new[key]}")


@contextlib.contextmanager
def _naming_what_fits(theirs: Config, game: Game) -> Iterator[None]:
    """Add to a refusal the flags that give a new run the network of the config `theirs`."""
    try:
        yield
    except InputError as error:
        if isinstance(theirs.network, KerasSettings):
            network = f"{flag('network')} FILE.py:{theirs.network.function}"
            raise InputError(f"{error}. Its weights fit {network}") from None
        preset = configs.for_game(game, None, {"preset": theirs.preset}).flat()
        flags = [f"--preset {theirs.preset}"]
        for key, value in theirs.flat().items():
            is_a_setting = key.startswith("game.") and key in preset and key not in _naming_keys(game)
            if (is_a_setting or key.startswith("network.")) and value != preset.get(key):
                flags.append(f"--set {key}={_as_typed(value)}")
        raise InputError(f"{error}. Its weights fit {' '.join(flags)}") from None


def _as_typed(value: Any) -> str:
    """Write a setting's value as `--set` reads it."""
    if isinstance(value, dict):
        entries = [f"{key}={_as_typed(item)}" for key, item in value.items()]
        return "{" + ",".join(entries) + "}"
    if isinstance(value, list):
        items = [f"'{item}'" if isinstance(item, str) else _as_typed(item).strip('"') for item in value]
        return f'"[{",".join(items)}]"'
    return str(value).lower() if isinstance(value, bool) else str(value)


# A resumed run


@contextlib.contextmanager
def resumed_run(
    path: Path, named: Game | None, changes: Mapping[str, Any], own: OwnCode = NO_OWN_CODE
) -> Iterator[Run]:
    """Every refusal comes before anything is written."""
    folder = RunFolder(path)
    config = resumed_config(folder, changes, own)
    game = checked_game(config, named, own, resumed=True)
    opponent = opponent_of(config, game, changes, resumed=True)
    with folder.locked():
        state = folder.read(checkpoint.load)
        until = config.steps
        if until < state["step"]:  # a run cannot be shortened to less than it has done
            other_changes = {key: value for key, value in changes.items() if key != "steps"}
            config = resumed_config(folder, other_changes, own)
        check_fingerprint(str(folder.path), state, config, game)
        run = Run(config, game, own)
        run.set_state(state)
        run.origin = _resumed_origin(state, run)
        run.folder, run.until, run.opponent = folder, until, opponent

        folder.set_aside_after(state["step"])
        del state  # it holds a second copy of the replay
        if not folder.config_file.exists() or read_toml(folder.config_file) != tomllib.loads(config.to_toml()):
            replace_file(folder.config_file, config.to_toml().encode())
        yield run


def resumed_config(folder: RunFolder, changes: Mapping[str, Any], own: OwnCode) -> Config:
    """Return the stored config with `changes` and any edits to config.toml, none of which may affect learning.

    The one exception is a run that goes on past its planned end. Its rate's schedule is stretched to the new end.
    """
    if not folder.checkpoints():
        raise InputError(f"there is no run to resume in {folder.path}")
    manifest = folder.read(lambda _, manifest: manifest)
    if "rng" not in manifest:
        raise InputError(f"{folder.path} holds weights only; start a new run from them with {flag('init')}")
    saved = stored.config_of(manifest)
    edits = dict(flatten(read_toml(folder.config_file))) if folder.config_file.exists() else {}
    # A resume that was killed before its first save has already written its longer schedule into the file.
    if edits.get("learner.schedule_steps") == edits.get("steps") != saved.steps:
        edits.pop("learner.schedule_steps", None)
    config = configs.with_changes(saved, {**edits, **changes})

    before = saved.flat()
    for key, value in config.flat().items():
        file_has_moved = key == "eval.opponent" and imports_code(value) and imports_code(before[key])
        if value != before.get(key) and key not in CHANGEABLE and not file_has_moved:
            where = "" if key in changes else f" in {folder.config_file}"
            raise InputError(
                f"{key} is {before.get(key)} in this run and cannot become {value}{where}; a resume may change only "
                f"{', '.join(CHANGEABLE)}. To go on with other settings, start a new run with {flag('init')}"
            )
    if config.steps > saved.steps and 0 < saved.learner.schedule_steps < config.steps:
        config = configs.with_changes(config, {"learner.schedule_steps": config.steps})
    return with_own_code(config, own, resumed=True)


def _resumed_origin(state: NestedDict, run: Run) -> NestedDict:
    """Refuse another network or learner, and write down whatever else makes the run differ from an unbroken one."""
    origin, saved = dict(state["origin"]), stored.config_of(state)
    code = code_of(run.config, run.game, run.own, origin)
    changed = changed_code(origin, code)
    for part in ("network", "learner"):
        if part in changed:
            raise InputError(
                f"this {part} is not the one that the run was trained with: its code differs in {changed[part]}. "
                f"Go back to that code, or start a new run from these weights with {flag('init')}"
            )
    if code and origin.get("python", PYTHON) != PYTHON:
        notice(f"This run was trained with Python {origin['python']}, so your code cannot be checked for changes.")

    differences = ["the game changed"] if changed else []
    if run.config.learner.schedule_steps != saved.learner.schedule_steps:
        differences.append(f"the schedule grew from {saved.learner.schedule_steps}")
    if differences:
        origin["resumed"] = [*origin.get("resumed", []), f"{' and '.join(differences)} at step {state['step']}"]
    if run.config.steps != saved.steps:
        origin.pop("budget", None)
    origin.pop("max_time", None)
    return {**origin, "python": PYTHON, "code": code}
