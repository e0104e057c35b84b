"""The command `dqn-analyze` shows what each move of a position is worth, or reviews a saved game."""

import json
from pathlib import Path

import click

from dqn_games.cli.common import Command, CountType, UserPath


@click.command(
    "dqn-analyze",
    cls=Command,
    examples=[
        "dqn-analyze --agent pretrained --moves 4435 --search 600",
        'dqn-analyze --game 2048 --board "2 4 0 0 / 8 16 0 0 / 0 0 0 0 / 0 0 0 2"',
    ],
)
@click.option(
    "--agent",
    metavar="AGENT",
    help="The agent that judges the moves. Default: the latest trained run, else the strongest shipped agent.",
)
@click.option(
    "--game",
    metavar="GAME",
    help="The game, named as in dqn-train. Default: that of the saved game or the agent, else connect4.",
)
@click.option("--moves", metavar="MOVES", help="The position after these moves, such as 4435 or f5,d6.")
@click.option("--load", type=UserPath(), metavar="FILE", help="A saved game, transcript or Kaggle episode to review.")
@click.option(
    "--game-number", type=CountType(1), help="Which game to load, if the file holds several. Default: the first."
)
@click.option("--board", metavar="CELLS", help="A position, top row first, such as '2 0 0 0 / 4 8 0 0 / ...' in 2048.")
@click.option(
    "--search",
    type=CountType(),
    default=0,
    help="Let the agent look ahead at up to N positions. Default: 0, no search.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the table.")
@click.option("-o", "--output", type=UserPath(), metavar="FILE", help="Also draw the position, as a .png or .jpg.")
def main(
    agent: str | None,
    game: str | None,
    moves: str | None,
    load: Path | None,
    game_number: int | None,
    board: str | None,
    search: int,
    as_json: bool,
    output: Path | None,
) -> None:
    """Show what each move of a position is worth, or review a saved game."""
    from dqn_games.play.analysis import PICTURE_FORMATS, draw_analysis, print_analysis, study
    from dqn_games.support.errors import notice
    from dqn_games.support.files import check_output
    from dqn_games.support.progress import waiting

    if output:
        check_output(output, list(PICTURE_FORMATS))
    with waiting("Analysing"):
        analysis = study(agent, game, moves, load, board, search, game_number)
    if as_json:
        click.echo(json.dumps(analysis.as_json()))
    else:
        print_analysis(analysis)
    if output:
        draw_analysis(analysis, output)
        notice(f"Drew {output}.")
