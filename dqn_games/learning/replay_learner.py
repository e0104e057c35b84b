"""Q-learning from a replay, for one seat: `classic`, `transfer`, `tabular` and users' games."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from dqn_games.arrays import Array, Rng, Tree, masked_argmax, random_choice
from dqn_games.games.contract import Game, State
from dqn_games.learning.contract import Progress
from dqn_games.learning.replay import Replay
from dqn_games.learning.settings import ReplaySettings
from dqn_games.learning.transitions import PendingMoves

if TYPE_CHECKING:
    from dqn_games.learning.dqn import DeepQNetwork
    from dqn_games.learning.table import Table


class ReplayLearner:
    def __init__(
        self, settings: ReplaySettings, game: Game, q: "DeepQNetwork | Table", seat: int, games: int, rng: Rng
    ) -> None:
        self.q, self.progress, self.replay = q, Progress(), Replay(settings.buffer_size)
        self._settings, self._seat, self._rng = settings, seat, rng
        self._reward = game.shapings()[settings.reward]
        self._pending = PendingMoves(seat, games, game.shape, settings)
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
        actions[greedy] = masked_argmax(self.q.values(state.board[greedy]), allowed[greedy])
        return actions

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        # The opponent's random opening is not the play that this seat must learn to meet.
        self._pending.forget(self._in_opening(before) & (before.to_move != self._seat))
        self._lengths = np.where(after.done, 0, self._lengths + 1)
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
