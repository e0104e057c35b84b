"""One invocation of training, as the user meets it: notices, signals, progress and the summary."""

import contextlib
import signal
import time
from collections.abc import Iterator
from datetime import timedelta

from dqn_games.cli.common import command_line, say
from dqn_games.cli.progress import ProgressReport
from dqn_games.errors import RunError, notice
from dqn_games.training.forecast import forecast
from dqn_games.training.loop import Observer
from dqn_games.training.observers import Logger, train_run
from dqn_games.training.run import Run


def supervise(
    opened: contextlib.AbstractContextManager[Run],
    max_time: float | None,
    render: bool,
    game_flag: str | None,
) -> int:
    """Train, and return the exit code."""
    with _caught_signals() as signals, contextlib.ExitStack() as held, contextlib.ExitStack() as closing:
        if render:
            from dqn_games.display.screen import require_display

            require_display("--render")
        run = held.enter_context(opened)
        deadline = time.monotonic() + (max_time or float("inf"))
        _announce(run, max_time is not None)

        def watchers(logger: Logger) -> list[Observer]:
            report = closing.enter_context(contextlib.closing(ProgressReport(run, logger)))
            if not render:
                return [report]
            from dqn_games.display.live import LiveView

            return [report, closing.enter_context(contextlib.closing(LiveView(run, logger)))]

        try:
            train_run(run, watchers, lambda: bool(signals) or time.monotonic() >= deadline)
        except OSError as error:
            raise RunError(
                f"cannot write to {run.folder.path}: {error.strerror}. Its earlier checkpoints are whole, "
                "and --resume continues from the last"
            ) from None
        closing.close()
        if run.game.players == 1:
            from dqn_games.display.plots import plot_reward

            plot_reward(run.folder.path, run.folder.path / "reward.png")
        _summarize(run, ["--game", game_flag] if run.config.game.name == "custom" else [])
    return 128 + signals[0] if signals else 0


@contextlib.contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Ctrl-C, SIGTERM and a closed terminal only leave a mark, which the loop reads between rounds."""
    caught: list[int] = []
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # under nohup
        numbers.remove(signal.SIGHUP)
    previous = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _announce(run: Run, time_limited: bool) -> None:
    from dqn_games.networks.tensorflow import device

    config, step = run.config, run.play.step
    where = "CPU" if config.network.kind == "table" else device()
    notice(
        f"{f'Resuming from step {step:,}:' if step else 'Training'} {run.game.name}, preset {config.preset}, "
        f"seed {config.seed}, in {run.folder.path}. Device: {where}; threads: {config.threads}."
    )
    if step >= config.steps:
        notice(f"This run has already reached its {config.steps:,} steps; a larger --steps continues it.")
    else:
        for text in forecast(config, time_limited):
            notice(text)


def _summarize(run: Run, game_flags: list[str | None]) -> None:
    play, path = run.play, run.folder.path
    finished = play.step >= run.config.steps
    say(
        f"{'Finished' if finished else 'Stopped'} at step {play.step:,} after {timedelta(seconds=round(run.seconds))}: "
        f"{play.tally.totals['games']:,.0f} games, {play.updates:,} updates. Saved in {path}."
    )
    trained = play.updates + run.inherited_updates > 0
    if not trained:
        say("The agent is untrained: learning has not started.")
    if not finished or not trained:
        more = ["--steps", 2 * max(play.step, getattr(run.config.learner, "learning_starts", 0))] if finished else []
        say(f"Resume:   {command_line('dqn-train', '--resume', path, *game_flags, *more)}")
    if trained:
        say(f"Measure:  {command_line('dqn-eval', path, *game_flags)}")
        say(f"Plot:     {command_line('dqn-plot', path)}")
        say(f"Play:     {command_line('dqn-play', '--mode', 'use', '--agent', path, *game_flags)}")
