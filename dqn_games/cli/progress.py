"""Training progress on stderr: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from collections import deque
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.text import Text

from dqn_games.errors import notice
from dqn_games.learners.self_play import SelfPlay
from dqn_games.training.observers import Logger
from dqn_games.training.run import Run


class ProgressReport:
    def __init__(self, run: Run, logger: Logger) -> None:
        self._total, self._logger = run.config.steps, logger
        self._live = Live(console=Console(stderr=True), auto_refresh=False) if sys.stderr.isatty() else None
        self._period = 0.25 if self._live else 10.0
        # Rates are taken over the last ten seconds, since warm-up is far quicker than learning.
        first = (time.monotonic(), run.play.step, run.play.updates)
        self._samples = deque([first], maxlen=1 + int(10 / self._period))

    def after_round(self, play: SelfPlay, last: bool) -> None:
        if not last and time.monotonic() - self._samples[-1][0] < self._period:
            return
        self._samples.append((time.monotonic(), play.step, play.updates))
        lines = self._lines(play)
        if self._live is None:
            notice(" | ".join(lines))
            return
        self._live.start()
        bar = Padding(ProgressBar(self._total, play.step, width=72), 0)  # a bare bar does not end its line
        self._live.update(Group(Text(lines[0]), bar, *map(Text, lines[1:])), refresh=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def _lines(self, play: SelfPlay) -> list[str]:
        seconds, steps, updates = (b - a for a, b in zip(self._samples[0], self._samples[-1], strict=True))
        seconds, row = max(seconds, 1e-9), self._logger.latest
        left = timedelta(seconds=round(min(1e9, max(0, self._total - play.step) * seconds / steps)))
        phase = "learning" if play.updates else "warm-up"
        figures = ["ε " + "/".join(f"{learner.epsilon:.2f}" for learner in play.learners)]
        if losses := [f"{row[key]:.3g}" for key in ("loss_0", "loss_1") if key in row]:
            figures.append("loss " + "/".join(losses))
        if "wins_0" in row:
            figures.append(f"wins: first {row['wins_0']:.0%}, second {row['wins_1']:.0%}")
        elif "score" in row:
            figures.append(f"score {row['score']:,.0f}")
        if "eval_score" in row:
            figures.append(f"eval {row['eval_score']:,.{2 if play.game.players == 2 else 0}f}")
        return [
            f"{phase}  step {play.step:,} of {self._total:,}  {left} left",
            f"{steps / seconds:,.0f} moves/s  {updates / seconds:,.0f} updates/s",
            "  ".join(figures),
        ]
