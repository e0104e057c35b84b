"""A run: its config, folder and self-play, started afresh or resumed from a checkpoint."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dqn_games.arrays import Tree
from dqn_games.errors import InputError
from dqn_games.files import read_toml, replace_file
from dqn_games.games.contract import Game
from dqn_games.players.agent import Agent
from dqn_games.players.baselines import make_baseline
from dqn_games.players.names import read_weights
from dqn_games.runs import checkpoint, parts, stored
from dqn_games.runs import config as configs
from dqn_games.runs.config import Config
from dqn_games.runs.fit import check_fit
from dqn_games.runs.folder import RunFolder

CHANGEABLE = ("steps", "save.every", "save.keep", "eval.every", "log.every")


class Run:
    folder: RunFolder

    def __init__(self, config: Config, game: Game) -> None:
        self.config, self.game = config, game
        self.play = parts.make_self_play(config, game)
        self.agent = Agent(game, config, [learner.q for learner in self.play.learners])
        self.inherited_updates = 0
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        """Training time, over all invocations."""
        return time.monotonic() - self._started

    def get_state(self) -> Tree:
        about = {"config": self.config.model_dump(), "seconds": self.seconds}
        return {**about, "inherited_updates": self.inherited_updates, **self.play.get_state()}

    def set_state(self, state: Tree) -> None:
        self.play.set_state(state)
        self.inherited_updates = state["inherited_updates"]
        self._started = time.monotonic() - state["seconds"]


def checked_game(config: Config, named: Game | None) -> Game:
    """The config's game, once every setting is known to work. TensorFlow has not loaded yet."""
    game = parts.make_game(config, named)
    check_fit(config, game)
    if game.players == 2:
        make_baseline(config.eval.opponent, game)
    return game


@contextlib.contextmanager
def new_run(config: Config, named: Game | None, path: Path | None, init: str | None = None) -> Iterator[Run]:
    """Every refusal comes before the folder is made."""
    game = checked_game(config, named)
    if path is not None:
        _refuse_unless_free(RunFolder(path))
    weights = read_weights(init, game)[1] if init else None
    if weights is not None:
        _refuse_other_inputs(str(init), stored.config_of(weights), config, game)
    run = Run(config, game)
    if weights is not None:
        agents = list(weights["agents"].values())
        if len(agents) > len(run.play.learners):
            raise InputError(f"{init} has a network per seat, and this preset has one for both")
        for seat, learner in enumerate(run.play.learners):
            learner.q.set_state(agents[seat % len(agents)]["q"])
        run.inherited_updates = stored.updates_of(weights)

    run.folder = RunFolder(path) if path else RunFolder.numbered(game.name.lower(), config.preset)
    run.folder.path.mkdir(parents=True, exist_ok=True)
    with run.folder.locked():
        _refuse_unless_free(run.folder)
        # The checkpoint comes first: a folder that counts as a run can always be resumed.
        run.folder.save(run.get_state(), config.save.keep)
        replace_file(run.folder.config_file, config.to_toml().encode())
        yield run


@contextlib.contextmanager
def resumed_run(path: Path, named: Game | None, changes: Mapping[str, Any]) -> Iterator[Run]:
    folder = RunFolder(path)
    config = resumed_config(folder, changes)
    game = checked_game(config, named)
    with folder.locked():
        state = folder.read(checkpoint.load)
        run = Run(config, game)
        run.set_state(state)
        run.folder = folder
        folder.set_aside_after(state["step"])
        del state
        replace_file(folder.config_file, config.to_toml().encode())
        yield run


def resumed_config(folder: RunFolder, changes: Mapping[str, Any]) -> Config:
    """The stored config with `changes` and any edits to config.toml, none of which may affect learning."""
    if not folder.checkpoints():
        raise InputError(f"there is no run to resume in {folder.path}")
    manifest = folder.read(lambda _, manifest: manifest)
    if "rng" not in manifest:
        raise InputError(f"{folder.path} holds weights only; start a new run from them with --init")
    saved = stored.config_of(manifest)
    edits = dict(configs.flatten(read_toml(folder.config_file))) if folder.config_file.exists() else {}
    config = configs.with_changes(saved, {**edits, **changes})
    before = saved.flat()
    for key, value in config.flat().items():
        if key not in CHANGEABLE and value != before.get(key):
            where = "" if key in changes else f" in {folder.config_file}"
            raise InputError(
                f"{key} is {before.get(key)} in this run and cannot become {value}{where}; a resume may change only "
                f"{', '.join(CHANGEABLE)}. To go on with other settings, start a new run with --init"
            )
    return config


def _refuse_unless_free(folder: RunFolder) -> None:
    if folder.holds_run():
        raise InputError(f"{folder.path} already holds a run; continue it with --resume, or choose another --run")
    if any(part.exists() and not part.is_dir() for part in (folder.path, *folder.path.parents)):
        raise InputError(f"{folder.path} cannot be a run folder: a file is in the way")
    if folder.path.is_dir() and any(not entry.name.startswith(".") for entry in folder.path.iterdir()):
        raise InputError(f"{folder.path} holds other files; choose a new or empty folder for --run")


def _refuse_other_inputs(name: str, theirs: Config, ours: Config, game: Game) -> None:
    """Weights mean something only to the same kind of network, reading the same board in the same way."""
    parts.make_game(theirs, game)
    old, new = theirs.flat(), ours.flat()
    for key in [k for k in new if k.startswith("game.")] + [
        "network.kind",
        "network.encoder",
        "network.cells",
    ]:
        if str(old.get(key)).removesuffix("_drawn") != str(new.get(key)).removesuffix("_drawn"):
            raise InputError(f"{name} has another shape: its {key} is {old.get(key)}, and this run's {new.get(key)}")
