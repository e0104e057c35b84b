"""TD(λ) on afterstates, with γ = 1 and no exploration: 2048's `strong` and `long`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Literal

import numpy as np

from dqn_games.arrays import Array, Rng, Tree, masked_argmax
from dqn_games.errors import InputError
from dqn_games.games.contract import AfterstateGame, Game, State
from dqn_games.learners.contract import Learner, Progress
from dqn_games.learners.kind import LearnerKind
from dqn_games.networks.contract import NetworkKind
from dqn_games.networks.tuples import TuplesSettings
from dqn_games.settings import Share, Span

if TYPE_CHECKING:
    from dqn_games.networks.tuples_xla import TupleNetwork


class AfterstateSettings(LearnerKind):
    kind: Literal["afterstate"]
    trace_decay: Share
    horizon: Span
    coherence: bool

    def check(self, game: Game, network: NetworkKind) -> None:
        if not isinstance(network, TuplesSettings):
            raise InputError("the afterstate learner needs network.kind tuples")
        if not isinstance(game, AfterstateGame):
            raise InputError(f"the afterstate learner needs afterstates, which {game.name} does not offer")

    def memory(self, game: Game, network: NetworkKind, games: int) -> dict[str, int]:
        return network.memory(game, 1, games)

    def make(self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int) -> Learner:
        from dqn_games.networks.tuples_xla import TupleNetwork

        assert isinstance(network, TuplesSettings)
        return AfterstateLearner(self, game, TupleNetwork(network, game, threads, self.coherence), games)


class AfterstateLearner:
    """Each afterstate is learned once, `horizon` moves late, toward V + δ(0) + λ·δ(1) + λ²·δ(2) + ...

    δ(k) is the error seen k moves on: the next reward and afterstate's value (0 at the end), minus the last.
    """

    epsilon = 0.0

    def __init__(self, settings: AfterstateSettings, game: Game, q: "TupleNetwork", games: int) -> None:
        self.q, self.progress, self._settings = q, Progress(), settings
        slots = settings.horizon + 1
        # A ring of each game's last afterstates.
        self._recent: dict[str, Array] = {
            "afterstate": np.zeros((slots, games, *game.shape), np.int8),
            "target": np.zeros((slots, games), np.float32),
            "trace": np.zeros((slots, games), np.float32),  # the weight of the next δ; 0 once its game is over
            "value": np.zeros(games, np.float32),  # V of the newest
        }
        self._moves = 0

    def act(self, state: State) -> Array:
        afterstates, v, q = self.q.look(state.board)
        actions = masked_argmax(q, state.legal)
        chosen, recent = (np.arange(len(state)), actions), self._recent
        recent["target"] += recent["trace"] * (q[chosen] - recent["value"])
        recent["trace"] *= self._settings.trace_decay
        slot = self._moves % len(recent["trace"])
        recent["afterstate"][slot], recent["trace"][slot] = afterstates[chosen], 1
        recent["target"][slot] = recent["value"] = v[chosen]
        self._moves += 1
        recent["trace"][self._moves % len(recent["trace"])] = 0  # the oldest has had its `horizon` errors
        return actions

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        recent, over = self._recent, np.flatnonzero(after.done)
        recent["target"][:, over] -= recent["trace"][:, over] * recent["value"][over]
        recent["trace"][:, over] = 0

    def learn(self, step: int) -> None:
        recent = self._recent
        if self._moves > self._settings.horizon:
            oldest = self._moves % len(recent["trace"])
            rate = self._settings.rate_at(step)
            self.progress.add(*self.q.fit(recent["afterstate"][oldest], recent["target"][oldest], rate))

    def get_state(self) -> Tree:
        return {
            "q": self.q.get_state(),
            "progress": asdict(self.progress),
            "recent": dict(self._recent),
            "moves": self._moves,
        }

    def set_state(self, state: Tree) -> None:
        self.q.set_state(state["q"])
        self.progress = Progress(**state["progress"])
        self._recent = {name: array.copy() for name, array in state["recent"].items()}
        self._moves = state["moves"]
