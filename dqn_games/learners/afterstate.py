"""TD(λ) on afterstates, with γ = 1 and no exploration. 2048's `strong`, `long` and `deep` run it.

Q(s, a) is the move's reward plus V of the board that it leaves, before chance. V is tuples or a neural network.
"""

import math
from dataclasses import asdict
from typing import Protocol

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.learners.fit import Fit
from dqn_games.learners.self_play import Progress
from dqn_games.learners.settings import AfterstateSettings
from dqn_games.networks.contract import NeuralNetwork, QFunction
from dqn_games.networks.graph import Network
from dqn_games.support.arrays import Array, NestedDict, compiled
from dqn_games.support.threads import Team

GAMES_A_THREAD = 128  # fewer are played sooner than a thread wakes


class ValueFunction(Protocol):
    @property
    def neural_network(self) -> NeuralNetwork | None: ...

    def board_values(self, boards: Array) -> Array:
        """boards [B, ...] -> V [B]."""

    def get_state(self) -> NestedDict: ...

    def set_state(self, state: NestedDict) -> None: ...


class TrainedValue(ValueFunction, Protocol):
    def fit(self, boards: Array, targets: Array, rate: float) -> tuple[float, float]:
        """Move V(boards) toward `targets` [B]. Returns the loss and the mean V."""


class AfterstateQ:
    """This Q-function makes each move, and asks V for the afterstate's value."""

    def __init__(self, game: Game, value: ValueFunction) -> None:
        self._game, self._value = game, value

    @property
    def neural_network(self) -> NeuralNetwork | None:
        return self._value.neural_network

    def values(self, state: State) -> Array:
        """An illegal move is valued as if the board stood still."""
        afterstates, rewards, _ = self._game.afterstates(state.board)
        v = self._value.board_values(afterstates.reshape(rewards.size, *state.board.shape[1:]))
        return np.asarray(rewards + v.reshape(rewards.shape))

    def get_state(self) -> NestedDict:
        return self._value.get_state()

    def set_state(self, state: NestedDict) -> None:
        self._value.set_state(state)


class AfterstateLearner:
    """Each afterstate is learned once, `horizon` moves late, toward V + δ(0) + λ·δ(1) + λ²·δ(2) + ...

    δ(k) is the error seen k moves on: the next reward and afterstate's value (0 at the end), minus the last.
    """

    epsilon = 0.0

    def __init__(self, settings: AfterstateSettings, game: Game, value: TrainedValue, games: int, team: Team) -> None:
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

        actions = np.concatenate(self._team.map(play, self._team.shares(len(state), GAMES_A_THREAD)))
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
    actions = np.empty(len(legal), np.int64)
    chosen = np.empty(len(legal), np.int64)
    q = np.empty(len(legal), np.float32)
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


class NeuralValue:
    """A network of one output. It is shown one image of each board, so what it learns holds in every symmetry."""

    def __init__(self, game: Game, network: QFunction) -> None:
        self._game, self._network = game, network
        self.neural_network = network.neural_network
        self._views = np.stack([np.arange(math.prod(game.shape)), *(symmetry.cells for symmetry in game.symmetries)])

    def board_values(self, boards: Array) -> Array:
        return np.asarray(self._network.values(self._shown(boards))[:, 0])

    def get_state(self) -> NestedDict:
        return self._network.get_state()

    def set_state(self, state: NestedDict) -> None:
        self._network.set_state(state)

    def _shown(self, boards: Array) -> State:
        cells = np.ascontiguousarray(boards).reshape(len(boards), self._views.shape[1])
        return self._game.state_of(_greatest_images(cells, self._views).reshape(boards.shape))


class FittedValue(NeuralValue):
    def __init__(self, game: Game, network: Network) -> None:
        super().__init__(game, network)
        self._fit, self._encoder = Fit(network), network.encoder

    def fit(self, boards: Array, targets: Array, rate: float) -> tuple[float, float]:
        return self._fit(self._encoder.observe(self._shown(boards)), targets[:, None], rate)


@compiled
def _greatest_images(cells: Array, views: Array) -> Array:
    """Of each board's images, the last in dictionary order. At 2048, its largest corner is at the top left."""
    images = cells.copy()
    for b in range(len(cells)):
        for view in views[1:]:
            n = 0
            while n < len(view) - 1 and cells[b, view[n]] == images[b, n]:
                n += 1
            if cells[b, view[n]] > images[b, n]:
                for cell in range(n, len(view)):
                    images[b, cell] = cells[b, view[cell]]
    return images
