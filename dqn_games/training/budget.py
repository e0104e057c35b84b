"""`--budget` sizes a new run to a length of time, from a short timed trial.

This is the only place where the clock decides a setting. The run stores the result, so it still resumes exactly.
"""

import time
from collections.abc import Callable, Collection
from datetime import timedelta

from dqn_games.games.game import Game
from dqn_games.learners.self_play import SelfPlay
from dqn_games.runs import build
from dqn_games.runs.config import resized
from dqn_games.runs.own_code import OwnCode
from dqn_games.runs.settings import Config
from dqn_games.runs.sizing import rounded
from dqn_games.support.errors import InputError, flag, notice
from dqn_games.training.loop import train

_TRIAL_SHARE = 0.03  # of the budget...
_TRIAL_SECONDS = (1.0, 15.0)  # ...but within these
_LEARNING_SHARE = 0.88  # of the time; the rest is for evaluating and saving
_TRIAL_HORIZON = 2  # moves; a longer one costs the same for each step, but puts off the first update
_TOO_SHORT = "was over before the first update; give it more time"


def within_budget(config: Config, game: Game, own: OwnCode, seconds: float, typed: Collection[str]) -> Config:
    """Return the config for a run of about `seconds`, the trial included. Keys that the user `typed` stay."""
    started = time.monotonic()
    notice("Timing a short trial, to choose the run's length...")
    trial_seconds = min(max(_TRIAL_SHARE * seconds, _TRIAL_SECONDS[0]), _TRIAL_SECONDS[1])
    playing, learning = _seconds_per_step(config, game, own, trial_seconds, started + seconds)
    # However slow the start was, half of the budget is left for the run.
    left = _LEARNING_SHARE * max(seconds - (time.monotonic() - started), seconds / 2)

    warm_up = config.learner.learning_starts
    steps = (left + warm_up * (learning - playing)) / learning
    if steps < config.steps and "learner.learning_starts" not in typed:  # the warm-up will keep its share of the run
        share = min(1.0, warm_up / config.steps)
        steps = left / (share * playing + (1 - share) * learning)
    waiting = _horizon(config) * config.parallel_games  # the steps before any move enters the replay
    if waiting * playing > seconds:
        raise InputError(f"{flag('budget')} {_TOO_SHORT}")
    kept = {*typed, "parallel_games"}  # the trial has timed so many games
    sized = resized(config, max(1, waiting, rounded(min(steps, 1e12))), kept)
    length = timedelta(seconds=round(seconds))
    notice(f"About {sized.steps:,} steps fit in {length} on this machine. A run with no budget has {config.steps:,}.")
    return sized


def _horizon(config: Config) -> int:
    """Return how many moves of each game are played before they enter the replay together, or 0 if none wait so."""
    return int(config.flat()["learner.horizon"]) if config.learner.kind == "returns" else 0


def _seconds_per_step(config: Config, game: Game, own: OwnCode, seconds: float, deadline: float) -> tuple[float, float]:
    """Time a run that is then thrown away. Return the seconds for a step of the warm-up, and for one after it."""
    changes = {"learning_starts": 0} if config.learner.learning_starts else {}
    if _horizon(config) > _TRIAL_HORIZON:
        changes["horizon"] = _TRIAL_HORIZON
    learner = config.learner.model_copy(update=changes)
    play = build.make_self_play(config.model_copy(update={"learner": learner}), game, own.for_a_trial())

    def run_until(stop: Callable[[], bool]) -> None:
        train(play, 10**13, config.threads, [], stop, config.learner.overlap)

    # The first rounds are not timed, since they compile code and fill the replay.
    run_until(lambda: play.updates > 0 or time.monotonic() > deadline)
    if not play.updates:
        raise InputError(f"{flag('budget')} {_TOO_SHORT}")
    run_until(lambda: True)

    learning = _timed(play, seconds, run_until)
    if not config.learner.learning_starts:
        return learning, learning

    def play_until(stop: Callable[[], bool]) -> None:
        play.round()
        while not stop():
            play.round()

    return min(learning, _timed(play, seconds / 5, play_until)), learning


def _timed(play: SelfPlay, seconds: float, run_until: Callable[[Callable[[], bool]], None]) -> float:
    started, step = time.perf_counter(), play.step
    run_until(lambda: time.perf_counter() > started + seconds)
    return (time.perf_counter() - started) / (play.step - step)
