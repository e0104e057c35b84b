"""`dqn` and `rainbow`, by their final weights and with no search: python -m benchmarks.dqn [GROUP or GROUP-SEED]...

Runs are kept in checkpoints/benchmarks/ and reused. Gymnasium's environments are in benchmarks/one_preset.py.
"""

import sys

from benchmarks.common import USAGE, card, machine, trained

SEEDS = (0, 1, 2)
DUEL, ALONE = "--games 1000 --opponent negamax:2", "--games 1000 --opponent random"
GROUPS = {  # game, preset, and dqn-eval's flags
    **{f"connect4-{preset}": ("connect4", preset, DUEL) for preset in ("rainbow", "dqn")},
    **{f"2048-{preset}": ("2048", preset, ALONE) for preset in ("rainbow", "dqn")},
}


def measure(group, seed):
    game, preset, flags = GROUPS[group]
    run = trained(f"{group}-{seed}", f"--game {game} --preset {preset} --seed {seed}")
    result = card(run, *flags.split())
    line = result["matches"][0] if result["matches"] else {"score": result["mean"], "interval": result["interval"]}
    print(f"{group}-{seed}: {line['score']:.3f} {line['interval']}; {(run / USAGE).read_text()}", flush=True)


def main():
    print(machine())
    for name in sys.argv[1:] or GROUPS:
        group, _, seed = name.rpartition("-")
        for row in [(name, seed) for seed in SEEDS] if name in GROUPS else [(group, int(seed))]:
            measure(*row)


if __name__ == "__main__":
    main()
