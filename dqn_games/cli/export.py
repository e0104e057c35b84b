"""`dqn-export`"""

from pathlib import Path

import click

from dqn_games.cli.common import Command, UserPath, say

FORMATS = ("savedmodel", "onnx", "kaggle", "html")


@click.command("dqn-export", cls=Command)
@click.argument("agent")
@click.option("--game", metavar="GAME", help="connect4 or 2048. Default: the agent's own, else connect4.")
@click.option("--format", "format_", required=True, type=click.Choice(FORMATS, case_sensitive=False))
@click.option(
    "-o",
    "--output",
    required=True,
    type=UserPath(),
    help="A new folder for savedmodel, FILE.onnx for onnx, FILE.py for kaggle, or FILE.html for html.",
)
def main(agent: str, game: str | None, format_: str, output: Path) -> None:
    """Write AGENT in a form that runs without dqn-games."""
    from dqn_games.export.formats import export
    from dqn_games.players.names import open_agent
    from dqn_games.runs.games import load_game

    export(open_agent(agent, None if game is None else load_game(game)), format_, output)
    say(output)
