"""Small runs, and boards from diagrams."""

import contextlib
from pathlib import Path
from unittest import mock

import numpy as np

from dqn_games.games.moves import joined
from dqn_games.runs import checkpoint, config
from dqn_games.runs.folder import RunFolder
from dqn_games.training import trainer

ROOT = Path(__file__).parent.parent

# Most of a small run's time goes to building its graph, a layer at a time.
_ONE_CONVOLUTION = "network.convolutions=[{filters=4,size=6,stride=4,pool=2}] network.dense=[]"

# Each preset shrunk to a second or so: (game, preset, settings).
SMALL = {
    "classic": (
        "connect4",
        "classic",
        f"steps=120 learner.learning_starts=60 learner.batch_size=4 {_ONE_CONVOLUTION}",
    ),
    "classic-2048": (
        "2048",
        "classic",
        "steps=2048 parallel_games=64 learner.moves_per_update=64 learner.learning_starts=1024 learner.batch_size=64",
    ),
    "transfer": (
        "2048",
        "transfer",
        f"steps=60 learner.learning_starts=30 learner.batch_size=4 {_ONE_CONVOLUTION}",
    ),
    "tabular": (
        "connect4",
        "tabular",
        "steps=3840 parallel_games=64 learner.batch_size=64 learner.moves_per_update=64",
    ),
    "tabular-2048": ("2048", "tabular", "steps=12288"),
    "strong": (
        "connect4",
        "strong",
        "steps=960 parallel_games=16 network.width=8 network.blocks=1 learner.learning_starts=0 "
        "learner.batch_size=16 learner.moves_per_update=16 learner.buffer_size=300",
    ),
    "strong-2048": ("2048", "strong", "steps=9600 parallel_games=32 network.cells=['0123','0145']"),
}


def small_flags(name, *more):
    """dqn-train's flags for a small run. `more` are further KEY=VALUE settings."""
    game, preset, settings = SMALL[name]
    assignments = [*settings.split(), "eval.every=0", *more]
    return ["--game", game, "--preset", preset, *(f"--set={assignment}" for assignment in assignments)]


def small_config(name, **changes):
    game, preset, settings = SMALL[name]
    values = dict(map(config.parse_assignment, settings.split()))
    return config.from_preset(game, preset, {**values, **{k.replace("__", "."): v for k, v in changes.items()}})


def bits(run):
    """Everything that the newest checkpoint holds, files by checksum, but for the clock, config and origin."""
    manifest = checkpoint.read_manifest(RunFolder(Path(run)).checkpoints()[0])
    return {key: value for key, value in manifest.items() if key not in ("seconds", "config", "origin")}


def save_as_format_1(run, change=lambda state: None):
    """Write a run's newest checkpoint again as an older release's, once `change` has edited its state."""
    folder = RunFolder(Path(run))
    state = folder.read(checkpoint.load)
    change(state)
    with mock.patch.object(checkpoint, "FORMAT", 1):
        folder.save(state, keep=2)
    folder.config_file.unlink()


@contextlib.contextmanager
def stopped_at(step):
    """Training inside this block stops at `step`, as if by Ctrl-C, so its plan stays as it was."""

    def train_run(run, *more, real=trainer.train_run):
        run.until = step
        real(run, *more)

    with mock.patch.object(trainer, "train_run", train_run):
        yield


def played(game, columns):
    """The state after moves written as columns from 1, such as "4435"."""
    rng = np.random.default_rng(0)
    state = game.start(1, rng)
    for column in columns:
        state = game.step(state, np.array([int(column) - 1]), rng)
    return state


def random_states(game, count, seed=0):
    """Unfinished positions from every stage of random games."""
    rng = np.random.default_rng(seed)
    state, states = game.start(count, rng), []
    while len(state):
        states.append(state)
        state = game.step(state, np.where(state.legal, rng.random(state.legal.shape), -1).argmax(axis=1), rng)
        state = state[~state.done]
    return (every := joined(states))[rng.permutation(len(every))[:count]]
