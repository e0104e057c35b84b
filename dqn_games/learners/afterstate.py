"""TD(λ) on afterstates, with γ = 1 and no exploration: 2048's `strong`, `long` and `deep`."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import ClassVar, Literal

import numpy as np

from dqn_games.games.contract import AfterstateGame
from dqn_games.games.game import Game, State
from dqn_games.learners.afterstate_values import AfterstateQ, FittedValue, NeuralValue, TrainedValue
from dqn_games.learners.contract import Learner, Progress
from dqn_games.learners.kind import LearnerKind
from dqn_games.learners.restarts import KEPT, Restarts
from dqn_games.learners.self_play import SelfPlay
from dqn_games.networks.contract import NetworkKind, QFunction
from dqn_games.networks.graph import Network
from dqn_games.networks.tuples import TupleNetwork, TuplesSettings
from dqn_games.support.arrays import Array, NestedDict, Rng, compiled
from dqn_games.support.errors import InputError
from dqn_games.support.settings import Count, Share, Span
from dqn_games.support.threads import Team

_GAMES_A_THREAD = 128  # fewer are played sooner than a thread wakes


class AfterstateSettings(LearnerKind):
    kind: Literal["afterstate"]
    trace_decay: Share
    horizon: Span
    coherence: bool
    restart_after: Count = 0
    gamma: ClassVar[float] = 1.0
    learning_starts: ClassVar[int] = 0
    reward: ClassVar[str] = "score"
    overlap: ClassVar[bool] = False

    def check(self, game: Game, network: NetworkKind) -> None:
        if not isinstance(game, AfterstateGame) or game.extra_values:
            raise InputError(f"the afterstate learner needs afterstates, which {game.name} does not offer")
        if not isinstance(network, TuplesSettings) and self.neural(network) and self.coherence:
            raise InputError("learner.coherence is for network.kind tuples; set it to false")

    def memory(self, game: Game, network: NetworkKind, games: int) -> dict[str, int]:
        boards = 2 * (self.horizon + KEPT * bool(self.restart_after)) + 64  # saving holds a second copy
        needed = network.memory(game, 1, games)
        return {"parallel_games": games * boards * math.prod(game.shape) + needed.pop("learner.batch_size", 0)} | needed

    def make(self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int) -> Learner:
        if isinstance(network, TuplesSettings):
            team = Team(threads if games >= 2 * _GAMES_A_THREAD else 1)
            return AfterstateLearner(self, game, TupleNetwork(network, game, self.coherence, team), games, team)
        value = FittedValue(game, Network(self.neural(network), game, 1, rng, threads))
        return AfterstateLearner(self, game, value, games, Team(1))  # the network has threads of its own

    def self_play(self, game: Game, learners: Sequence[Learner], games: int, rng: Rng) -> SelfPlay:
        if self.restart_after:
            return Restarts(game, learners, games, rng, self.restart_after)
        return super().self_play(game, learners, games, rng)

    def for_play(self, game: Game, network: NetworkKind) -> QFunction:
        if isinstance(network, TuplesSettings):
            return AfterstateQ(game, TupleNetwork(network, game))
        return AfterstateQ(game, NeuralValue(game, network.for_play(game, 1)))


class AfterstateLearner:
    """Each afterstate is learned once, `horizon` moves late, toward V + δ(0) + λ·δ(1) + λ²·δ(2) + ...

    δ(k) is the error seen k moves on: the next reward and afterstate's value (0 at the end), minus the last.
    """

    epsilon = 0.0

    def __init__(self, settings: AfterstateSettings, game: Game, value: TrainedValue, games: int, team: Team) -> None:
        assert isinstance(game, AfterstateGame)
        self.q, self.progress = AfterstateQ(game, value), Progress()
        self._settings, self._game, self._value, self._team = settings, game, value, team
        self._slots, self._moves = settings.horizon + 1, 0
        # A ring of each game's last afterstates.
        self._recent: dict[str, Array] = {
            "afterstate": np.zeros((self._slots, games, *game.shape), np.int8),
            "target": np.zeros((self._slots, games), np.float32),
            "trace": np.zeros((self._slots, games), np.float32),  # the weight of the next δ; 0 once its game is over
            "value": np.zeros(games, np.float32),  # V of the newest
        }

    def act(self, state: State) -> Array:
        recent, newest, decay = self._recent, self._moves % self._slots, self._settings.trace_decay

        def play(games: slice) -> Array:
            afterstates, rewards, legal = self._game.afterstates(state.board[games])
            options = afterstates.reshape(legal.size, *state.board.shape[1:]).compress(legal.ravel(), axis=0)
            values = self._value.board_values(options)
            actions, chosen, q = _greedy(rewards, legal, values)
            recent["afterstate"][newest, games] = options.take(chosen, axis=0)
            _credit(recent["target"], recent["trace"], recent["value"], games.start, newest, decay, q, values[chosen])
            return actions

        actions = np.concatenate(self._team.map(play, self._team.shares(len(state), _GAMES_A_THREAD)))
        self._moves += 1
        return actions

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        """Nothing follows a finished game. One that is cut short keeps the values that it had."""
        recent = self._recent
        for game in np.flatnonzero(after.over):
            recent["target"][:, game] -= recent["trace"][:, game] * (recent["value"][game] * after.done[game])
            recent["trace"][:, game] = 0

    def learn(self, step: int) -> None:
        if self._moves >= self._slots:
            afterstates, targets = (self._recent[name][self._moves % self._slots] for name in ("afterstate", "target"))
            self.progress.add(*self._value.fit(afterstates, targets, self._settings.rate_at(step)))

    def get_state(self) -> NestedDict:
        return {
            "q": self.q.get_state(),
            "progress": asdict(self.progress),
            "recent": dict(self._recent),
            "moves": self._moves,
        }

    def set_state(self, state: NestedDict) -> None:
        self.q.set_state(state["q"])
        self.progress = Progress(**state["progress"])
        self._recent = {name: array.copy() for name, array in state["recent"].items()}
        self._moves = state["moves"]


@compiled
def _greedy(rewards: Array, legal: Array, values: Array) -> tuple[Array, Array, Array]:
    """From rewards and legality [B, A] and the K legal moves' V [K]: each best move, its place in K, and its Q."""
    actions, chosen, q = (
        np.empty(len(legal), np.int64),
        np.empty(len(legal), np.int64),
        np.empty(len(legal), np.float32),
    )
    k = 0
    for b in range(len(legal)):
        best = (0, 0, np.float32(-np.inf))
        for action in range(legal.shape[1]):
            worth = np.float32(rewards[b, action] + values[min(k, len(values) - 1)])
            best = (action, k, worth) if legal[b, action] & (not worth <= best[2]) else best  # NaN must win too
            k += legal[b, action]
        actions[b], chosen[b], q[b] = best
    return actions, chosen, q


@compiled
def _credit(
    targets: Array, traces: Array, values: Array, first: int, newest: int, decay: float, q: Array, v: Array
) -> None:
    """For B games from `first`: add δ = q - the last value to the targets [slots, N], and start the newest at v."""
    games = slice(first, first + len(q))
    last = values[games]
    for slot in range(len(targets)):
        target, trace = targets[slot, games], traces[slot, games]
        for b in range(len(q)):
            target[b] += trace[b] * (q[b] - last[b])
            trace[b] *= np.float32(decay)
    target, trace, oldest = targets[newest, games], traces[newest, games], traces[(newest + 1) % len(traces), games]
    for b in range(len(q)):
        target[b], trace[b], last[b] = v[b], 1, v[b]
        oldest[b] = 0  # it has had its `horizon` errors
