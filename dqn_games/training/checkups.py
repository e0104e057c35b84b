"""Diagnoses a run while it trains and at its end. It only looks, and a failure here never costs the training."""

from collections.abc import Sequence
from functools import cached_property

from dqn_games.evaluation import diagnosis
from dqn_games.evaluation.diagnosis import Evidence, Rule, compared_trials, diagnose
from dqn_games.evaluation.symptoms import SampleGames, network_signs, random_trial
from dqn_games.games.game import State
from dqn_games.runs.metrics import Row
from dqn_games.support.errors import SideJob, notice
from dqn_games.training.loop import Every
from dqn_games.training.run import Run

COLUMNS = ("reward_lowest", "reward_highest", "random_score", "q_spread", "dead_units")

_FEWEST_UPDATES = 50  # before this, a network is still as it was made
_FEWEST_STEPS = 5000


class Checkups:
    """The network is looked at every few rows. The agent's own games cost more, so they are played only a few times."""

    def __init__(self, run: Run, latest: Row) -> None:
        """`latest` holds the newest value of each column, from before a resume."""
        self._run, self._job = run, SideJob("The diagnosis")
        self._looks = Every(max(5 * run.config.log.every, _FEWEST_STEPS), run.play.step)
        self._rewards: Row = {name: latest[name] for name in ("reward_lowest", "reward_highest") if name in latest}
        self._totals = dict(run.play.tally.totals)
        self._next_trial = max(
            2 * run.play.step, run.config.learner.warm_up + (run.config.eval.every or run.config.steps)
        )
        self._signs: Row = {}
        self._trials: tuple[SampleGames, SampleGames] | None = None  # of random moves and of the agent
        self._suspected: set[str] = set()
        self._told: set[str] = set()

    def after_round(self) -> None:
        """Follow the lowest and highest reward of a game. Games that ended in the same round count as their mean."""
        totals = self._run.play.tally.totals
        if games := totals["games"] - self._totals["games"]:
            reward = (totals["reward"] - self._totals["reward"]) / games
            self._rewards["reward_lowest"] = min(reward, self._rewards.get("reward_lowest", reward))
            self._rewards["reward_highest"] = max(reward, self._rewards.get("reward_highest", reward))
            self._totals = dict(totals)

    def is_due(self, last: bool) -> bool:
        """Ask once for each row of metrics."""
        play, learner = self._run.play, self._run.config.learner
        waits_in_vain = play.updates == 0 and play.step > learner.warm_up + _FEWEST_STEPS
        due = self._looks.due(play.step) or last
        return due and not self._job.failed and (play.updates >= _FEWEST_UPDATES or waits_in_vain)

    def figures(self) -> Row:
        """What every row of metrics gets."""
        return dict(self._rewards)

    def measure(self) -> Row:
        """Return what a check-up adds to this step's row."""
        run = self._run
        self._signs, self._trials = {}, None
        with self._job:
            random, positions = self._random
            self._signs = network_signs(run.agent, positions)
            if run.play.step >= self._next_trial or run.finished:
                self._next_trial = 2 * run.play.step
                self._trials = compared_trials(run.agent, random)
            alone = run.game.players == 1 and not random.stopped.any()
            return {**self._signs, **({"random_score": float(random.scores.mean())} if alone else {})}
        return {}

    def report(self, rows: Sequence[Row], last: bool) -> None:
        """Tell each new finding once while training goes on, and all of them at the end."""
        run = self._run
        if self._job.failed:
            return
        with self._job:
            random, positions = self._random
            random, own = self._trials or (random, None)
            evidence = Evidence(run.game, run.config, run.trained, rows, self._signs, len(positions), random, own)
            findings = diagnose(evidence, diagnosis.RULES if last else self._rules_so_far())
            if last:
                run.diagnosis = findings
                for finding in findings:
                    notice(f"Diagnosis: {finding['text']}")
                if self._told and not findings and run.finished:
                    notice("Diagnosis: the problem that was found earlier is gone.")
                return
            for finding in findings:
                name = finding["finding"]
                # A young network may look dead for a moment, so that must be seen twice in a row.
                if name not in self._told and (name in self._suspected or name not in diagnosis.DEAD_FINDINGS):
                    notice(f"Diagnosis at step {run.play.step:,}: {finding['text']} Training goes on.")
                    self._told.add(name)
            self._suspected = {finding["finding"] for finding in findings}

    def _rules_so_far(self) -> list[Rule]:
        """Weak play means nothing in the first half of a run, and a dip or an unfinished schedule only at its end."""
        run = self._run
        rules: list[Rule] = [diagnosis.dead_network, diagnosis.dead_units, diagnosis.q_too_large]
        if 2 * run.play.step >= run.config.steps + run.config.learner.warm_up:
            rules += [diagnosis.no_reward, diagnosis.short_horizon, diagnosis.no_better_than_random]
        return rules

    @cached_property
    def _random(self) -> tuple[SampleGames, State]:
        return random_trial(self._run.game, self._run.config.learner)
