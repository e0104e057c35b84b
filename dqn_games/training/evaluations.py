"""A run is measured while it trains: by its score, by its Elo rating, and by the diagnosis.

All of this only looks, with random streams of its own. A failure here is a notice, and never costs the training.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dqn_games.evaluation import diagnosis
from dqn_games.evaluation.diagnosis import Evidence, Rule, compared_trials, diagnose
from dqn_games.evaluation.intervals import ELO
from dqn_games.evaluation.rollout import default_opening, play_games
from dqn_games.evaluation.symptoms import SampleGames, greedy_play, network_signs, random_trial
from dqn_games.games.game import State
from dqn_games.own.calls import cause_of
from dqn_games.players.agent import Agent
from dqn_games.runs import build, checkpoint
from dqn_games.runs.folder import step_of
from dqn_games.runs.metrics import Row
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax
from dqn_games.support.errors import InputError, SideJob, notice
from dqn_games.training.loop import Every
from dqn_games.training.run import Run

_GAMES_FOR_Q = 32
_FEWEST_UPDATES = 50  # before this, a network is still as it was made
_FEWEST_STEPS = 5000  # between two check-ups


def measured_columns(run: Run) -> list[str]:
    """Return the columns of the metrics that evaluations and check-ups fill."""
    evaluations = ["eval_score", "q_predicted", "q_earned"]
    checkups = ["reward_lowest", "reward_highest", "random_score", "q_spread", "dead_units"]
    return [*evaluations, *checkups, "elo"] if _has_elo(run) else [*evaluations, *checkups]


def _has_elo(run: Run) -> bool:
    return run.game.players > 1 and run.config.eval.every > 0 and run.config.eval.earlier > 0


class Evaluator:
    """Plays the same openings each time, and keeps the best weights."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._usual = Every(run.config.eval.every, run.play.step)
        self._keeping = SideJob("Keeping the best weights")
        self._ladder = EloLadder(run) if _has_elo(run) else None
        # The Elo curve starts early: until the first usual evaluation, they come four times as often.
        self._early = Every(run.config.eval.every // 4 if self._ladder else 0, run.play.step)
        self._best = -math.inf
        with contextlib.suppress(InputError, OSError):
            self._best = run.folder.read(lambda _, manifest: _merit(manifest), "best")

    def is_due(self) -> bool:
        """Ask once after each round."""
        run, step, every = self._run, self._run.play.step, self._run.config.eval.every
        is_usual = self._usual.due(step)
        is_early = self._early.due(step) and step < every
        is_final = every > 0 and run.finished
        can_play = run.game.players == 1 or run.opponent is not None
        return (is_usual or is_early or is_final) and run.play.updates > 0 and can_play

    def evaluate(self) -> Row:
        """Return what the evaluation adds to this step's row, which is nothing if it fails."""
        run = self._run
        try:
            figures = self._measure()
        except (Exception, SystemExit) as error:
            notice(f"The evaluation at step {run.play.step:,} failed ({cause_of(error)}); training goes on.")
            return {}
        if _merit(figures) >= self._best:
            scores: Row = {name: figures[name] for name in ("eval_score", "elo") if name in figures}
            with self._keeping:
                run.folder.save({**checkpoint.weights_only(run.get_state()), **scores}, keep=1, kind="best")
                self._best = _merit(figures)
        return figures

    def _measure(self) -> Row:
        run, game, games = self._run, self._run.game, self._run.config.eval.games
        players = [run.agent] if run.opponent is None else [run.agent, run.opponent]
        rng = build.stream(run.config, build.EVALUATION_STREAM)
        if game.players == 1 and games <= _GAMES_FOR_Q:  # the same games give the score and Q
            greedy = greedy_play(run.agent, games, rng)
            score = greedy.score
        else:
            results = play_games(game, players, games, rng, default_opening(game))
            greedy = greedy_play(run.agent, min(games, _GAMES_FOR_Q), rng)
            score = float(np.mean(results.scores if game.players == 1 else results.points))
        figures = {"eval_score": score, "q_predicted": greedy.predicted, "q_earned": greedy.earned}
        if self._ladder:
            figures["elo"] = self._ladder.rate(rng)
        return figures


def _merit(figures: Row) -> float:
    """Return the figure by which the best weights are chosen."""
    return float(figures.get("elo", figures["eval_score"]))


@dataclass(frozen=True)
class _Quick:
    """This agent does not average over symmetries. That would cost several passes, and help both sides alike."""

    agent: Agent

    def choose(self, state: State, rng: Rng) -> Array:
        return masked_argmax(self.agent.values(state, averaged=False), state.legal)


class EloLadder:
    """Rates a run against its earlier selves. Unlike a fixed opponent, they never become too weak to measure with.

    The run's first weights have the rating 0. Each evaluation plays the last `eval.earlier` selves, and joins them.
    They are kept in the run folder, so a resumed run continues on the same scale.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._keeping = run, SideJob("Keeping the weights for the Elo curve")
        functions = [build.make_q_function(run.config, run.game, run.own) for _ in run.play.learners]
        self._opponent = replace(run.agent, q_functions=functions)
        self._selves: list[NestedDict] = []  # their weights and ratings, the newest last
        for path in reversed(run.folder.checkpoints("earlier")):
            if step_of(path) <= run.play.step:
                with contextlib.suppress(checkpoint.DamagedError, OSError):
                    self._selves.append(checkpoint.load(path, checkpoint.read_manifest(path)))
        if not self._selves:
            self._keep(0.0)

    def rate(self, rng: Rng) -> float:
        """Return the present agent's rating."""
        run = self._run
        seats = run.game.players
        games_in_each_seat = max(1, run.config.eval.games // len(self._selves) // seats)
        games = seats * games_in_each_seat
        players = [_Quick(run.agent), _Quick(self._opponent)]
        points = []
        for earlier in self._selves:
            for function, agent in zip(self._opponent.q_functions, earlier["agents"].values(), strict=True):
                function.set_state(agent["q"])
            results = play_games(run.game, players, games, rng, default_opening(run.game))
            points.append(results.points.sum())
        ratings = [earlier["elo"] for earlier in self._selves]
        rating = performance(np.array(ratings), np.array(points), games)
        self._keep(rating)
        return rating

    def _keep(self, rating: float) -> None:
        run, count = self._run, self._run.config.eval.earlier
        state = {**checkpoint.weights_only(run.get_state()), "elo": rating}
        self._selves = [*self._selves, state][-count:]
        with self._keeping:
            run.folder.save(state, keep=count, kind="earlier")


def performance(ratings: Array, points: Array, games: int) -> float:
    """Return the rating at which the `points` won in `games` against each of the `ratings` are the expected ones.

    One drawn game is added, shared among the opponents, so that a perfect score has a finite rating.
    """
    from scipy.optimize import brentq
    from scipy.special import expit

    share = (points.sum() + 0.5) / (games * len(ratings) + 1)

    def excess(rating: float) -> float:
        return float(expit((rating - ratings) / ELO).mean() - share)

    return float(brentq(excess, ratings.min() - 4000, ratings.max() + 4000))


class Checkups:
    """Diagnoses a run while it trains, and at its end.

    The network is looked at every few rows. The agent's own games cost more, so they are played only a few times.
    """

    def __init__(self, run: Run, latest: Row) -> None:
        """`latest` holds the newest value of each column, from before a resume."""
        self._run, self._job = run, SideJob("The diagnosis")
        self._looks = Every(max(5 * run.config.log.every, _FEWEST_STEPS), run.play.step)
        self.rewards: Row = {name: latest[name] for name in ("reward_lowest", "reward_highest") if name in latest}
        self._totals = dict(run.play.tally.totals)
        first_evaluation = run.config.learner.learning_starts + (run.config.eval.every or run.config.steps)
        self._next_trial = max(2 * run.play.step, first_evaluation)
        self._signs: Row = {}
        self._trials: tuple[SampleGames, SampleGames] | None = None  # of random moves and of the agent
        self._suspected: set[str] = set()
        self._told: set[str] = set()

    def after_round(self) -> None:
        """Follow the lowest and highest reward of a game. Games that ended in the same round count as their mean."""
        totals = self._run.play.tally.totals
        if games := totals["games"] - self._totals["games"]:
            reward = (totals["reward"] - self._totals["reward"]) / games
            self.rewards["reward_lowest"] = min(reward, self.rewards.get("reward_lowest", reward))
            self.rewards["reward_highest"] = max(reward, self.rewards.get("reward_highest", reward))
            self._totals = dict(totals)

    def is_due(self, last: bool) -> bool:
        """Ask once for each row of metrics."""
        play, learner = self._run.play, self._run.config.learner
        waits_in_vain = play.updates == 0 and play.step > learner.learning_starts + _FEWEST_STEPS
        due = self._looks.due(play.step) or last
        return due and not self._job.failed and (play.updates >= _FEWEST_UPDATES or waits_in_vain)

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
            figures = dict(self._signs)
            if run.game.players == 1 and not random.stopped.any():
                figures["random_score"] = float(random.scores.mean())
            return figures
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
        if 2 * run.play.step >= run.config.steps + run.config.learner.learning_starts:
            rules += [diagnosis.no_reward, diagnosis.short_horizon, diagnosis.no_better_than_random]
        return rules

    @cached_property
    def _random(self) -> tuple[SampleGames, State]:
        return random_trial(self._run.game, self._run.config.learner)
