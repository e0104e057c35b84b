"""Make a shipped agent from a finished run: python -m benchmarks.ship RUN [dqn-eval's flags]

It keeps the weights, the config and a card measured from the shipped files themselves.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

from benchmarks.common import card
from dqn_games.files import PRETRAINED
from dqn_games.runs import checkpoint, stored
from dqn_games.runs.folder import RunFolder

TUPLE_UNIT = 16.0  # points; an agent's value is some 50,000, the sum of 32 entries


def rounded(packed):
    """A tuple table as 16-bit multiples of TUPLE_UNIT, without the entries that round to zero."""
    units = np.clip(np.round(packed["values"] / TUPLE_UNIT), -(2**15), 2**15 - 1).astype(np.int16)
    present = np.unpackbits(packed["present"]).view(bool)
    present[present.copy()] = units != 0
    return {**packed, "present": np.packbits(present), "values": units[units != 0], "unit": TUPLE_UNIT}


def main(run, *flags):
    state = RunFolder(Path(run)).read(stored.load_weights)
    config = stored.config_of(state)
    if config.network.kind == "tuples":
        q = state["agents"]["0"]["q"]
        q["weights"] = {name: rounded(packed) for name, packed in q["weights"].items()}
    folder = PRETRAINED / f"{config.game.name}-{config.preset}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    checkpoint.write(folder / f"step-{state['step']:012d}", state, compress=True)
    (folder / "config.toml").write_text(config.to_toml())
    measured = card(f"pretrained:{config.preset}", "--game", config.game.name, *flags)
    for positions in measured["positions"]:
        positions["file"] = Path(positions["file"]).name
    (folder / "card.json").write_text(json.dumps(measured, indent=1) + "\n")
    print(f"{folder.name}: {sum(path.stat().st_size for path in folder.rglob('*')) / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
