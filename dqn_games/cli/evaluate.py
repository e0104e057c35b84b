"""The flags of `dqn-eval`, and what it prints. Most flags are arguments of `dqn_games.compare`, by the same names."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Any

import click

from dqn_games import api
from dqn_games.cli.common import GAMES, SEED, Command, CountType, UserPath, script_options, with_script_flags
from dqn_games.support.files import check_output


@click.command(
    "dqn-eval",
    cls=Command,
    examples=["dqn-eval pole", "dqn-eval pretrained:classic pretrained:strong --opponent negamax:4 -o scores.csv"],
)
@click.argument("agent", nargs=-1, required=True, metavar="AGENT...")
@click.option("--game", metavar="GAME", help=f"{GAMES}. Default: the agent's own. Any with its spaces will do.")
@script_options
@click.option(
    "--opponent",
    "opponents",
    multiple=True,
    metavar="AGENT",
    help="Play against this agent instead of the usual opponents. Can be repeated.",
)
@click.option("--games", type=CountType(1, 1_000_000), default=200, show_default=True, help="Games per opponent.")
@click.option(
    "--opening-moves",
    type=CountType(0, 100),
    help="How many random moves start each game. Default: 2, or 0 in a one-player game.",
)
@click.option(
    "--positions",
    multiple=True,
    type=UserPath(),
    metavar="FILE",
    help="Also test the agent on this file of solved Connect Four positions. Can be repeated.",
)
@click.option(
    "--search",
    type=CountType(),
    default=0,
    help="Let the agent look ahead at up to N positions for each move. Default: 0. For an opponent, write AGENT@N.",
)
@click.option(
    "--epsilon",
    type=float,
    default=0.0,
    metavar="P",
    help="The share of the agent's moves that are random, from 0 to 1. Default: 0.",
)
@click.option(
    "--balance",
    is_flag=True,
    help="Also report how often the first and the second player win, and the score after each first move.",
)
@click.option("--seed", type=SEED, default=0, help="The same seed gives the same results. Default: 0.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the table.")
@click.option("-o", "--output", type=UserPath(), metavar="FILE.csv", help="Also write the scores for a spreadsheet.")
def main(agent: tuple[str, ...], as_json: bool, output: Path | None, **arguments: Any) -> None:
    """Measure how well an AGENT plays, or compare several. Runs that differ only in seed share a row of the table.

    A trained AGENT is a run folder, RUN:best, pretrained or pretrained:PRESET. Add @N to let it search N positions for
    each move. AGENT can also be a baseline, which needs no training: random, mcts:N, negamax:N, solver, greedy or
    corner. For a player that you wrote, give FILE.py:Name.
    """
    from dqn_games.evaluation.compare import FORMATS

    if output:
        check_output(output, FORMATS)
    with contextlib.redirect_stdout(sys.stderr):  # what a user's file prints is no result
        comparison = api.compare(agent, **with_script_flags(arguments))
    report = comparison if len(agent) > 1 else comparison["cards"][0]
    if as_json:
        click.echo(json.dumps(report))
    else:
        report.show()
    if output:
        comparison.save(output)
