"""These watch a run between its rounds: one logs its metrics, one shows its progress, and one times its rules."""

import math
import time
from collections import deque
from datetime import timedelta
from typing import NamedTuple

from dqn_games.games.board import grid_of
from dqn_games.games.plain.game import PlainGame
from dqn_games.learners.self_play import SelfPlay
from dqn_games.runs.metrics import MetricsFile, Row
from dqn_games.support.errors import SideJob, notice
from dqn_games.support.progress import open_meter
from dqn_games.support.quantities import score_text
from dqn_games.training.evaluations import measured_columns
from dqn_games.training.run import Run

_SECONDS_FOR_RATES = 10  # rates are taken over the last few seconds, since warm-up is far quicker than learning
_SECONDS_TO_TIME_RULES = 10


class Logger:
    """Writes a row of the means since the row before. `latest` holds the newest value of every column."""

    def __init__(self, run: Run) -> None:
        from dqn_games.runs.events import EventsFile

        self._run = run
        self._per_game = [name for name in run.play.tally.totals if name != "games"]
        columns = ["step", "updates", "seconds", "steps_per_second", "learning_rate"]
        for seat in range(len(run.play.learners)):
            columns += [f"loss_{seat}", f"epsilon_{seat}", f"q_{seat}"]
        columns += ["games", *self._per_game, *measured_columns(run)]
        self._metrics = MetricsFile(run.folder.path, columns, run.play.step)
        self.rows = self._metrics.rows
        self._events = EventsFile(run.folder.path, run.play.step, self.rows)
        self._writing_events = SideJob("Writing TensorBoard's file")

        self.latest: Row = {name: value for row in self.rows for name, value in row.items()}
        # An evaluation comes after its checkpoint, whose clock is therefore behind that step's row.
        run.seconds = max(run.seconds, self.latest.get("seconds", 0))
        self._before = self._totals()

    def log(self, measured: Row) -> Row:
        """Write this step's row, with the figures of any evaluation or check-up, and return it."""
        play, now = self._run.play, self._totals()
        since = {name: now[name] - self._before[name] for name in now}
        self._before = now
        row = {
            "step": now["step"],
            "seconds": now["seconds"],
            "games": now["games"],
            "updates": play.updates,
            "steps_per_second": since["step"] / max(since["seconds"], 1e-9),
            "learning_rate": self._run.config.learner.rate_at(play.step),
        }
        if since["games"]:
            row |= {name: since[name] / since["games"] for name in self._per_game}
        row |= measured
        for seat, learner in enumerate(play.learners):
            row[f"epsilon_{seat}"] = learner.epsilon
            if updates := since[f"updates_{seat}"]:
                row[f"loss_{seat}"] = since[f"loss_{seat}"] / updates
                row[f"q_{seat}"] = since[f"q_{seat}"] / updates

        self.latest |= row
        self._metrics.append(row)
        with self._writing_events:
            self._events.append(row)
        return row

    def _totals(self) -> Row:
        play = self._run.play
        totals = {"step": play.step, "seconds": self._run.seconds, **play.tally.totals}
        for seat, learner in enumerate(play.learners):
            totals |= {f"{name}_{seat}": total for name, total in vars(learner.progress).items()}
        return totals


class _Reading(NamedTuple):
    time: float
    step: int
    updates: int


class ProgressReport:
    """Shows on the meter how far the run has come, how fast it goes, and its newest figures."""

    def __init__(self, run: Run, logger: Logger, deadline: float = math.inf) -> None:
        """`deadline` is the reading of `time.monotonic` at which `--max-time` stops the run."""
        self._play, self._total = run.play, run.config.steps
        self._logger, self._deadline = logger, deadline
        self._meter = open_meter()
        self._shown_at = time.monotonic()
        self._share_evaluated = 0.0
        first = _Reading(self._shown_at, run.play.step, run.play.updates)
        self._readings = deque([first], maxlen=1 + int(_SECONDS_FOR_RATES / self._meter.period))

    def after_round(self, play: SelfPlay, last: bool) -> None:
        self._share_evaluated = 0.0
        if self._is_due() or last:
            self._show("learning" if play.updates else "warm-up")

    def evaluating(self, share: float | None) -> None:
        self._share_evaluated = share or self._share_evaluated
        if self._is_due():
            self._show(f"evaluating {self._share_evaluated:.0%}")

    def close(self) -> None:
        self._meter.close()

    def _is_due(self) -> bool:
        return time.monotonic() - self._shown_at >= self._meter.period

    def _show(self, phase: str) -> None:
        play = self._play
        self._shown_at = time.monotonic()
        if play.step > self._readings[-1].step:
            self._readings.append(_Reading(self._shown_at, play.step, play.updates))
        oldest, newest = self._readings[0], self._readings[-1]
        seconds = max(newest.time - oldest.time, 1e-9)
        steps, updates = newest.step - oldest.step, newest.updates - oldest.updates

        until_last_step = (self._total - play.step) * seconds / max(steps, 1)
        until_deadline = self._deadline - self._shown_at
        left = timedelta(seconds=round(max(0, min(until_last_step, until_deadline, 1e9))))
        lines = [
            f"{phase}  step {play.step:,} of {self._total:,}  {left} left",
            f"{steps / seconds:,.0f} moves/s  {updates / seconds:,.0f} updates/s",
            "  ".join(self._figures()),
        ]
        self._meter.show(min(1, play.step / self._total), lines)

    def _figures(self) -> list[str]:
        row = self._logger.latest
        figures = ["ε " + "/".join(f"{learner.epsilon:.3f}" for learner in self._play.learners)]
        if losses := [f"{row[name]:.3g}" for name in sorted(row) if name.startswith("loss_")]:
            figures.append("loss " + "/".join(losses))
        if "wins_0" in row and "wins_1" in row:
            figures.append(f"wins: first {row['wins_0']:.0%}, second {row['wins_1']:.0%}")
        elif "score" in row:
            figures.append(f"score {score_text(row['score'])}")
        if "elo" in row:
            figures.append(f"Elo {row['elo']:,.0f}")
        elif "eval_score" in row:
            figures.append(f"eval {score_text(row['eval_score'])}")
        return figures


class SlowRulesNotice:
    """Tells the user, once, when a plain class's rules take most of the training time."""

    def __init__(self, game: PlainGame) -> None:
        self._game, self._said = game, False
        self._started, self._seconds_before = time.perf_counter(), game.seconds_in_rules

    def after_round(self, play: SelfPlay, last: bool) -> None:
        seconds = time.perf_counter() - self._started
        if self._said or (seconds < _SECONDS_TO_TIME_RULES and not last):
            return
        share = (self._game.seconds_in_rules - self._seconds_before) / seconds
        if share > 0.5:
            self._said = True
            notice(
                f"The rules of {self._game.name} take {share:.0%} of the training time. For more speed, let winner() "
                "look only around the last move, and keep constant tables outside the object, since the object is "
                "copied for each move. The fastest way is a batched Game: see docs/own-game.md."
            )
            if _lists_every_pair(self._game):
                notice(
                    "`moves` holds every pair of cells. List only the moves that a piece can make, so that a new run "
                    "may use a method that calls the rules far less often."
                )


def _lists_every_pair(game: PlainGame) -> bool:
    """Say whether `moves` leads from every cell to every other, which is the easiest list to write."""
    grid = grid_of(game)
    if grid is None:
        return False
    pairs = {spot.cells for spot in grid.spots if len(set(spot.cells)) == 2}
    return len(pairs) >= grid.area * (grid.area - 1)
