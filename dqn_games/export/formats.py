"""The formats of `dqn-export`. No export is written until it has been run and has given the agent's own values.

To add a format, write a function that takes an agent and returns an `Export`, and list it in `FORMATS`.
"""

import pkgutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.moves import joined
from dqn_games.games.statistics import random_steps
from dqn_games.support.errors import InputError
from dqn_games.support.files import check_output, rename, replace_file, write_synced

if TYPE_CHECKING:
    from dqn_games.export.description import Export
    from dqn_games.players.agent import Agent


class Format(NamedTuple):
    maker: str  # the function is given by name, so that `--help` does not wait for TensorFlow
    suffixes: tuple[str, ...]  # of the file; a format without any writes a folder


FORMATS = {
    "python": Format("dqn_games.export.python_agent:python_agent", ("py",)),
    "savedmodel": Format("dqn_games.export.models:saved_model", ()),
    "onnx": Format("dqn_games.export.models:onnx_model", ("onnx",)),
    "kaggle": Format("dqn_games.export.standalone:kaggle_submission", ("py",)),
    "html": Format("dqn_games.export.web_page:web_page", ("html", "htm")),
}

_GAMES_SAMPLED = 8
_MOVES_SAMPLED = 200  # of each of those games, at most
_BOARDS_CHECKED = 48
_TOLERANCE = 1e-3  # as a share of the largest value; runtimes round differently, but by far less


def export(agent: "Agent", format_name: str, path: Path) -> None:
    """Make the export, check it, and only then write it to `path`."""
    maker, suffixes = FORMATS[format_name]
    if suffixes:
        check_output(path, suffixes)
    elif path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists; --format {format_name} needs a new or empty folder")
    made: Export = pkgutil.resolve_name(maker)(agent)
    _check(made, agent.game, refusal=f"{agent.name} cannot be exported as {format_name}")
    if isinstance(made.content, bytes):
        replace_file(path, made.content)
    else:
        _write_folder(path, made.content)


def _check(made: "Export", game: Game, refusal: str) -> None:
    """Run the export on a batch of boards, and on one board alone."""
    state = _sample_positions(game)
    expected = made.expected(state)
    allowed = _TOLERANCE * np.abs(expected).max() + 1e-6
    for count in (len(state), 1):
        try:
            given = np.asarray(made.run(state[:count]))
        except Exception as error:
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"{refusal}: the result does not run ({cause}). Nothing was written") from error
        wanted = expected[:count]
        if given.shape != wanted.shape or not (np.abs(given - wanted) <= allowed).all():
            raise InputError(f"{refusal}: the result does not give the agent's Q-values. Nothing was written")


def _sample_positions(game: Game) -> State:
    """Return unfinished positions from every stage of a few random games, the first position included."""
    if game.is_environment and game.is_absent:
        return game.made_up_positions(_BOARDS_CHECKED)
    count = min(_GAMES_SAMPLED, game.games_at_once) if game.is_environment else _GAMES_SAMPLED
    every = joined([step.before for step in random_steps(game, count, _MOVES_SAMPLED)])
    return every[np.linspace(0, len(every) - 1, _BOARDS_CHECKED).astype(int)]


def _write_folder(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files aside, and then move them in one by one, since Windows cannot rename onto a folder.

    Subfolders go first. So a SavedModel gets its `saved_model.pb`, which makes it one, only when its data is there.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as aside:
        for name, data in files.items():
            Path(aside, name).parent.mkdir(exist_ok=True)
            write_synced(Path(aside, name), data)
        for part in sorted(Path(aside).iterdir(), key=Path.is_file):
            rename(part, folder / part.name)
