"""What happens between rounds: saving, evaluating, logging and diagnosing.

None of it changes what is learned, and only a failure to save ends the training.
"""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from dqn_games.evaluation.rollout import default_opening, play_games
from dqn_games.evaluation.symptoms import predicted_and_earned
from dqn_games.learners.self_play import SelfPlay
from dqn_games.networks.contract import NotFiniteError
from dqn_games.networks.neural import NeuralKind
from dqn_games.own.calls import cause_of
from dqn_games.runs import parts, stored
from dqn_games.runs.metrics import MetricsFile, Row
from dqn_games.support import progress
from dqn_games.support.errors import InputError, RunError, SideJob, notice
from dqn_games.support.process import inexact_notice
from dqn_games.training import checkups
from dqn_games.training.elo import EloLadder
from dqn_games.training.loop import Every, Observer, train
from dqn_games.training.run import Run

_GAMES_FOR_Q = 32
_SECONDS_BEFORE_STOPPING = 2
_LONGEST_EVALUATION = 3600  # seconds; a clock that is further ahead was garbled by a spreadsheet


class _StopError(BaseException):
    """Not an Exception, so that no handler in a player or a game takes it for a failure."""


@runtime_checkable
class _ShowsEvaluations(Protocol):
    def evaluating(self, share: float | None) -> None: ...


class Evaluator:
    """Plays the same openings each time, from its own random stream, and keeps the best weights."""

    def __init__(self, run: Run) -> None:
        self._run, self._every = run, Every(run.config.eval.every, run.play.step)
        self._keeping = SideJob("Keeping the best weights")
        self._ladder = EloLadder(run) if _has_elo(run) else None
        # The Elo curve starts early: until the first usual evaluation, they come four times as often.
        self._early = Every(run.config.eval.every // 4 if self._ladder else 0, run.play.step)
        self._best = -math.inf
        with contextlib.suppress(InputError, OSError):
            self._best = run.folder.read(lambda _, manifest: _merit(manifest), "best")

    def due(self) -> bool:
        run = self._run
        due = self._every.due(run.play.step) or (run.config.eval.every > 0 and run.finished)
        due |= self._early.due(run.play.step) and run.play.step < run.config.eval.every
        return due and run.play.updates > 0 and (run.game.players == 1 or run.opponent is not None)

    def evaluate(self) -> Row:
        """What it adds to this step's row, which is nothing if it fails or is cut short."""
        run = self._run
        try:
            figures = self._measure()
        except _StopError:
            notice(f"The evaluation at step {run.play.step:,} was cut short.")
            return {}
        except (Exception, SystemExit) as error:
            cause = cause_of(error)
            notice(f"The evaluation at step {run.play.step:,} failed ({cause}); training goes on.")
            return {}
        if _merit(figures) >= self._best:
            scores: Row = {name: figures[name] for name in ("eval_score", "elo") if name in figures}
            with self._keeping:
                run.folder.save({**stored.weights_only(run.get_state()), **scores}, keep=1, kind="best")
                self._best = _merit(figures)
        return figures

    def _measure(self) -> Row:
        run, game, settings = self._run, self._run.game, self._run.config.eval
        players = [run.agent, run.opponent] if run.opponent is not None else [run.agent]
        rng = parts.stream(run.config, parts.EVALUATION_STREAM)
        results = play_games(game, players, settings.games, rng, default_opening(game))
        predicted, earned = predicted_and_earned(run.agent, min(settings.games, _GAMES_FOR_Q), rng)
        score = float(np.mean(results.points if game.players == 2 else results.scores))
        rating = {"elo": self._ladder.rate(rng)} if self._ladder else {}
        return {"eval_score": score, "q_predicted": predicted, "q_earned": earned, **rating}


def _has_elo(run: Run) -> bool:
    return run.game.players == 2 and run.config.eval.every > 0 and run.config.eval.earlier > 0


def _merit(figures: Row) -> float:
    """What the best weights are chosen by."""
    return float(figures.get("elo", figures["eval_score"]))


class Logger:
    """Writes a row of means since the row before. `latest` holds the newest value of every column."""

    def __init__(self, run: Run) -> None:
        from dqn_games.runs.events import EventsFile

        self._run, step = run, run.play.step
        self._averaged = [name for name in run.play.tally.totals if name != "games"]
        columns = ["step", "updates", "seconds", "steps_per_second", "learning_rate"]
        columns += [f"{name}_{n}" for n in range(len(run.play.learners)) for name in ("loss", "epsilon", "q")]
        columns += ["games", *self._averaged, "eval_score", "q_predicted", "q_earned", *checkups.COLUMNS]
        columns += ["elo"] if _has_elo(run) else []
        self._metrics = MetricsFile(run.folder.path, columns, step)
        self.rows = self._metrics.rows
        self._events = EventsFile(run.folder.path, step, self.rows)
        self._writing_events = SideJob("Writing TensorBoard's file")
        self.latest: Row = {name: value for row in self.rows for name, value in row.items()}
        # An evaluation comes after its checkpoint, whose clock is therefore behind that step's row.
        if 0 < self.latest.get("seconds", 0) - run.seconds < _LONGEST_EVALUATION:
            run.seconds = self.latest["seconds"]
        self._before = self._totals()

    def log(self, evaluation: Row) -> Row:
        play, now = self._run.play, self._totals()
        since = {name: now[name] - self._before[name] for name in now}
        self._before = now
        row = {
            **{name: now[name] for name in ("step", "seconds", "games")},
            "updates": play.updates,
            "steps_per_second": since["step"] / max(since["seconds"], 1e-9),
            "learning_rate": self._run.config.learner.rate_at(play.step),
            **{name: since[name] / since["games"] for name in self._averaged if since["games"]},
            **evaluation,
        }
        for n, learner in enumerate(play.learners):
            row[f"epsilon_{n}"] = learner.epsilon
            if updates := since[f"updates_{n}"]:
                row |= {f"{name}_{n}": since[f"{name}_{n}"] / updates for name in ("loss", "q")}
        self.latest |= row
        self._metrics.append(row)
        with self._writing_events:
            self._events.append(row)
        return row

    def _totals(self) -> Row:
        play = self._run.play
        learned = {f"{k}_{n}": v for n, learner in enumerate(play.learners) for k, v in vars(learner.progress).items()}
        return {"step": play.step, "seconds": self._run.seconds, **play.tally.totals, **learned}


class Keeper:
    """The loop's one observer, which does the jobs between rounds in the order that risks least."""

    def __init__(
        self,
        run: Run,
        watchers: Callable[[Logger], Sequence[Observer]],
        should_stop: Callable[[], bool],
        wants_more: Callable[[Row], bool],
    ) -> None:
        self._run, self._should_stop, self._wants_more = run, should_stop, wants_more
        self._evaluator, self._logger = Evaluator(run), Logger(run)
        self._checkups = checkups.Checkups(run, self._logger.latest)
        self._saves, self._logs = (Every(part.every, run.play.step) for part in (run.config.save, run.config.log))
        self._watchers = [(watcher, SideJob("Showing the run")) for watcher in watchers(self._logger)]
        self._reports = [(watcher, job) for watcher, job in self._watchers if isinstance(watcher, _ShowsEvaluations)]

    def after_round(self, play: SelfPlay, last: bool) -> None:
        self._checkups.after_round()
        evaluation: Row = {}
        if evaluating := self._evaluator.due():
            self._run.save()
            with progress.listening(self._evaluating):
                evaluation = self._evaluator.evaluate()
            last = last or self._should_stop()
        checkup: Row | None = None
        if self._logs.due(play.step) or evaluating or last:
            if self._checkups.is_due(last):
                checkup = self._check_up(last)
            row = self._logger.log({**evaluation, **self._checkups.figures(), **(checkup or {})})
            last = not self._wants_more(row) or last
        if self._saves.due(play.step) or last:
            self._run.save()
        for watcher, job in self._watchers:
            if not job.failed:
                with job:
                    watcher.after_round(play, last)
        if checkup is not None:
            self._checkups.report(self._logger.rows, last)
        if last:
            raise _StopError

    def _check_up(self, last: bool) -> Row | None:
        """Return None if the run has been told to stop, and the check-up takes too long for that."""
        if last:
            self._run.save()
        patience = time.monotonic() + _SECONDS_BEFORE_STOPPING

        def stop_if_asked(share: float | None) -> None:
            if self._should_stop() and time.monotonic() > patience:
                raise _StopError

        try:
            with progress.listening(stop_if_asked):
                return self._checkups.measure()
        except _StopError:
            return None

    def _evaluating(self, share: float | None) -> None:
        if self._should_stop():
            raise _StopError
        for report, job in self._reports:
            with job:
                report.evaluating(share)


def train_run(
    run: Run,
    watchers: Callable[[Logger], Sequence[Observer]] = lambda logger: (),
    should_stop: Callable[[], bool] = lambda: False,
    wants_more: Callable[[Row], bool] = lambda row: True,
) -> None:
    """Train until `run.until`, or until `should_stop()`, or until `wants_more` says no to a row of metrics.

    `watchers` makes further observers, which may read the logger.
    """
    if run.play.step >= run.until:
        if run.finished:
            Logger(run)  # moves over any rows that were left waiting
        return
    if isinstance(run.config.network, NeuralKind) and (text := inexact_notice()):
        notice(text)
    keeper = Keeper(run, watchers, should_stop, wants_more)
    try:
        train(run.play, run.until, run.config.threads, [keeper], should_stop, run.config.learner.overlaps)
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
