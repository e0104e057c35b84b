"""The flags of `dqn-tournament`, and what it prints."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Any

import click

from dqn_games import api
from dqn_games.cli.common import SEED, Command, CountType, Duration, UserPath
from dqn_games.support.errors import say
from dqn_games.support.files import check_output


@click.command(
    "dqn-tournament",
    cls=Command,
    examples=[
        "dqn-tournament Ada=pretrained:strong negamax:2 random -o ranks.html",
        "dqn-tournament --submissions handed-in negamax:4 -o class.csv",
    ],
)
@click.argument("agents", nargs=-1, metavar="[NAME=]AGENT...")
@click.option(
    "--submissions",
    type=UserPath(),
    metavar="FOLDER",
    help="Add each folder, zip or .py file in FOLDER to the tournament.",
)
@click.option(
    "--check",
    type=UserPath(),
    metavar="ENTRY",
    help="Test one entry against random moves, before you hand it in. No tournament is played.",
)
@click.option(
    "--game", metavar="GAME", help="The game, named as in dqn-train. Default: the agents' own, else connect4."
)
@click.option("--games", type=CountType(1, 10_000), default=100, show_default=True, help="Games per pair.")
@click.option(
    "--opening-moves",
    type=CountType(0, 100),
    help="How many random moves start each game. Default: enough to make the games differ.",
)
@click.option(
    "--move-time",
    type=Duration(),
    default="5s",
    show_default=True,
    help="The time limit for each move of a player that you wrote.",
)
@click.option("--seed", type=SEED, default=0, help="The same seed gives the same results. Default: 0.")
@click.option("--save", type=UserPath(), metavar="FOLDER", help="Keep every game in this new folder.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the tables.")
@click.option(
    "-o",
    "--output",
    "outputs",
    type=UserPath(),
    multiple=True,
    metavar="FILE",
    help="Also write the results to a .csv, .html, .png, .jpg, .svg or .pdf file. Can be repeated.",
)
def main(
    agents: tuple[str, ...],
    submissions: Path | None,
    check: Path | None,
    save: Path | None,
    as_json: bool,
    outputs: tuple[Path, ...],
    **arguments: Any,
) -> None:
    """Rank AGENTs, or students' submissions, in a tournament in which each plays all the others.

    AGENT is a run folder, RUN:best, pretrained, pretrained:PRESET or a baseline such as negamax:4. Give FILE.py:Name
    for a player that you wrote, and RUN+FILE.py:function for a run with your own network. AGENT@N searches N positions
    for each move.

    Players' files run as ordinary Python, with no sandbox, so read them first.
    """
    from dqn_games.tournaments.round_robin import check_entry
    from dqn_games.tournaments.standings import FORMATS

    if check:
        if agents or submissions or save or as_json or outputs:
            raise click.UsageError("--check tries one entry alone, so leave out AGENTs, --submissions and any output")
        with contextlib.redirect_stdout(sys.stderr):  # users' files may print
            verdict = check_entry(check, **arguments)
        say(verdict)
        return
    if not agents and not submissions:
        raise click.UsageError("name two or more AGENTs, or --submissions FOLDER")
    for output in outputs:
        check_output(output, FORMATS)
    with contextlib.redirect_stdout(sys.stderr):
        standings = api.tournament(agents, submissions=submissions, save=save, **arguments)
    click.echo(json.dumps(standings) if as_json else str(standings))
    for output in outputs:
        standings.save(output)
