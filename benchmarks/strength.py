"""Train and measure the manual's rows: python -m benchmarks.strength [GROUP or ROW]... [--pons DIR]

With no name it runs everything, which takes hours. Runs are kept in checkpoints/benchmarks/ and reused.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import USAGE, card, machine, show, trained
from dqn_games.runs.metrics import read_metrics


class Row(NamedTuple):
    """`agent` is an AGENT, or dqn-train's flags for one."""

    agent: str
    flags: str
    pons: bool = False


SEEDS = (0, 1, 2)
WEAK = "--games 1000 --opponent random --opponent negamax:2"
STRONG = "--games 400"
SCORE = "--game 2048 --games 1000 --opponent corner"
GROUPS = {
    "classic": {
        **{f"untrained-{seed}": Row(f"--steps 20 --seed {seed}", WEAK) for seed in SEEDS},
        "classic-default": Row("--game connect4", WEAK),
        "classic-shipped": Row("pretrained:classic", WEAK),
    },
    "baselines": {
        **{name: Row(name, STRONG, pons=True) for name in ("random", "negamax:2", "negamax:4")},
        "solver": Row("solver", "--games 20 --opponent negamax:4 --opening-moves 0", pons=True),
        "random-2048": Row("random", "--game 2048 --games 10000 --opponent greedy --opponent corner"),
    },
    "connect4": {
        "pixels": Row("--preset pixels", STRONG, pons=True),
        **{f"strong-{seed}": Row(f"--preset strong --seed {seed}", STRONG, pons=True) for seed in SEEDS},
        "shipped": Row("pretrained", STRONG, pons=True),
        "shipped-search": Row("pretrained", "--search 600 --games 100 --opponent negamax:4", pons=True),
    },
    "ladder": {
        path.stem: Row(f"--config {path}", f"{WEAK} --opponent negamax:4", pons=True)
        for path in sorted(Path("examples/ladder").glob("*.toml"))
    },
    "2048": {
        "2048-classic": Row("--game 2048", SCORE),
        "2048-deep": Row("--game 2048 --preset deep", SCORE),
        "2048-transfer": Row("--game 2048 --preset transfer", SCORE),
        **{f"2048-strong-{seed}": Row(f"--game 2048 --preset strong --seed {seed}", SCORE) for seed in SEEDS},
        "2048-shipped": Row("pretrained", SCORE),
        "2048-shipped-search": Row("pretrained", "--game 2048 --games 200 --opponent corner --search 600"),
    },
}


def measure(name, row, pons):
    agent, notes = row.agent, []
    if agent.startswith("--"):
        agent = trained(name, agent)
        notes.append(f"trained {read_metrics(agent)[-1]['seconds']:.0f} s; {(agent / USAGE).read_text()}")
    files = sorted(pons.glob("*.jsonl")) if pons and row.pons else []
    result = card(agent, *row.flags.split(), *(f"--positions={file}" for file in files))
    show(name, result, *notes)


def main():
    rows = {name: row for group in GROUPS.values() for name, row in group.items()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(dict.fromkeys([*GROUPS, *rows])))
    parser.add_argument("--pons", type=Path, help="a folder with Pons's six sets as .jsonl files")
    args = parser.parse_args()
    print(machine())
    for wanted in args.names or GROUPS:
        for name in GROUPS.get(wanted, [wanted]):
            measure(name, rows[name], args.pons)


if __name__ == "__main__":
    main()
