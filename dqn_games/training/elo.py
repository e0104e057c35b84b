"""Rates a run against its own earlier selves. Unlike a fixed opponent, they never become too weak to measure with."""

import contextlib
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from dqn_games.evaluation.intervals import ELO
from dqn_games.evaluation.rollout import default_opening, play_games
from dqn_games.games.game import State
from dqn_games.players.agent import Agent
from dqn_games.runs import checkpoint, stored
from dqn_games.runs.folder import step_of
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax
from dqn_games.support.errors import SideJob
from dqn_games.training.run import Run


@dataclass(frozen=True)
class _Quick:
    """An agent that does not average over symmetries. That would cost several passes, and help both sides alike."""

    agent: Agent

    def choose(self, state: State, rng: Rng) -> Array:
        return masked_argmax(self.agent.values(state, averaged=False), state.legal)


class EloLadder:
    """The run's first weights have the rating 0. Each evaluation plays the last `eval.earlier` selves, and joins them.

    They are kept in the run folder, so a resumed run continues on the same scale.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._keeping = run, SideJob("Keeping the weights for the Elo curve")
        config = run.config
        functions = [config.learner.for_play(run.game, config.network) for _ in run.play.learners]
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
        games = 2 * max(1, run.config.eval.games // len(self._selves) // 2)
        players, points = [_Quick(run.agent), _Quick(self._opponent)], []
        for earlier in self._selves:
            for function, agent in zip(self._opponent.q_functions, earlier["agents"].values(), strict=True):
                function.set_state(agent["q"])
            points.append(play_games(run.game, players, games, rng, default_opening(run.game)).points.sum())
        rating = performance(np.array([earlier["elo"] for earlier in self._selves]), np.array(points), games)
        self._keep(rating)
        return rating

    def _keep(self, rating: float) -> None:
        run, count = self._run, self._run.config.eval.earlier
        state = {**stored.weights_only(run.get_state()), "elo": rating}
        self._selves = [*self._selves, state][-count:]
        with self._keeping:
            run.folder.save(state, keep=count, kind="earlier")


def performance(ratings: Array, points: Array, games: int) -> float:
    """Return the rating at which the `points` won in `games` against each of the `ratings` are the expected ones.

    One drawn game is added, shared among the opponents, so that a perfect score has a finite rating.
    """
    share = (points.sum() + 0.5) / (games * len(ratings) + 1)

    def excess(rating: float) -> float:
        return float(expit((rating - ratings) / ELO).mean() - share)

    return float(brentq(excess, ratings.min() - 4000, ratings.max() + 4000))
