"""`dqn-export`"""

from pathlib import Path

import click

from dqn_games.cli.common import Command, UserPath, say


@click.command("dqn-export", cls=Command)
@click.argument("agent")
@click.option("--game", metavar="GAME", help="connect4 or 2048. Default: the agent's own, else connect4.")
@click.option(
    "--format", "format_", required=True, type=click.Choice(["savedmodel", "onnx", "kaggle"], case_sensitive=False)
)
@click.option("-o", "--output", required=True, type=UserPath(), help="A new folder, FILE.onnx or FILE.py.")
def main(agent: str, game: str | None, format_: str, output: Path) -> None:
    """Write AGENT in a form that runs without dqn-games."""
    from dqn_games import load_agent
    from dqn_games.export.formats import export

    export(load_agent(agent, game), format_, output)
    say(output)
