"""`dqn-tournament`"""

import contextlib
import json
import sys
from pathlib import Path

import click

from dqn_games.cli.common import SEED, Command, Count, Duration, UserPath


@click.command("dqn-tournament", cls=Command)
@click.argument("agents", nargs=-1, required=True, metavar="AGENT...")
@click.option("--game", metavar="GAME", help="As for dqn-train. Default: the agents' own, else connect4.")
@click.option("--games", type=Count(1, 10_000), default=100, show_default=True, help="Games per pair.")
@click.option("--opening-moves", type=Count(0, 100), help="Random first moves. Default: enough that games differ.")
@click.option("--move-time", type=Duration(), default="5s", show_default=True, help="For a move of a FILE.py:Name.")
@click.option("--seed", type=SEED, default=0, help="The same seed repeats a tournament. Default: 0.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the tables.")
@click.option("-o", "--output", type=UserPath(), metavar="FILE", help="Also write FILE.csv, .png, .svg or .pdf.")
def main(
    agents: tuple[str, ...],
    game: str | None,
    games: int,
    opening_moves: int | None,
    move_time: float,
    seed: int,
    as_json: bool,
    output: Path | None,
) -> None:
    """Rank AGENTs by a round robin.

    AGENT is a run folder, RUN:best, pretrained, pretrained:PRESET, a baseline such as negamax:4, a player as
    FILE.py:Name, or RUN+FILE.py:function. AGENT@N searches N positions a move. Players' files are run, not sandboxed.
    """
    from dqn_games import tournament
    from dqn_games.reports.standings import FORMATS
    from dqn_games.support.files import check_output

    if output:
        check_output(output, FORMATS)
    with contextlib.redirect_stdout(sys.stderr):  # users' files may print
        standings = tournament(agents, game, games, opening_moves=opening_moves, move_time=move_time, seed=seed)
    click.echo(json.dumps(standings) if as_json else str(standings))
    if output:
        standings.save(output)
