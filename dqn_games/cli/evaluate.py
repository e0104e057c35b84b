"""`dqn-eval`"""

import contextlib
import json
import sys
from pathlib import Path

import click

from dqn_games import api
from dqn_games.cli.common import GAMES, SEED, Command, Count, UserPath


@click.command("dqn-eval", cls=Command)
@click.argument("agent", nargs=-1, required=True, metavar="AGENT...")
@click.option("--game", metavar="GAME", help=f"{GAMES}. Default: the agent's own.")
@click.option("--opponent", "opponents", multiple=True, metavar="AGENT", help="Replaces the ladder; repeatable.")
@click.option("--games", type=Count(1, 1_000_000), default=200, show_default=True, help="Games per opponent.")
@click.option("--opening-moves", type=Count(0, 100), help="Random first moves. Default: 2, or 0 for one player.")
@click.option("--positions", multiple=True, type=UserPath(), metavar="FILE", help="Solved positions; repeatable.")
@click.option("--search", type=Count(), default=0, help="Positions evaluated per move. Default: 0, no search.")
@click.option("--balance", is_flag=True, help="Add how often each seat wins, and each first move's score.")
@click.option("--seed", type=SEED, default=0, help="The same seed repeats a card. Default: 0.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the table.")
@click.option("-o", "--output", type=UserPath(), metavar="FILE.csv", help="Also write the scores for a spreadsheet.")
def main(
    agent: tuple[str, ...],
    game: str | None,
    opponents: tuple[str, ...],
    games: int,
    opening_moves: int | None,
    positions: tuple[Path, ...],
    search: int,
    balance: bool,
    seed: int,
    as_json: bool,
    output: Path | None,
) -> None:
    """Measure how well an AGENT plays, or compare several. Runs that differ only in seed share a row.

    AGENT is a run folder, RUN:best, pretrained or pretrained:PRESET, any of them with @N to search; a baseline:
    random, mcts:N, negamax:N, solver, greedy or corner; or your own player, FILE.py:Name.
    """
    from dqn_games.reports.card import print_card
    from dqn_games.reports.comparison import FORMATS
    from dqn_games.support.files import check_output

    several = len(agent) > 1
    if output:
        check_output(output, FORMATS)
    with contextlib.redirect_stdout(sys.stderr):  # what a user's file prints is no result
        comparison = api.compare(
            agent,
            game,
            opponents,
            games,
            opening_moves=opening_moves,
            positions=positions,
            search=search,
            seed=seed,
            balance=balance,
        )
    if as_json:
        click.echo(json.dumps(comparison if several else comparison["cards"][0]))
    elif several:
        comparison.show()
    else:
        print_card(comparison["cards"][0])
    if output:
        comparison.save(output)
