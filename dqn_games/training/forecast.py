"""Notices about a run whose length does not suit its warm-up or its learning-rate schedule."""

from collections.abc import Iterator

from dqn_games.errors import InputError
from dqn_games.games.contract import Game
from dqn_games.runs.config import Config, for_game


def forecast(config: Config, game: Game, time_limited: bool) -> Iterator[str]:
    learner, steps = config.learner, config.steps
    if steps <= (warm_up := learner.warm_up):
        yield (
            f"This run ends at step {steps:,}, before learning starts (learner.learning_starts is {warm_up:,}), "
            "so its agent will be untrained."
        )
    if not (end := learner.schedule_steps):
        return
    fix = f"--set learner.schedule_steps={steps} on a new run scales the schedule to fit."
    if steps < end:
        yield f"This run stops at step {steps:,}, before its learning rate has fallen to zero at {end:,}. {fix}"
    elif steps > end:
        yield f"The learning rate is zero from step {end:,}, so the steps after that teach nothing. {fix}"
    elif time_limited and _has_the_presets_schedule(config, game):
        yield (
            f"--max-time may stop this run before its learning rate has fallen, at step {end:,}, and much of the "
            "gain comes during that fall. For a short run, start a new one with --steps N "
            "--set learner.schedule_steps=N."
        )


def _has_the_presets_schedule(config: Config, game: Game) -> bool:
    """Whoever chose another has followed the advice already."""
    try:
        return config.learner.schedule_steps == for_game(game, None, {"preset": config.preset}).learner.schedule_steps
    except InputError:  # a stored run's preset may be gone
        return False
