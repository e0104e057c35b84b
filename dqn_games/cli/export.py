"""The command `dqn-export` writes an agent in a form that runs without dqn-games."""

from pathlib import Path
from typing import cast

import click

from dqn_games.cli.common import Command, UserPath
from dqn_games.export.formats import FORMATS, export
from dqn_games.support.errors import say

_FILES = ", ".join(f"FILE.{kind.suffixes[0]} for {name}" for name, kind in FORMATS.items() if kind.suffixes)


@click.command(
    "dqn-export",
    cls=Command,
    examples=["dqn-export pole --format python -o agent.py", "dqn-export pretrained --format html -o agent.html"],
)
@click.argument("agent")
@click.option("--game", metavar="GAME", help="As for dqn-train. Default: the agent's own, else connect4.")
@click.option(
    "--format", "format_", required=True, type=click.Choice(list(FORMATS), case_sensitive=False), help="What to write."
)
@click.option("-o", "--output", required=True, type=UserPath(), help=f"A new folder for savedmodel, or {_FILES}.")
def main(agent: str, game: str | None, format_: str, output: Path) -> None:
    """Write AGENT in a form that runs without dqn-games."""
    from dqn_games.players.agent import Agent
    from dqn_games.players.names import open_player, require_weights
    from dqn_games.runs.games import load_game

    named = None if game is None else load_game(game)
    require_weights(agent, named)
    export(cast(Agent, open_player(agent, named)), format_, output)
    say(output)
