"""Make a shipped agent from a finished run: python -m benchmarks.ship RUN [dqn-eval's flags]

It keeps the weights, the config and a card measured from the shipped files themselves.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

from benchmarks.common import card
from dqn_games.networks.table import pack_table, stored_entries, unpack_table
from dqn_games.runs import checkpoint
from dqn_games.runs import checkpoint as stored
from dqn_games.runs.folder import RunFolder
from dqn_games.support.files import PRETRAINED

COARSENESS = 12_000  # a larger one makes a smaller file


def rounded(table, history):
    """A tuple table in whole points, without the entries that round to zero. The rarer an entry, the coarser.

    An entry's Σ |error| stands for how often it is read. Steps in proportion to 1 / √ of that give the least squared
    error for the bits spent.
    """
    places, values = stored_entries(table, tuple(table["shape"]))
    use = unpack_table(history, (*table["shape"], 2))[places, 1]
    steps = 2 ** np.clip(np.round(np.log2(COARSENESS / np.sqrt(use + 1))), 0, 10)
    points = np.zeros(table["shape"], np.int32)
    points[places] = np.round(values / steps) * steps
    return pack_table(points)


def main(run, *flags):
    whole = RunFolder(Path(run)).read(checkpoint.load)
    state, config = stored.weights_only(whole), stored.config_of(whole)
    if config.network.kind == "tuples":
        q = whole["agents"]["0"]["q"]
        tables = {name: rounded(table, q["training"][name]) for name, table in q["weights"].items()}
        state["agents"]["0"]["q"]["weights"] = tables
    folder = PRETRAINED / f"{config.game.title}-{config.preset}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    checkpoint.write(folder / f"step-{state['step']:012d}", state, compress=True)
    (folder / "config.toml").write_text(config.to_toml())
    game = f"gym:{config.game.id}" if config.game.name == "gym" else config.game.name
    measured = card(f"pretrained:{config.preset}", "--game", game, *flags)
    for positions in measured["positions"]:
        positions["file"] = Path(positions["file"]).name
    (folder / "card.json").write_text(json.dumps(measured, indent=1) + "\n")
    print(f"{folder.name}: {sum(path.stat().st_size for path in folder.rglob('*')) / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
