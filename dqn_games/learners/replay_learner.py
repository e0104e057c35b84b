"""Q-learning from a replay, for one seat: `classic`, `transfer`, `tabular` and users' games."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from dqn_games.arrays import Array, Rng, Tree, masked_argmax, random_choice
from dqn_games.errors import InputError, unknown
from dqn_games.games.contract import Game, State
from dqn_games.learners.contract import Progress
from dqn_games.learners.kind import BufferedKind
from dqn_games.learners.replay import Replay
from dqn_games.learners.transitions import PendingMoves
from dqn_games.networks.contract import NetworkKind
from dqn_games.networks.table import Table, TableSettings
from dqn_games.settings import Count, Opening, Positive, Share, Span, Whole

if TYPE_CHECKING:
    from dqn_games.learners.dqn import DeepQNetwork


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

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.epsilon_final > self.epsilon_initial:
            raise ValueError("epsilon_final is above epsilon_initial, but ε only falls")
        if self.double and not self.target_every:
            raise ValueError("double needs a target network; set learner.target_every, for example to 1000")
        return self

    def check(self, game: Game, network: NetworkKind) -> None:
        if self.reward not in game.shapings():
            raise unknown("learner.reward", self.reward, game.shapings())
        if self.useless_moves and not game.plays_useless_moves:
            raise InputError(f"learner.useless_moves is for 2048; {game.name} cannot play an illegal move")
        if not isinstance(network, TableSettings):
            self.neural(network)
        elif self.target_every or self.epochs or self.loss != "squared":
            raise InputError("learner.target_every, learner.epochs and learner.loss are for networks, not a table")
        elif self.learning_rate > 1:
            raise InputError("a table's learner.learning_rate is α, which is at most 1")

    def count(self, game: Game) -> int:
        return game.players

    def make(self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int) -> "ReplayLearner":
        if isinstance(network, TableSettings):
            return ReplayLearner(self, game, Table(game), seat, games, rng)
        from dqn_games.learners.dqn import DeepQNetwork

        q = DeepQNetwork(self.neural(network).for_training(game, game.actions, rng, threads), self)
        return ReplayLearner(self, game, q, seat, games, rng)

    @property
    def shaping(self) -> str:
        return self.reward

    @property
    def epsilon_in_play(self) -> float:
        return self.epsilon_final if self.epsilon_in_use else 0.0


class ReplayLearner:
    def __init__(
        self, settings: ReplaySettings, game: Game, q: "DeepQNetwork | Table", seat: int, games: int, rng: Rng
    ) -> None:
        self.q, self.progress, self.replay = q, Progress(), Replay(settings.buffer_size)
        self._settings, self._seat, self._rng = settings, seat, rng
        self._reward = game.shapings()[settings.reward]
        self._pending = PendingMoves(seat, games, q.sight, settings)
        self._unlearned_moves = 0
        # Exploring starts: in each of the N games, one seat moves at random until a set move.
        self._explorer = np.arange(games) % game.players
        self._opening = np.arange(games) // game.players % (settings.opening_moves + 1)
        self._lengths = np.zeros(games, np.int32)

    @property
    def epsilon(self) -> float:
        """Falls in a straight line, a notch per update."""
        settings = self._settings
        left = max(0.0, 1 - self.progress.updates / settings.epsilon_updates)
        return settings.epsilon_final + left * (settings.epsilon_initial - settings.epsilon_final)

    def act(self, state: State) -> Array:
        allowed = state.legal | self._settings.useless_moves
        actions = random_choice(allowed, self._rng)
        greedy = (state.to_move == self._seat) & (self._rng.random(len(state)) >= self.epsilon)
        greedy &= ~self._in_opening(state)
        actions[greedy] = masked_argmax(self.q.values(state[greedy]), allowed[greedy])
        return actions

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        # The opponent's random opening is not the play that this seat must learn to meet.
        self._pending.forget(self._in_opening(before) & (before.to_move != self._seat))
        self._lengths = np.where(after.over, 0, self._lengths + 1)
        rewards = self._reward(before, after)[:, self._seat]
        self.replay.extend(self._pending.advance(before, actions, rewards, after))
        warm_up = max(0, self._settings.learning_starts - step)
        if len(self.replay) >= self._settings.batch_size:
            self._unlearned_moves += int((before.to_move[warm_up:] == self._seat).sum())

    def learn(self, step: int) -> None:
        settings = self._settings
        owed, self._unlearned_moves = divmod(self._unlearned_moves, settings.moves_per_update)
        for _ in range(owed):
            batch = self.replay.sample(settings.batch_size, self._rng)
            self.progress.add(*self.q.update(batch, settings.rate_at(step), self._rng))
            if settings.target_every and self.progress.updates % settings.target_every == 0:
                self.q.copy_to_target()

    def get_state(self) -> Tree:
        return {
            "q": self.q.get_state(),
            "progress": asdict(self.progress),
            "replay": self.replay.get_state(),
            "pending": self._pending.get_state(),
            "lengths": self._lengths,
            "unlearned_moves": self._unlearned_moves,
            "rng": self._rng.bit_generator.state,
        }

    def set_state(self, state: Tree) -> None:
        self.q.set_state(state["q"])
        self.progress = Progress(**state["progress"])
        self.replay.set_state(state["replay"])
        self._pending.set_state(state["pending"])
        self._lengths, self._unlearned_moves = state["lengths"], state["unlearned_moves"]
        self._rng.bit_generator.state = state["rng"]

    def _in_opening(self, state: State) -> Array:
        return np.asarray((state.to_move == self._explorer) & (self._lengths < self._opening))
