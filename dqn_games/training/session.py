"""One invocation of training, for `dqn-train` and `dqn_games.train` alike: notices, signals and progress."""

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
from dqn_games.players.names import AgentLike, read_weights
from dqn_games.runs import config as configs
from dqn_games.runs.config import Config
from dqn_games.runs.folder import RunFolder
from dqn_games.runs.metrics import Row
from dqn_games.runs.own_learner import LearnerLike, load_learner, with_learner
from dqn_games.runs.own_network import NetworkLike, with_network
from dqn_games.runs.parts import make_game
from dqn_games.runs.stored import config_of
from dqn_games.support.errors import InputError, SideJob, notice
from dqn_games.support.files import read_toml
from dqn_games.support.process import held_signals
from dqn_games.training.budget import within_budget
from dqn_games.training.loop import Observer
from dqn_games.training.observers import Logger, train_run
from dqn_games.training.progress_report import ProgressReport
from dqn_games.training.run import Run, checked_game, new_run, resumed_config, resumed_run
from dqn_games.training.slow_rules import SlowRulesNotice


@dataclass(frozen=True)
class Request:
    """What the user asked to train. `changes` holds settings by dotted key."""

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
        for flag, value in (
            ("--config", self.config_file),
            ("--run", self.run),
            ("--init", self.init),
            ("--budget", self.budget),
        ):
            if value and self.resume:
                raise InputError(f"{flag} is for a new run, and cannot go with --resume")
        if self.budget and "steps" in self.changes:
            raise InputError("--budget chooses the number of steps, so give either --budget or --steps")

    @cached_property
    def learner_class(self) -> LearnerLike | None:
        """The file is run only once, so that the class which trains is the one that the run keeps checksums of."""
        return None if self.learner is None else load_learner(self.learner)

    def config(self) -> Config:
        """Checked, with nothing written."""
        if self.resume:
            config = resumed_config(RunFolder(self.resume), self.changes, self.network, self.learner_class)
        else:
            config = self._within_budget(self._new())
        checked_game(config, self.game, self.changes, bool(self.resume))
        return config

    def opened(self) -> contextlib.AbstractContextManager[Run]:
        if self.resume:
            return resumed_run(self.resume, self.game, self.changes, self.network, self.learner_class)
        unsized = self._new()
        config = self._within_budget(unsized)
        origin: dict[str, Any] = {"max_time": self.max_time} if self.max_time else {}
        if self.budget:
            before = {key: value for key, value in unsized.flat().items() if key in configs.SIZED_KEYS}
            origin["budget"] = {"seconds": self.budget, "settings": before}
        return new_run(config, self.game, self.run, self.init, self.learner_class, self.changes, origin)

    def _new(self) -> configs.Config:
        config = configs.for_game(self.game, self.config_file, self.changes)
        if self.init is not None and self.config_file is None:
            kept = self._method_of_init(self.init, config)
            config = configs.for_game(self.game, None, {**kept, **self.changes}) if kept else config
        if config.preset == "strong" and config.learner.kind == "cells" and self._needs_lookahead(config):
            config = configs.for_game(self.game, self.config_file, {"learner.kind": "lookahead", **self.changes})
        return with_learner(with_network(config, self.network), self.learner_class)

    def _within_budget(self, config: Config) -> Config:
        if self.budget is None:
            return config
        game = checked_game(config, self.game, self.changes)
        return within_budget(config, game, self.budget, configs.given_keys(self.config_file, self.changes))

    def _method_of_init(self, init: AgentLike, config: Config) -> dict[str, Any]:
        """A preset may have had another network in the release that trained `init`. The new run then keeps that one."""
        _, weights = read_weights(init, make_game(config, self.game))
        theirs, ours = config_of(weights).flat(), config.flat()
        method: tuple[str, ...] = ("network.kind", "network.encoder", "learner.kind")
        if theirs["network.kind"] == "keras":  # --network names it
            method = method[1:]
            theirs = {key: value for key, value in theirs.items() if key not in ("network.kind", "network.function")}
        chosen = any(key in self.changes for key in method)
        if chosen or theirs["preset"] != config.preset or all(theirs.get(key) == ours.get(key) for key in method):
            return {}
        return {key: value for key, value in theirs.items() if key.startswith("network.") or key in method}

    def _needs_lookahead(self, config: configs.Config) -> bool:
        """`strong` keeps its dense method for a network of the user's own, and for weights that it trained."""
        if self.config_file and "kind" in read_toml(self.config_file).get("learner", {}):
            return False
        if self.init is None:
            return self.network is not None
        _, weights = read_weights(self.init, make_game(config, self.game))
        return config_of(weights).learner.kind != "cells"


def train(
    request: Request,
    render: bool = False,
    wants_more: Callable[[Row], bool] = lambda row: True,
) -> tuple[Run, int | None]:
    """Train and save. Returns the run, and the signal that stopped it, if one did."""
    run = None
    with held_signals(lambda: not (run and run.saving)) as signals, contextlib.ExitStack() as stack:
        if render:
            from dqn_games.play.screen import require_display

            require_display("--render")
        run = opened = stack.enter_context(request.opened())
        deadline = time.monotonic() + (request.max_time or math.inf)
        _announce(run)

        def watchers(logger: Logger) -> list[Observer]:
            views: list[Observer] = [stack.enter_context(contextlib.closing(ProgressReport(opened, logger, deadline)))]
            if isinstance(opened.game, PlainGame):
                views.append(SlowRulesNotice(opened.game))
            if render:
                with SideJob("Opening the window"):
                    from dqn_games.play.live import LiveView

                    views.append(stack.enter_context(contextlib.closing(LiveView(opened, logger))))
            return views

        train_run(run, watchers, lambda: bool(signals) or time.monotonic() >= deadline, wants_more)
        if run.game.players == 1:
            with SideJob("Drawing reward.png", "the run is saved"):
                from dqn_games.evaluation.plots import plot_reward

                plot_reward(run.folder.path, run.folder.path / "reward.png")
    return run, signals[0] if signals else None


def summary(run: Run) -> str:
    play = run.play
    return (
        f"{'Finished' if run.finished else 'Stopped'} at step {play.step:,} after "
        f"{timedelta(seconds=round(run.seconds))}: {play.tally.totals['games']:,.0f} games, {play.updates:,} updates. "
        f"Saved in {run.folder.path}.{' Something is wrong: see the diagnosis above.' if run.diagnosis else ''}"
    )


def _announce(run: Run) -> None:
    config, step = run.config, run.play.step
    notice(
        f"{f'Resuming from step {step:,}:' if step else 'Training'} {run.game.name}, preset {config.preset}, "
        f"seed {config.seed}, in {run.folder.path}. Device: {config.network.device()}; threads: {config.threads}."
    )
    if run.finished:
        notice(f"This run has already reached its {config.steps:,} steps; --steps above {step:,} continues it.")
    elif step >= run.until:
        notice(f"This run is already past step {run.until:,}, so it is left as it is, to end at {config.steps:,}.")
    else:
        if config.steps <= config.learner.warm_up:
            notice(
                f"This run ends at step {config.steps:,}, before learning starts (learner.learning_starts is "
                f"{config.learner.warm_up:,}), so its agent will be untrained."
            )
        if not step and config.learner.kind == "cells" and (names := suggested_symmetries(run.game)):
            is_openspiel = config.game.name == "openspiel"
            line = f"--set game.symmetries={','.join(names)}" if is_openspiel else f"the line `symmetries = {names}`"
            notice(
                "Random games go the same way on a turned board. If every rule does too, also the rare ones, "
                f"a new run learns faster with {line}."
            )
        if not step and (warning := alike_frames_notice(config, run.game)):
            notice(warning)
