"""The command `dqn-play` plays against an agent, watches it play, or gets its advice."""

from typing import Any

import click

from dqn_games.cli import train
from dqn_games.cli.common import GAMES, SEED, Command, CountType, UserPath, script_options, with_script_flags


class _Modes(Command):
    """`--mode train` hands every other flag to dqn-train."""

    def make_context(self, info_name: str | None, args: list[str], *more: Any, **extra: Any) -> click.Context:
        for n, word in enumerate(args):
            for flag in (["--mode", "train"], ["--mode=train"]):
                if [word, *args[n + 1 : n + len(flag)]] == flag:
                    return train.main.make_context("dqn-play --mode train", args[:n] + args[n + len(flag) :])
        return super().make_context(info_name, args, *more, **extra)

    def invoke(self, ctx: click.Context) -> Any:
        return super().invoke(ctx) if ctx.command is self else ctx.command.invoke(ctx)


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


@click.command(
    "dqn-play",
    cls=_Modes,
    examples=[
        "dqn-play --agent pretrained --level medium",
        "dqn-play --game 2048 --opponent human",
        "dqn-play --agent pole --display none --record pole.gif",
    ],
)
@click.option(
    "--mode",
    type=click.Choice(["use", "train"]),
    help="With use (the default), play a game. With train, run dqn-train, which takes its own flags.",
)
@click.option(
    "--game",
    metavar="GAME",
    help=f"{GAMES}. Default: the agent's own, else connect4.",
)
@script_options
@click.option(
    "--agent",
    metavar="AGENT|human",
    help="The agent that plays: a run folder, pretrained or a baseline such as random. Give human for a game between "
    "two people. Default: the latest trained run, else a shipped agent.",
)
@click.option(
    "--opponent",
    metavar="human|AGENT",
    help="Who plays against the agent. Default: you. In a one-player game, give human to play it yourself.",
)
@click.option(
    "--seat",
    type=_choice("first", "second"),
    help="Whether you move first or second. If two agents play, this applies to --agent. Default: first.",
)
@click.option(
    "--games",
    type=CountType(1, 1_000_000),
    help="Stop after this many games. Default: no limit in a window, otherwise 1.",
)
@click.option(
    "--level",
    type=_choice("easy", "medium", "hard", "max"),
    help="How hard the agent tries: easy makes 45% random moves, medium 15% and hard none, and max also searches.",
)
@click.option("--search", type=CountType(), help="Let the agent look ahead at up to N positions for each move.")
@click.option(
    "--epsilon",
    type=float,
    metavar="E",
    help="The share of an agent's moves that are random. Default: 0, or the final ε for a published recipe.",
)
@click.option("--seed", type=SEED, help="The same seed gives the same games.")
@click.option(
    "--display",
    type=_choice("window", "terminal", "none"),
    help="Where to show the game. Default: the first of these that works.",
)
@click.option("--record", type=UserPath(), metavar="FILE.gif", help="Save the games as a GIF; needs no display.")
@click.option(
    "--saliency", is_flag=True, default=None, help="In a video game, tint the places where the network looks."
)
@click.option("--moves", metavar="MOVES", help="Begin after these moves, such as 4435 or f5,d6.")
@click.option("--load", type=UserPath(), metavar="FILE", help="Go on with a saved game, transcript or Kaggle episode.")
@click.option(
    "--game-number", type=CountType(1), help="Which game to load, if the file holds several. Default: the first."
)
@click.option(
    "--board",
    metavar="CELLS",
    help='Get advice on a game of 2048 in another app, from this board: "2 4 0 0 / 0 8 0 0 / 0 0 0 0 / 0 0 0 2".',
)
@click.option(
    "--save", type=UserPath(), metavar="FILE", help="Save the last game when you quit, even if it is unfinished."
)
def main(mode: str | None, **flags: Any) -> None:
    """Play against an agent, watch it play, or get its advice."""
    from dqn_games.play.launch import PlayFlags, play

    play(PlayFlags(**with_script_flags(flags)))
