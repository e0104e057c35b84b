"""Q-learning from a replay of the moves played: `classic`, `transfer`, `tabular`, `dqn` and `rainbow`."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal, Protocol, Self, cast

import numpy as np
from pydantic import Field, model_validator

from dqn_games.games.contract import Game, State
from dqn_games.games.encoders import Encoder
from dqn_games.learners.buffered import BufferedLearner
from dqn_games.learners.contract import Learner
from dqn_games.learners.exploration import EpsilonGreedy
from dqn_games.learners.kind import BufferedKind
from dqn_games.learners.replay import Replay
from dqn_games.learners.self_play import SelfPlay
from dqn_games.learners.transitions import AllMoves, SeatMoves, Transitions
from dqn_games.networks.contract import NetworkKind, QFunction
from dqn_games.networks.neural import NeuralKind
from dqn_games.networks.table import Table, TableSettings
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, unknown
from dqn_games.support.settings import Count, Opening, Positive, Share, Span, Whole


class Update(QFunction, Protocol):
    """A Q-function that learns from transitions: `DeepQNetwork` or `Table`."""

    encoder: Encoder

    def noisy_values(self, state: State, rng: Rng) -> Array:
        """`values`, with new noise in any noisy layers."""

    def update(self, batch: Transitions, rate: float, rng: Rng, number: int) -> tuple[float, float, Array]: ...


class ReplaySettings(BufferedKind):
    kind: Literal["replay"]
    reward: str
    epsilon_initial: Share
    epsilon_final: Share
    epsilon_updates: Positive
    epsilon_in_use: bool
    opening_moves: Opening
    useless_moves: bool
    bootstrap_terminal: bool
    epochs: Annotated[Whole, Field(ge=0, le=1000)]
    minibatch_size: Positive
    target_every: Count
    double: bool
    n_step: Span
    loss: Literal["squared", "huber"]
    target_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    priority: Share = 0.0
    importance: Share = 0.4
    both_seats: bool = False
    augment: bool = False
    longest_repeat: Positive = 1

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.epsilon_final > self.epsilon_initial:
            raise ValueError("epsilon_final is above epsilon_initial, but ε only falls")
        if self.double and not self.target_every:
            raise ValueError("double needs a target network; set learner.target_every, for example to 1000")
        if self.target_share < 1 and not self.target_every:
            raise ValueError("target_share needs a target network; set learner.target_every, for example to 1")
        if self.epochs and self.priority:
            raise ValueError("priority weighs single steps, not the whole-output fit; set learner.epochs = 0")
        if self.both_seats and self.bootstrap_terminal:
            raise ValueError("bootstrap_terminal needs a learner per seat, since nobody moves in a finished game")
        return self

    def check(self, game: Game, network: NetworkKind) -> None:
        if self.reward not in game.shapings():
            raise unknown("learner.reward", self.reward, game.shapings())
        if self.longest_repeat > 1 and game.players > 1:
            raise InputError("learner.longest_repeat is for games of one player")
        if self.useless_moves and not game.plays_useless_moves:
            raise InputError(f"learner.useless_moves is for 2048; {game.name} cannot play an illegal move")
        if isinstance(network, NeuralKind):
            if self.epochs and network.needs_replay_learner:
                raise InputError(
                    "network.atoms and network.noise do not suit the whole-output fit; set learner.epochs = 0"
                )
        elif not isinstance(network, TableSettings):
            raise InputError(f"the replay learner needs a neural network or a table, not network.kind {network.kind}")
        elif self.target_every or self.epochs or self.loss != "squared":
            raise InputError("learner.target_every, learner.epochs and learner.loss are for networks, not a table")
        elif self.learning_rate > 1:
            raise InputError("a table's learner.learning_rate is α, which is at most 1")

    def count(self, game: Game) -> int:
        return 1 if self.both_seats else game.players

    def make(self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int) -> "ReplayLearner":
        q = self._update(game, network, rng, threads)
        moves = AllMoves(games, q.encoder, self) if self.both_seats else SeatMoves(seat, games, q.encoder, self)
        return ReplayLearner(self, game, q, self._replay(game), EpsilonGreedy(self, game.players, games), moves, rng)

    def self_play(self, game: Game, learners: Sequence[Learner], games: int, rng: Rng) -> SelfPlay:
        for learner, rival in zip(learners, reversed(learners), strict=True):
            if isinstance(moves := cast(ReplayLearner, learner).moves, SeatMoves):
                moves.rival = rival.q.values
        return super().self_play(game, learners, games, rng)

    def _update(self, game: Game, network: NetworkKind, rng: Rng, threads: int) -> Update:
        if not isinstance(network, NeuralKind):
            return Table(game)
        from dqn_games.learners.dqn import DeepQNetwork
        from dqn_games.learners.whole_output import WholeOutputFit

        rule = WholeOutputFit if self.epochs else DeepQNetwork
        return rule(network.for_training(game, game.actions, rng, threads), self)

    def _replay(self, game: Game) -> Replay:
        if not self.priority:
            return Replay(self.buffer_size)
        from dqn_games.learners.priorities import PrioritisedReplay

        records = self.schedule_steps // self.count(game)
        return PrioritisedReplay(self.buffer_size, self.priority, self.importance, records)

    @property
    def shaping(self) -> str:
        return self.reward

    @property
    def epsilon_in_play(self) -> float:
        return self.epsilon_final if self.epsilon_in_use else 0.0


class ReplayLearner(BufferedLearner):
    q: Update

    def __init__(
        self,
        settings: ReplaySettings,
        game: Game,
        q: Update,
        replay: Replay,
        exploration: EpsilonGreedy,
        moves: SeatMoves | AllMoves,
        rng: Rng,
    ) -> None:
        super().__init__(settings, q, replay, rng)
        self.exploration, self.moves = exploration, moves
        self._settings, self._reward = settings, game.shapings()[settings.reward]

    @property
    def epsilon(self) -> float:
        return self.exploration.epsilon(self.progress.updates)

    def act(self, state: State) -> Array:
        values = partial(self.q.noisy_values, rng=self._rng)
        return self.exploration.choose(state, self.moves.mine(state), values, self.progress.updates, self._rng)

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        random = self.exploration.strayed if self._settings.both_seats else self.exploration.opened
        self.replay.extend(self.moves.advance(before, actions, self._reward(before, after), after, random))
        self.exploration.moved(after)
        warm_up = max(0, self._settings.learning_starts - step)
        self.count_moves(int(self.moves.mine(before)[warm_up:].sum()))

    def update(self, batch: Transitions, rate: float) -> tuple[float, float]:
        if self._settings.augment:
            augment(batch, self.q.encoder)
        loss, mean_q, errors = self.q.update(batch, rate, self._rng, self.progress.updates + 1)
        self.replay.report(errors)
        return loss, mean_q

    def get_state(self) -> NestedDict:
        return {**super().get_state(), "pending": self.moves.get_state(), **self.exploration.get_state()}

    def set_state(self, state: NestedDict) -> None:
        super().set_state(state)
        self.moves.set_state(state["pending"])
        self.exploration.set_state(state)


def augment(batch: Transitions, encoder: Encoder) -> None:
    """In place, share the rows evenly among the game's symmetries (as in Silver et al., 2016).

    The next board stays as it is: an image of it would be worth the same.
    """
    symmetries = encoder.game.symmetries
    for n, symmetry in enumerate(symmetries):
        rows = slice(n, None, 1 + len(symmetries))
        batch["board"][rows] = encoder.turned(batch["board"][rows], symmetry)
        batch["action"][rows] = np.argsort(symmetry.actions)[batch["action"][rows]]
