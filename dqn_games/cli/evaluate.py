"""`dqn-eval`"""

import json
from pathlib import Path

import click

from dqn_games.cli.common import SEED, Command, Count, UserPath


@click.command("dqn-eval", cls=Command)
@click.argument("agent")
@click.option("--game", metavar="GAME", help="connect4, 2048 or FILE.py:Class. Default: the agent's own.")
@click.option("--opponent", "opponents", multiple=True, metavar="AGENT", help="Replaces the ladder; repeatable.")
@click.option("--games", type=Count(1, 1_000_000), default=200, show_default=True, help="Games per opponent.")
@click.option("--opening-moves", type=Count(0, 100), help="Random first moves. Default: 2, or 0 for one player.")
@click.option("--positions", multiple=True, type=UserPath(), metavar="FILE", help="Solved positions; repeatable.")
@click.option("--search", type=Count(), default=0, help="Positions evaluated per move. Default: 0, no search.")
@click.option("--seed", type=SEED, default=0, help="The same seed repeats a card. Default: 0.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the table.")
def main(
    agent: str,
    game: str | None,
    opponents: tuple[str, ...],
    games: int,
    opening_moves: int | None,
    positions: tuple[Path, ...],
    search: int,
    seed: int,
    as_json: bool,
) -> None:
    """Measure how well AGENT plays.

    AGENT is a run folder, RUN:best, pretrained, pretrained:PRESET, or a baseline: random, negamax:N,
    solver, greedy or corner.
    """
    from dqn_games.display.card import print_card
    from dqn_games.display.meter import waiting
    from dqn_games.evaluation.card import report_card
    from dqn_games.evaluation.positions import read_positions
    from dqn_games.games.names import load_game
    from dqn_games.players.names import open_player

    entrant = open_player(agent, None if game is None else load_game(game), search)
    solved = [read_positions(path, entrant.game) for path in positions]
    with waiting("Evaluating"):
        card = report_card(entrant, opponents, games, opening_moves, solved, seed)
    if as_json:
        click.echo(json.dumps(card))
    else:
        print_card(card)
