"""`dqn-train` trains an agent, and prints the commands to run next."""

import contextlib
import os
import re
import shlex
import shutil
import string
import sys
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

import click

from dqn_games.cli.common import GAMES, SEED, Command, CountType, Duration, UserPath, script_options, take_script_flags
from dqn_games.support.errors import InputError, printable, say, unless_broken
from dqn_games.support.files import as_agent

if TYPE_CHECKING:
    from dqn_games.training.run import Run
    from dqn_games.training.trainer import OpenWindow

_PLAIN = set(string.ascii_letters + string.digits + "._-/")  # no shell changes these in a path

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


@click.command(
    "dqn-train",
    cls=Command,
    examples=[
        "dqn-train --game gym:CartPole-v1 --run pole",
        "dqn-train --preset strong --budget 3m --run four",
        "dqn-train --game pygame:examples/glider.py --keys space --score gaps --over crashed",
        "dqn-train --preset dqn --set learner.double=true --print-config",
        "dqn-train --resume pole --steps 500000",
    ],
)
@click.option("--game", metavar="GAME", help=f"{GAMES}. Default: connect4.")
@script_options
@click.option(
    "--preset",
    metavar="NAME",
    help="A named set of settings, such as classic, dqn, rainbow or strong. The default depends on the game.",
)
@click.option("--config", "config_file", type=UserPath(), metavar="FILE", help="Settings from a TOML file.")
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change one setting; --print-config lists the keys. Can be repeated.",
)
@click.option("--steps", type=CountType(1), help="The run's total number of moves, to which its schedules are fitted.")
@click.option("--max-time", type=Duration(), help="Save and stop after this long: 90s, 10m, 2h.")
@click.option(
    "--budget",
    type=Duration(),
    help="Choose a new run's length and schedules so that it takes about this long, such as 30m.",
)
@click.option("--seed", type=SEED, help="The seed of all randomness.")
@click.option("--threads", type=CountType(1), help="CPU threads.")
@click.option(
    "--run", type=UserPath(), metavar="DIR", help="The folder to save the run in. Default: a new one in checkpoints/."
)
@click.option("--learning-rate", type=float, help="Sets learner.learning_rate.")
@click.option("--batch-size", type=CountType(1), help="Sets learner.batch_size.")
@click.option("--gamma", type=float, help="Sets learner.gamma.")
@click.option("--buffer-size", type=CountType(1), help="Sets learner.buffer_size.")
@click.option("--learning-starts", type=CountType(), help="Sets learner.learning_starts.")
@click.option("--network", metavar="FILE.py:function", help="Use your own Keras network. Give it again with --resume.")
@click.option("--learner", metavar="FILE.py:Class", help="Use your own subclass of DQN. Give it again with --resume.")
@click.option("--init", metavar="AGENT", help="Start a new run from this agent's weights.")
@click.option("--resume", type=UserPath(), metavar="DIR", help="Continue this run exactly where it stopped.")
@click.option("--render", is_flag=True, help="Show a live game and the learning curve in a window.")
@click.option("--print-config", is_flag=True, help="Print the complete settings and stop.")
def main(
    game: str | None,
    config_file: Path | None,
    assignments: tuple[str, ...],
    max_time: float | None,
    budget: float | None,
    run: Path | None,
    network: str | None,
    learner: str | None,
    init: str | None,
    resume: Path | None,
    render: bool,
    print_config: bool,
    **flags: Any,
) -> int:
    """Train an agent from its own play. Ctrl-C saves the run, and prints the command that resumes it."""
    from dqn_games.runs.config import parse_assignment
    from dqn_games.runs.games import load_game
    from dqn_games.training import trainer

    if config_file and flags["preset"]:
        raise InputError('--preset cannot go with --config; write preset = "NAME" in the file')
    changes = dict(map(parse_assignment, assignments))
    changes |= {f"game.{name}": text for name, text in take_script_flags(game, flags).items()}
    changes |= {_SETTING_OF_FLAG[flag]: value for flag, value in flags.items() if value is not None}
    with contextlib.redirect_stdout(sys.stderr):  # what a user's file prints is no result
        named = None if game is None else load_game(game)
        request = trainer.Request(named, changes, config_file, run, init, resume, network, learner, budget, max_time)
        config = request.config() if print_config else None
    if config:
        click.echo(config.to_toml(), nl=False)
        return 0
    trained, signal = trainer.train(request, open_window=_window() if render else None)
    lines = [trainer.summary(trained), *_next_steps(trained, game, network, learner)]
    with unless_broken(sys.stdout):
        for line in lines:
            say(line)
    return 128 + signal if signal else 0


def _window() -> "OpenWindow":
    """Refuse `--render` before training if there is no display."""
    from dqn_games.play.live import LiveView
    from dqn_games.play.screen import require_display

    require_display("--render")
    return lambda run, logger: contextlib.closing(LiveView(run, logger))


def _next_steps(run: "Run", game: str | None, network: str | None, learner: str | None) -> Iterator[str]:
    """Yield the commands to run next. They name the user's code again, since opening a run never imports any."""
    from dqn_games.environments.names import is_users_code
    from dqn_games.players.names import imports_code
    from dqn_games.runs.settings import GymSettings

    path, config = run.folder.path, run.config
    game_flag = []
    runs_users_code = isinstance(config.game, GymSettings) and is_users_code(config.game.id)
    if game and (runs_users_code or config.game.name in ("custom", "pygame")):
        game_flag = ["--game", game]

    if not run.trained:
        yield "The agent is untrained: learning has not started."
    if not run.finished or not run.trained:
        more = ["--steps", 2 * max(run.play.step, config.learner.learning_starts)] if run.finished else []
        more += ["--set", f"eval.opponent={config.eval.opponent}"] if imports_code(config.eval.opponent) else []
        more += ["--network", network] if network else []
        more += ["--learner", learner] if learner else []
        yield f"Resume:   {command_line('dqn-train', '--resume', path, *game_flag, *more)}"
    if run.trained:
        agent = as_agent(path) + (f"+{network}" if network else "")
        yield f"Measure:  {command_line('dqn-eval', agent, *game_flag)}"
        yield f"Plot:     {command_line('dqn-plot', path)}"
        yield f"Play:     {command_line('dqn-play', '--mode', 'use', '--agent', agent, *game_flag)}"
        if run.game.is_environment and not network:
            yield f"Export:   {command_line('dqn-export', agent, *game_flag, '--format', 'python', '-o', 'agent.py')}"
    if game_flag and run.game.players > 1 and config.preset == "classic":
        yield f"Stronger: {command_line('dqn-train', *game_flag, '--preset', 'strong')}"


def command_line(name: str, *words: object) -> str:
    """Return one of our commands, ready to paste. It also works when the environment is not activated."""
    beside_this_one = Path(sys.argv[0]).absolute().with_name(name)
    on_the_path, ours = shutil.which(name), shutil.which(beside_this_one)
    name_is_enough = on_the_path and (not ours or Path(on_the_path).samefile(ours))
    program = name if name_is_enough else str(beside_this_one)

    arguments = []
    for word in words:
        looks_like_no_path = isinstance(word, Path) and str(word).startswith(("-", "~"))
        arguments.append(f".{os.sep}{word}" if looks_like_no_path else str(word))
    return for_windows(program, arguments) if sys.platform == "win32" else for_sh(program, arguments)


def for_sh(program: str, arguments: list[str]) -> str:
    """Characters that cannot be shown are spelled in bytes, as bash and zsh read them."""

    def quoted(word: str) -> str:
        if printable(word) == word:
            return shlex.quote(word)
        spelled = [chr(byte) if chr(byte) in _PLAIN else f"\\{byte:03o}" for byte in os.fsencode(word)]
        return f"$'{''.join(spelled)}'"

    return " ".join(quoted(word) for word in [program, *arguments])


def for_windows(program: str, arguments: list[str]) -> str:
    """Double quotes mean the same to cmd, PowerShell and Git Bash."""

    def quoted(word: str) -> str:
        if re.fullmatch(r"--[a-z-]+|[0-9]+|[A-Za-z][\w.:-]*", word, re.ASCII):
            return word
        if re.search('[$`"\u201c-\u201e]', word):  # no quotes keep these in every shell, so PowerShell's are used
            return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
        return f'"{word}"'

    # PowerShell takes a line that begins with a quote for a text. So only the folders that need quotes get them.
    path = PureWindowsPath(program)
    parts = path.parts[1:] if path.anchor else path.parts
    names = [part if set(part) <= _PLAIN else quoted(part) for part in parts]
    return " ".join([path.anchor + "\\".join(names), *map(quoted, arguments)])
