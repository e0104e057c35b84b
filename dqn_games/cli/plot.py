"""The flags of `dqn-plot`, and what it prints."""

from pathlib import Path

import click

from dqn_games.cli.common import Command, UserPath
from dqn_games.support.errors import say


@click.command(
    "dqn-plot", cls=Command, examples=["dqn-plot pole", "dqn-plot --metric score CartPole=pole -o score.pdf"]
)
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="Draw only this panel, such as score, eval_score, loss or any column of metrics.csv. One panel is as wide as "
    "a column of a paper. Can be repeated.",
)
@click.option(
    "-o",
    "--output",
    type=UserPath(),
    metavar="FILE",
    help="A .png, .jpg, .svg or .pdf file. Default: plot.png in the run folder, or in the current folder if there "
    "are several runs.",
)
def main(runs: tuple[str, ...], metrics: tuple[str, ...], output: Path | None) -> None:
    """Draw the learning curves of one or more runs. Write LABEL=RUN to choose a run's name in the legend.

    Runs that have the same label are drawn as one mean curve, with a band for its 95% interval. So are runs with no
    label that differ only in seed.
    """
    from dqn_games.evaluation.plots import plot_labelled, runs_named

    labelled = [run for text in runs for run in runs_named(text)]
    output = output or (labelled[0].path if len(labelled) == 1 else Path()) / "plot.png"
    plot_labelled(labelled, metrics, output)
    say(output)
