"""What the meter shows of a run in training."""

import math
import time
from collections import deque
from datetime import timedelta

from dqn_games.learners.self_play import SelfPlay
from dqn_games.support.progress import open_meter
from dqn_games.support.quantities import score_text
from dqn_games.training.observers import Logger
from dqn_games.training.run import Run


class ProgressReport:
    def __init__(self, run: Run, logger: Logger, deadline: float = math.inf) -> None:
        """`deadline` is the reading of `time.monotonic` at which `--max-time` stops the run."""
        self._deadline = deadline
        self._play, self._total, self._logger, self._meter = run.play, run.config.steps, logger, open_meter()
        self._shown, self._evaluated = time.monotonic(), 0.0
        # Rates are taken over the last ten seconds, since warm-up is far quicker than learning.
        first = (self._shown, run.play.step, run.play.updates)
        self._samples = deque([first], maxlen=1 + int(10 / self._meter.period))

    def after_round(self, play: SelfPlay, last: bool) -> None:
        self._evaluated = 0.0
        if self._due() or last:
            self._show("learning" if play.updates else "warm-up")

    def evaluating(self, share: float | None) -> None:
        self._evaluated = share or self._evaluated
        if self._due():
            self._show(f"evaluating {self._evaluated:.0%}")

    def close(self) -> None:
        self._meter.close()

    def _due(self) -> bool:
        return time.monotonic() - self._shown >= self._meter.period

    def _show(self, phase: str) -> None:
        play, self._shown = self._play, time.monotonic()
        if play.step > self._samples[-1][1]:
            self._samples.append((self._shown, play.step, play.updates))
        self._meter.show(min(1, play.step / self._total), self._lines(play, phase))

    def _lines(self, play: SelfPlay, phase: str) -> list[str]:
        seconds, steps, updates = (b - a for a, b in zip(self._samples[0], self._samples[-1], strict=True))
        seconds, row = max(seconds, 1e-9), self._logger.latest
        until_last_step = (self._total - play.step) * seconds / max(steps, 1)
        until_deadline = self._deadline - time.monotonic()
        left = timedelta(seconds=round(max(0, min(until_last_step, until_deadline, 1e9))))
        figures = ["ε " + "/".join(f"{learner.epsilon:.3f}" for learner in play.learners)]
        if losses := [f"{row[key]:.3g}" for key in ("loss_0", "loss_1") if key in row]:
            figures.append("loss " + "/".join(losses))
        if "wins_0" in row and "wins_1" in row:
            figures.append(f"wins: first {row['wins_0']:.0%}, second {row['wins_1']:.0%}")
        elif "score" in row:
            figures.append(f"score {score_text(row['score'])}")
        if "elo" in row:
            figures.append(f"Elo {row['elo']:,.0f}")
        elif "eval_score" in row:
            figures.append(f"eval {score_text(row['eval_score'])}")
        return [
            f"{phase}  step {play.step:,} of {self._total:,}  {left} left",
            f"{steps / seconds:,.0f} moves/s  {updates / seconds:,.0f} updates/s",
            "  ".join(figures),
        ]
