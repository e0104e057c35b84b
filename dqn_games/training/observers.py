"""What happens between rounds: evaluating, logging and saving. None of it changes what is learned."""

import math
from collections.abc import Callable, Sequence

from dqn_games.errors import InputError, RunError
from dqn_games.evaluation.matches import play_games
from dqn_games.learners.self_play import SelfPlay
from dqn_games.networks.contract import NotFiniteError
from dqn_games.players.baselines import make_baseline
from dqn_games.runs import parts, stored
from dqn_games.runs.metrics import MetricsFile, Row, read_rows
from dqn_games.training.loop import Every, Observer, train
from dqn_games.training.run import Run

_OPENING_MOVES = 2


class Evaluator:
    """Plays the same openings each time, from its own random stream, and keeps the best weights."""

    def __init__(self, run: Run) -> None:
        self._run, self._every = run, Every(run.config.eval.every, run.play.step)
        self.latest: Row = {}
        try:
            self._best = run.folder.read(lambda _, manifest: float(manifest["eval_score"]), "best")
        except InputError:
            self._best = -math.inf

    def after_round(self, play: SelfPlay, last: bool) -> None:
        run, settings = self._run, self._run.config.eval
        finished = settings.every and play.step >= run.config.steps
        if not (self._every.due(play.step) or finished) or not play.updates:
            return
        rng = parts.stream(run.config, parts.EVALUATION_STREAM)
        if run.game.players == 2:
            players = [run.agent, make_baseline(settings.opponent, run.game)]
            score = float(play_games(run.game, players, settings.games, rng, _OPENING_MOVES).points.mean())
        else:
            score = float(play_games(run.game, [run.agent], settings.games, rng).scores.mean())
        self.latest = {"step": play.step, "eval_score": score}
        if score >= self._best:
            self._best = score
            run.folder.save({**stored.weights_only(run.get_state()), "eval_score": score}, keep=1, kind="best")


class Logger:
    """Writes a row of means since the row before. `latest` holds the newest value of every column."""

    def __init__(self, run: Run, evaluator: Evaluator) -> None:
        from dqn_games.runs.events import EventsFile

        self._run, self._evaluator, self._every = run, evaluator, Every(run.config.log.every, run.play.step)
        path = run.folder.metrics_file
        # Rows past the checkpoint were written before a kill, and are about to be played again.
        rows = [row for row in read_rows(path) if row["step"] <= run.play.step] if path.exists() else []
        self._averaged = [name for name in run.play.tally.totals if name != "games"]
        columns = ["step", "updates", "seconds", "steps_per_second", "learning_rate"]
        columns += [f"{name}_{n}" for n in range(len(run.play.learners)) for name in ("loss", "epsilon", "q")]
        columns += ["games", *self._averaged, "eval_score"]
        self._files = MetricsFile(path, columns, rows), EventsFile(run.folder.path, rows)
        self.rows = rows
        self.latest: Row = {name: value for row in rows for name, value in row.items()}
        self._before = self._totals()

    def after_round(self, play: SelfPlay, last: bool) -> None:
        evaluated = self._evaluator.latest.get("step") == play.step
        if not (self._every.due(play.step) or evaluated or last):
            return
        now = self._totals()
        since = {name: now[name] - self._before[name] for name in now}
        self._before = now
        row = {
            **{name: now[name] for name in ("step", "seconds", "games")},
            "updates": play.updates,
            "steps_per_second": since["step"] / max(since["seconds"], 1e-9),
            "learning_rate": self._run.config.learner.rate_at(play.step),
            **{name: since[name] / since["games"] for name in self._averaged if since["games"]},
            **(self._evaluator.latest if evaluated else {}),
        }
        for n, learner in enumerate(play.learners):
            row[f"epsilon_{n}"] = learner.epsilon
            if updates := since[f"updates_{n}"]:
                row |= {f"{name}_{n}": since[f"{name}_{n}"] / updates for name in ("loss", "q")}
        self.latest |= row
        self.rows.append(row)
        for file in self._files:
            file.append(row)

    def _totals(self) -> Row:
        play = self._run.play
        learned = {f"{k}_{n}": v for n, learner in enumerate(play.learners) for k, v in vars(learner.progress).items()}
        return {"step": play.step, "seconds": self._run.seconds, **play.tally.totals, **learned}


class Checkpointer:
    def __init__(self, run: Run) -> None:
        self._run, self._every = run, Every(run.config.save.every, run.play.step)

    def after_round(self, play: SelfPlay, last: bool) -> None:
        if self._every.due(play.step) or last:
            self._run.folder.save(self._run.get_state(), self._run.config.save.keep)


def train_run(
    run: Run,
    watchers: Callable[[Logger], Sequence[Observer]] = lambda logger: (),
    should_stop: Callable[[], bool] = lambda: False,
) -> None:
    """Train to the config's step count. `watchers` makes further observers, which may read the logger."""
    evaluator = Evaluator(run)
    logger = Logger(run, evaluator)
    observers: list[Observer] = [evaluator, logger, Checkpointer(run), *watchers(logger)]
    try:
        train(run.play, run.config.steps, run.config.threads, observers, should_stop)
    except NotFiniteError:
        raise RunError(
            f"the loss stopped being finite at step {run.play.step:,}, most likely because learner.learning_rate "
            f"({run.config.learner.learning_rate:g}) is too high. The earlier checkpoints in {run.folder.path} are kept"
        ) from None
