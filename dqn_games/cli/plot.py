"""The flags of `dqn-plot`, and what it prints."""

from pathlib import Path

import click

from dqn_games import api
from dqn_games.cli.common import Command, UserPath
from dqn_games.support.errors import say


@click.command("dqn-plot", cls=Command)
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=UserPath())
@click.option(
    "-o",
    "--output",
    type=UserPath(),
    metavar="FILE",
    help="A .png, .jpg, .svg or .pdf file. Default: plot.png in the run folder, or in the current folder if there "
    "are several runs.",
)
def main(runs: tuple[Path, ...], output: Path | None) -> None:
    """Draw the learning curves of one or more runs.

    Runs that differ only in seed are drawn as one mean curve, with a band for its 95% interval.
    """
    output = output or (runs[0] if len(runs) == 1 else Path()) / "plot.png"
    api.plot(runs, output)
    say(output)
