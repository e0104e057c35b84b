"""Q-learning with a target for every move, and one network for both seats: `pixels`, `strong`, `long`."""

import math
from dataclasses import asdict

import numpy as np

from dqn_games.arrays import Array, Rng, Tree, masked_argmax, random_choice
from dqn_games.games.contract import Game, State
from dqn_games.learning.contract import Progress
from dqn_games.learning.lookahead import move_targets, with_lambda_returns
from dqn_games.learning.network import FittedNetwork
from dqn_games.learning.replay import Replay
from dqn_games.learning.settings import FullWidthSettings


class FullWidthLearner:
    def __init__(self, settings: FullWidthSettings, game: Game, q: FittedNetwork, games: int, rng: Rng) -> None:
        self.q, self.progress, self.epsilon = q, Progress(), settings.epsilon
        self.replay = Replay(settings.buffer_size)
        self._settings, self._game, self._rng = settings, game, rng
        longest = math.prod(game.shape)
        # The games in progress. They enter the replay when they end, since a λ-return looks forward.
        self._games: dict[str, Array] = {
            "board": np.zeros((games, longest, *game.shape), np.int8),
            "targets": np.zeros((games, longest, game.actions), np.float32),
            "action": np.zeros((games, longest), np.int32),
            "length": np.zeros(games, np.int32),
            "opening": rng.integers(settings.opening_moves + 1, size=games),
        }
        self._unlearned_moves = 0

    def act(self, state: State) -> Array:
        """A softmax over the moves' targets, or in the opening and with probability ε a random move."""
        settings, games, rng = self._settings, self._games, self._rng
        if settings.full_width:
            values, blunders = move_targets(self._game, state, state.legal, self.q, settings.gamma, rng)
        else:
            values, blunders = self.q.values(state.board), np.zeros_like(state.legal)
        actions = masked_argmax(values / settings.temperature + rng.gumbel(size=values.shape), state.legal)

        # Random moves avoid losing at once, or few long openings would reach a position worth learning.
        safe = state.legal & ~blunders
        random = (games["length"] < games["opening"]) | (rng.random(len(state)) < settings.epsilon)
        actions = np.where(random & safe.any(axis=1), random_choice(safe, rng), actions)

        if not settings.full_width:
            played = np.eye(self._game.actions, dtype=bool)[actions]
            values, _ = move_targets(self._game, state, played, self.q, settings.gamma, rng)
        now = (np.arange(len(state)), games["length"])
        games["board"][now], games["targets"][now], games["action"][now] = state.board, values, actions
        return actions

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        settings, games = self._settings, self._games
        games["length"] += 1
        for n in np.flatnonzero(after.done):
            boards, targets, played = (games[name][n, : games["length"][n]] for name in ("board", "targets", "action"))
            targets = with_lambda_returns(targets, played, settings.gamma, settings.trace_decay, settings.trace_fade)
            self.replay.extend({"board": boards, "targets": targets})
        games["length"][after.done] = 0
        games["opening"][after.done] = self._rng.integers(settings.opening_moves + 1, size=after.done.sum())
        if step >= settings.learning_starts and len(self.replay) >= settings.batch_size:
            self._unlearned_moves += len(before)

    def learn(self, step: int) -> None:
        settings = self._settings
        owed, self._unlearned_moves = divmod(self._unlearned_moves, settings.moves_per_update)
        for _ in range(owed):
            batch = self.replay.sample(settings.batch_size, self._rng)
            boards, targets = batch["board"], batch["targets"]
            if settings.augment:
                (mirror,) = self._game.symmetries
                boards[::2], targets[::2] = mirror.image(boards[::2]), targets[::2, mirror.actions]
            known = targets != -np.inf
            self.progress.add(*self.q.fit(boards, np.where(known, targets, 0), known, settings.rate_at(step)))

    def get_state(self) -> Tree:
        return {
            "q": self.q.get_state(),
            "progress": asdict(self.progress),
            "replay": self.replay.get_state(),
            "games": dict(self._games),
            "unlearned_moves": self._unlearned_moves,
            "rng": self._rng.bit_generator.state,
        }

    def set_state(self, state: Tree) -> None:
        self.q.set_state(state["q"])
        self.progress = Progress(**state["progress"])
        self.replay.set_state(state["replay"])
        self._games = {name: array.copy() for name, array in state["games"].items()}
        self._unlearned_moves = state["unlearned_moves"]
        self._rng.bit_generator.state = state["rng"]
