"""`dqn-train`"""

from pathlib import Path
from typing import Any

import click

from dqn_games.cli.common import SEED, Command, Count, Duration, UserPath
from dqn_games.errors import InputError

_SETTING_OF_FLAG = {
    "preset": "preset",
    "steps": "steps",
    "seed": "seed",
    "threads": "threads",
    "learning_rate": "learner.learning_rate",
    "batch_size": "learner.batch_size",
    "gamma": "learner.gamma",
    "buffer_size": "learner.buffer_size",
    "learning_starts": "learner.learning_starts",
}


@click.command("dqn-train", cls=Command)
@click.option("--game", metavar="GAME", help="connect4 (the default), 2048, or your own: FILE.py:Class.")
@click.option("--preset", metavar="NAME", help="classic (the default), strong, long, tabular, pixels or transfer.")
@click.option("--config", "config_file", type=UserPath(), metavar="FILE", help="Settings from a TOML file.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Any key of --print-config.")
@click.option("--steps", type=Count(1), help="Moves in the whole run, also on resume.")
@click.option("--max-time", type=Duration(), help="Save and stop after this long: 90s, 10m, 2h.")
@click.option("--seed", type=SEED, help="The seed of all randomness.")
@click.option("--threads", type=Count(1), help="CPU threads.")
@click.option("--run", type=UserPath(), metavar="DIR", help="The run folder; else a new one in checkpoints/.")
@click.option("--learning-rate", type=float, help="Sets learner.learning_rate.")
@click.option("--batch-size", type=Count(1), help="Sets learner.batch_size.")
@click.option("--gamma", type=float, help="Sets learner.gamma.")
@click.option("--buffer-size", type=Count(1), help="Sets learner.buffer_size.")
@click.option("--learning-starts", type=Count(), help="Sets learner.learning_starts.")
@click.option("--init", metavar="AGENT", help="Start a new run from this agent's weights.")
@click.option("--resume", type=UserPath(), metavar="DIR", help="Continue this run exactly where it stopped.")
@click.option("--render", is_flag=True, help="Show a live game and the learning curve in a window.")
@click.option("--print-config", is_flag=True, help="Print the complete settings and stop.")
def main(
    game: str | None,
    config_file: Path | None,
    assignments: tuple[str, ...],
    max_time: float | None,
    run: Path | None,
    init: str | None,
    resume: Path | None,
    render: bool,
    print_config: bool,
    **flags: Any,
) -> int:
    """Train an agent by self-play."""
    from dqn_games.cli.session import supervise
    from dqn_games.games.names import load_game
    from dqn_games.runs import config as configs
    from dqn_games.runs.folder import RunFolder
    from dqn_games.training.run import checked_game, new_run, resumed_config, resumed_run

    changes = dict(map(configs.parse_assignment, assignments))
    changes |= {_SETTING_OF_FLAG[flag]: value for flag, value in flags.items() if value is not None}
    named = None if game is None else load_game(game)

    if resume:
        for flag, value in (("--config", config_file), ("--run", run), ("--init", init)):
            if value:
                raise InputError(f"{flag} is for a new run, and cannot go with --resume")
        opened = resumed_run(resume, named, changes)
    else:
        if config_file and flags["preset"]:
            raise InputError('--preset cannot go with --config; write preset = "NAME" in the file')
        config = configs.for_game(named, config_file, changes)
        opened = new_run(config, named, run, init)

    if print_config:
        config = resumed_config(RunFolder(resume), changes) if resume else config
        checked_game(config, named)
        click.echo(config.to_toml(), nl=False)
        return 0
    return supervise(opened, max_time, render, game)
