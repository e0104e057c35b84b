"""The trainer carries out one request to start or resume a run, by `dqn-train`, `dqn_games.train` or a sweep.

Between the rounds it evaluates, logs, saves and shows the run. None of that changes what is learned, and only a
failure to save ends the training.
"""

import contextlib
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from dqn_games.evaluation.symptoms import alike_frames_notice
from dqn_games.games.game import Game
from dqn_games.games.plain.game import PlainGame
from dqn_games.games.symmetries import suggested_symmetries
from dqn_games.learners.self_play import SelfPlay
from dqn_games.networks.contract import NotFiniteError
from dqn_games.networks.settings import NeuralSettings
from dqn_games.players.names import AgentLike, read_weights
from dqn_games.runs import build, checkpoint
from dqn_games.runs import config as configs
from dqn_games.runs.folder import RunFolder
from dqn_games.runs.games import let_go
from dqn_games.runs.metrics import Row
from dqn_games.runs.own_code import LearnerLike, NetworkLike, OwnCode, load_own_code, with_own_code
from dqn_games.runs.settings import Config
from dqn_games.support import progress
from dqn_games.support.errors import InputError, RunError, SideJob, flag, notice
from dqn_games.support.process import held_signals, inexact_notice
from dqn_games.training import loop
from dqn_games.training.budget import within_budget
from dqn_games.training.evaluations import Checkups, Evaluator
from dqn_games.training.loop import Every, Observer
from dqn_games.training.observers import Logger, ProgressReport, SlowRulesNotice
from dqn_games.training.run import Run, checked_game, new_run, opponent_of, resumed_config, resumed_run

OpenWindow = Callable[[Run, Logger], contextlib.AbstractContextManager[Observer]]
"""The caller gives such a function to show the run in a window."""

_SECONDS_FOR_A_CHECKUP = 2  # once the run has been told to stop


@dataclass(frozen=True)
class Request:
    """This is what the user asked to train. `changes` holds settings by dotted key."""

    game: Game | None
    changes: Mapping[str, Any]
    config_file: Path | None = None
    run: Path | None = None
    init: AgentLike | None = None
    resume: Path | None = None
    network: NetworkLike | None = None
    learner: LearnerLike | None = None
    budget: float | None = None  # seconds
    max_time: float | None = None  # seconds

    def __post_init__(self) -> None:
        for_new_runs = {"config": self.config_file, "run": self.run, "init": self.init, "budget": self.budget}
        for name, value in for_new_runs.items():
            if value and self.resume:
                raise InputError(f"{flag(name)} is for a new run, and cannot go with {flag('resume')}")
        if self.budget and "steps" in self.changes:
            raise InputError(f"{flag('budget')} chooses the number of steps, so give either that or {flag('steps')}")

    @cached_property
    def own(self) -> OwnCode:
        """A file is run only once, so that the code which trains is the code that the run keeps checksums of."""
        return load_own_code(self.network, self.learner)

    def config(self) -> Config:
        """Return the complete settings, checked. Nothing is written."""
        if self.resume:
            config = resumed_config(RunFolder(self.resume), self.changes, self.own)
        else:
            config = self._within_budget(self._new_config())
        resumed = self.resume is not None
        game = checked_game(config, self.game, self.own, resumed)
        opponent_of(config, game, self.changes, resumed)
        return config

    def opened(self) -> contextlib.AbstractContextManager[Run]:
        """Open the run, whose folder stays locked inside the block."""
        if self.resume:
            return resumed_run(self.resume, self.game, self.changes, self.own)
        unsized = self._new_config()
        config = self._within_budget(unsized)
        origin: dict[str, Any] = {"max_time": self.max_time} if self.max_time else {}
        if self.budget:
            before = {key: value for key, value in unsized.flat().items() if key in configs.SIZED_KEYS}
            origin["budget"] = {"seconds": self.budget, "settings": before}
        return new_run(config, self.game, self.run, self.init, self.own, self.changes, origin)

    def _new_config(self) -> Config:
        config = self._config_with(self.changes)
        if config.game.name != "gym":
            return config
        environment: Any = build.make_game(config, self.game)
        games = environment.games_at_once
        if games == config.parallel_games:
            return config
        how_many = "one game at a time" if games == 1 else f"{games} games at a time, each in a process of its own"
        notice(f"{environment.name} plays {how_many}, since {environment.why_few_games}.")
        return self._config_with({**self.changes, "parallel_games": games})

    def _config_with(self, changes: Mapping[str, Any]) -> Config:
        has_network = self.network is not None
        config = configs.for_game(self.game, self.config_file, changes, has_network)
        if self.init is not None:  # the agent's own settings can decide which network the preset takes
            _, weights = read_weights(self.init, build.make_game(config, self.game))
            config = configs.for_game(self.game, self.config_file, changes, has_network, checkpoint.config_of(weights))
        return with_own_code(config, self.own)

    def _within_budget(self, config: Config) -> Config:
        if self.budget is None:
            return config
        game = checked_game(config, self.game, self.own)
        typed = configs.given_keys(self.game, self.config_file, self.changes)
        return within_budget(config, game, self.own, self.budget, typed)


def train(
    request: Request,
    wants_more: Callable[[Row], bool] = lambda row: True,
    open_window: OpenWindow | None = None,
) -> tuple[Run, int | None]:
    """Train and save. Return the run, and the signal that stopped it, if one did."""
    opened: list[Run] = []  # the run, once it is open

    def is_not_saving() -> bool:
        return not any(run.saving for run in opened)

    with (
        held_signals(may_force=is_not_saving) as signals,
        request.opened() as run,
        contextlib.ExitStack() as at_the_end,
    ):
        opened.append(run)
        at_the_end.callback(let_go, run.game)
        deadline = time.monotonic() + (request.max_time or math.inf)
        _announce(run)
        train_run(run, lambda: bool(signals), deadline, wants_more, open_window)
        if run.game.players == 1:
            with SideJob("Drawing reward.png", "the run is saved"):
                from dqn_games.evaluation.plots import plot_reward

                plot_reward(run.folder.path, run.folder.path / "reward.png")
    return run, signals[0] if signals else None


def train_run(
    run: Run,
    is_interrupted: Callable[[], bool] = lambda: False,
    deadline: float = math.inf,
    wants_more: Callable[[Row], bool] = lambda row: True,
    open_window: OpenWindow | None = None,
) -> None:
    """Train until `run.until`, an interrupt or the `deadline`, or until `wants_more` says no to a row of metrics."""
    if run.play.step >= run.until:
        if run.finished:
            Logger(run)  # this brings metrics.csv up to date, if it was locked last time
        return
    if isinstance(run.config.network, NeuralSettings) and (text := inexact_notice()):
        notice(text)

    def should_stop() -> bool:
        return is_interrupted() or time.monotonic() >= deadline

    with contextlib.ExitStack() as opened:
        logger = Logger(run)
        report = opened.enter_context(contextlib.closing(ProgressReport(run, logger, deadline)))
        keeper = Keeper(run, logger, report, should_stop, wants_more)
        if isinstance(run.game, PlainGame):
            keeper.show_to(SlowRulesNotice(run.game))
        if open_window:
            with SideJob("Opening the window"):
                keeper.show_to(opened.enter_context(open_window(run, logger)))
        _loop_and_keep(run, keeper)


def _loop_and_keep(run: Run, keeper: "Keeper") -> None:
    """Run the loop. If it fails, keep whatever is sound."""
    try:
        loop.train(run.play, run.until, run.config.threads, [keeper], keeper.should_stop, run.config.learner.overlap)
    except _StopError:
        pass
    except NotFiniteError:
        raise RunError(
            f"the loss stopped being finite at step {run.play.step:,}, most likely because learner.learning_rate "
            f"({run.config.learner.learning_rate:g}) is too high. The earlier checkpoints in {run.folder.path} are kept"
        ) from None
    except BaseException:
        # A user's game or callback has failed, say. After a failed update or save, there is nothing sound to keep.
        if run.play.whole and not run.saving:
            with SideJob("Saving what was learned", "the earlier checkpoints are not damaged"):
                run.save()
                notice(f"What was learned up to step {run.play.step:,} is saved in {run.folder.path}.")
        raise


class _StopError(BaseException):
    """This is not an Exception, so that no handler in a player or a game takes it for a failure."""


class Keeper:
    """This is the loop's one observer. It does the jobs between rounds in the order that risks least."""

    def __init__(
        self,
        run: Run,
        logger: Logger,
        report: ProgressReport,
        should_stop: Callable[[], bool],
        wants_more: Callable[[Row], bool],
    ) -> None:
        self._run, self._logger, self._report = run, logger, report
        self.should_stop, self._wants_more = should_stop, wants_more
        self._evaluator = Evaluator(run)
        self._checkups = Checkups(run, logger.latest)
        self._saves = Every(run.config.save.every, run.play.step)
        self._logs = Every(run.config.log.every, run.play.step)
        self._reporting = SideJob("Showing the run")
        self._viewers: list[tuple[Observer, SideJob]] = [(report, self._reporting)]

    def show_to(self, viewer: Observer) -> None:
        """Let `viewer` look at the run after each round, until it fails."""
        self._viewers.append((viewer, SideJob("Showing the run")))

    def after_round(self, play: SelfPlay, last: bool) -> None:
        self._checkups.after_round()

        evaluation: Row = {}
        is_evaluated = self._evaluator.is_due()
        if is_evaluated:
            self._run.save()
            evaluation = self._evaluate()
            last = last or self.should_stop()

        checkup: Row | None = None
        if self._logs.due(play.step) or is_evaluated or last:
            if self._checkups.is_due(last):
                checkup = self._check_up(last)
            row = self._logger.log({**evaluation, **self._checkups.rewards, **(checkup or {})})
            if not self._wants_more(row):
                last = True

        if self._saves.due(play.step) or last:
            self._run.save()
        for viewer, job in self._viewers:
            if not job.failed:
                with job:
                    viewer.after_round(play, last)
        if checkup is not None:
            self._checkups.report(self._logger.rows, last)
        if last:
            raise _StopError

    def _evaluate(self) -> Row:
        def show_or_stop(share: float | None) -> None:
            if self.should_stop():
                raise _StopError
            with self._reporting:
                self._report.evaluating(share)

        try:
            with progress.listening(show_or_stop):
                return self._evaluator.evaluate()
        except _StopError:
            notice(f"The evaluation at step {self._run.play.step:,} was cut short.")
            return {}

    def _check_up(self, last: bool) -> Row | None:
        """Return None if the run has been told to stop, and the check-up takes too long for that."""
        if last:
            self._run.save()
        patience = time.monotonic() + _SECONDS_FOR_A_CHECKUP

        def stop_if_asked(share: float | None) -> None:
            if self.should_stop() and time.monotonic() > patience:
                raise _StopError

        try:
            with progress.listening(stop_if_asked):
                return self._checkups.measure()
        except _StopError:
            return None


def summary(run: Run) -> str:
    """Return the line that ends the training."""
    play = run.play
    ending = "Finished" if run.finished else "Stopped"
    took = timedelta(seconds=round(run.seconds))
    done = f"{play.tally.totals['games']:,.0f} games, {play.updates:,} updates"
    warning = " Something is wrong: see the diagnosis above." if run.diagnosis else ""
    return f"{ending} at step {play.step:,} after {took}: {done}. Saved in {run.folder.path}.{warning}"


def _announce(run: Run) -> None:
    """Say what is about to be trained, and what the user may want to change first."""
    config, step = run.config, run.play.step
    doing = f"Resuming from step {step:,}:" if step else "Training"
    notice(
        f"{doing} {run.game.name}, preset {config.preset}, seed {config.seed}, in {run.folder.path}. "
        f"Device: {build.device(config)}; threads: {config.threads}."
    )
    if run.finished:
        notice(f"This run has already reached its {config.steps:,} steps; --steps above {step:,} continues it.")
        return
    if step >= run.until:
        notice(f"This run is already past step {run.until:,}, so it is left as it is, to end at {config.steps:,}.")
        return
    if config.steps <= config.learner.learning_starts:
        notice(
            f"This run ends at step {config.steps:,}, before learning starts (learner.learning_starts is "
            f"{config.learner.learning_starts:,}), so its agent will be untrained."
        )
    if step == 0 and config.flat().get("learner.values") == "cells" and (names := suggested_symmetries(run.game)):
        is_openspiel = config.game.name == "openspiel"
        line = f"--set game.symmetries={','.join(names)}" if is_openspiel else f"the line `symmetries = {names}`"
        notice(
            "Random games go the same way on a turned board. If every rule does too, also the rare ones, "
            f"a new run learns faster with {line}."
        )
    if step == 0 and (warning := alike_frames_notice(config, run.game)):
        notice(warning)
