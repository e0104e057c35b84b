"""`dqn-sweep` trains many runs, and prints how they rank."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dqn_games.cli.common import Command, UserPath
from dqn_games.support.errors import RunError, say

if TYPE_CHECKING:
    from dqn_games.training.sweeps import Standing


@click.command("dqn-sweep", cls=Command, examples=["dqn-sweep examples/sweep.toml"])
@click.argument("file", metavar="SWEEP.toml", type=UserPath())
@click.option(
    "--address",
    metavar="HOST:PORT",
    help="Train on a Ray cluster that this machine has joined. Default: train on this machine.",
)
def main(file: Path, address: str | None) -> None:
    """Train a run for each combination of settings and seeds in SWEEP.toml, and rank the results.

    If the sweep is interrupted, run the same command again to finish it.
    """
    from dqn_games.evaluation.plots import LabelledRun, plot_labelled
    from dqn_games.training import sweeps
    from dqn_games.training.sweep_file import read_sweep

    with contextlib.redirect_stdout(sys.stderr):  # what a user's file prints is no result
        folder, trials = read_sweep(file)
    failures = sweeps.run_sweep(trials, folder, address)

    if tables := sweeps.standings(trials, folder):
        for table in tables:
            _print_standings(table)
        finished = [trial for trial in trials if sweeps.is_finished(trial, folder)]
        runs = [LabelledRun(trial.label, folder / trial.name) for trial in finished]
        plot_labelled(runs, (), folder / "sweep.png")
        if len(tables) > 1:
            say("The tables are for different games or opponents, so a score in one says nothing about another.")
        elif tables[0][0].untrained:
            say("No row was trained, so the scores are luck. Give more steps, or a lower learner.learning_starts.")
        else:
            say(f"Best: {', '.join(map(str, tables[0][0].folders))}")
        say(f"Plot: {folder / 'sweep.png'}")
    if failures:
        raise RunError(f"{failures} of {len(trials)} trials failed; the same command tries them again")


def _print_standings(table: Sequence["Standing"]) -> None:
    from dqn_games.evaluation.compare import chance_text, compare_seeds, meanings
    from dqn_games.evaluation.tables import Table, show

    versus_best = [compare_seeds(standing.scores, table[0].scores) for standing in table[1:] if not standing.untrained]
    chances = ["-", *(chance_text(**pair) for pair in versus_best)]
    rows = []
    for place, standing in enumerate(table):
        chance = "untrained" if standing.untrained else chances[place]
        interval = " to ".join(f"{end:.5g}" for end in standing.interval or ())
        rows.append([standing.label, f"{standing.score:.5g}", interval, str(len(standing.folders)), chance])
    headings = ["settings, best first", "score", "95%", "seeds", "beats the best"]
    findings = [finding for standing in table for finding in standing.findings]
    show([Table(headings, rows), *meanings(versus_best), *findings])
