"""`dqn-sweep`"""

from pathlib import Path

import click

from dqn_games.cli.common import Command, UserPath, say
from dqn_games.support.errors import RunError, import_extra, notice


@click.command("dqn-sweep", cls=Command)
@click.argument("file", metavar="SWEEP.toml", type=UserPath())
@click.option("--address", metavar="HOST:PORT", help="A Ray cluster that this machine has joined. Default: run here.")
def main(file: Path, address: str | None) -> None:
    """Train a grid of settings and seeds on Ray, and rank them. Run it again to finish what is left."""
    from dqn_games.interop import sweep
    from dqn_games.interop.sweep_file import read_sweep
    from dqn_games.reports.card import print_table
    from dqn_games.reports.plots import plot_runs
    from dqn_games.runs.folder import RunFolder

    folder, trials = read_sweep(file)
    left = [trial for trial in trials if not sweep.is_finished(trial, folder)]
    if left:
        import_extra("ray", "ray")
        if address is not None:
            sweep.check_address(address)
    notice(f"{len(trials)} trials, {len(trials) - len(left)} already finished, in {folder}.")
    folder.mkdir(parents=True, exist_ok=True)
    with RunFolder(folder).locked():
        failures = sweep.run_trials(left, folder, address) if left else 0

    if table := sweep.standings(trials, folder):
        rows = [
            [s.label, f"{s.score:.5g}", " to ".join(f"{x:.5g}" for x in s.interval or ()), str(len(s.folders))]
            for s in table
        ]
        print_table(["settings, best first", "score", "95%", "seeds"], rows)
        labels = {folder / trial.name: trial.label for trial in trials if sweep.is_finished(trial, folder)}
        plot_runs(list(labels), folder / "sweep.png", labels)
        say(f"Best: {', '.join(map(str, table[0].folders))}")
        say(f"Plot: {folder / 'sweep.png'}")
    if failures:
        raise RunError(f"{failures} of {len(trials)} trials failed; the same command tries them again")
