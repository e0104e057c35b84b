"""Q-learning with a target for every move, and one network for both seats: Connect Four's `pixels` and `strong`."""

from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import model_validator

from dqn_games.games.contract import Game, State
from dqn_games.games.moves import backup, best_values, children
from dqn_games.learners.buffered import BufferedLearner
from dqn_games.learners.kind import BufferedKind
from dqn_games.learners.replay import Replay
from dqn_games.learners.returns import lambda_returns
from dqn_games.networks.contract import NetworkKind, QFunction
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax, random_choice
from dqn_games.support.errors import InputError
from dqn_games.support.settings import Opening, Scale, Share

if TYPE_CHECKING:
    from dqn_games.learners.fit import Fit

_SERIOUS = -1  # for an opening's length: no random move at all, and a third of the temperature


class FullWidthSettings(BufferedKind):
    kind: Literal["full_width"]
    full_width: bool
    trace_decay: Share
    trace_fade: Scale
    temperature: Scale
    epsilon: Share
    opening_moves: Opening
    augment: bool
    serious_games: Share = 0.0
    optimizer: Literal["adam", "muon"] = "adam"

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.trace_decay and not self.full_width:
            raise ValueError("a λ-return needs every move's value; set trace_decay = 0 or full_width = true")
        return self

    def check(self, game: Game, network: NetworkKind) -> None:
        self.neural(network)
        if not game.longest_duel:
            raise InputError(f"the full_width learner is for connect4, not {game.name}; lookahead takes any game")

    def make(
        self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int
    ) -> "FullWidthLearner":
        from dqn_games.learners.fit import Fit

        trained = self.neural(network).for_training(game, game.actions, rng, threads)
        fit = Fit(trained, self.optimizer)
        return FullWidthLearner(self, game, fit, Replay(self.buffer_size), games, rng)


def move_targets(game: Game, state: State, moves: Array, q: QFunction, gamma: float, rng: Rng) -> tuple[Array, Array]:
    """A target [B, A] for each move that `moves` marks, from max Q of its child; -inf for the others.

    The rules give the value instead where a move ends the game or lets the opponent win at once.
    The second result marks those last moves.
    """
    made = children(game, state, rng, moves)
    replies = children(game, made.after, rng)
    loses = np.bincount(replies.parents[replies.rewards > 0], minlength=len(made.after)) > 0
    values, open_ = loses.astype(np.float32), np.flatnonzero(~made.after.done & ~loses)
    open_ = np.resize(open_, -(-len(open_) // 32) * 32)  # oneDNN compiles its kernels again for each new batch size
    going = made.after[open_]
    values[open_] = best_values(q.values(going), going)
    targets, blunders = np.full(moves.shape, -np.inf, np.float32), np.zeros(moves.shape, bool)
    targets[moves], blunders[moves] = backup(made.rewards, gamma * made.signs, values), loses
    return targets, blunders


class FullWidthLearner(BufferedLearner):
    def __init__(
        self, settings: FullWidthSettings, game: Game, fit: "Fit", replay: Replay, games: int, rng: Rng
    ) -> None:
        super().__init__(settings, fit.network, replay, rng)
        self.epsilon, self._settings, self._game = settings.epsilon, settings, game
        self._fit, self._sight = fit, fit.network.encoder
        seen = self._sight.example()
        # The games in progress. They enter the replay when they end, since a λ-return looks forward.
        self._games: dict[str, Array] = {
            "board": np.zeros((games, game.longest_duel, *seen.shape[1:]), seen.dtype),
            "targets": np.zeros((games, game.longest_duel, game.actions), np.float32),
            "action": np.zeros((games, game.longest_duel), np.int32),
            "length": np.zeros(games, np.int32),
            "opening": self._openings(games),
        }

    def act(self, state: State) -> Array:
        """A softmax over the moves' targets, or in the opening and with probability ε a random move."""
        settings, games, rng = self._settings, self._games, self._rng
        if settings.full_width:
            values, blunders = move_targets(self._game, state, state.legal, self.q, settings.gamma, rng)
        else:
            values, blunders = self.q.values(state), np.zeros_like(state.legal)
        serious = games["opening"] == _SERIOUS
        temperature = np.float32(settings.temperature) / np.where(serious, 3, 1).astype(np.float32)[:, None]
        actions = masked_argmax(values / temperature + rng.gumbel(size=values.shape), state.legal)

        # Random moves avoid losing at once, or few long openings would reach a position worth learning.
        safe = state.legal & ~blunders
        random = (games["length"] < games["opening"]) | (rng.random(len(state)) < settings.epsilon)
        actions = np.where(random & ~serious & safe.any(axis=1), random_choice(safe, rng), actions)

        if not settings.full_width:
            played = np.eye(self._game.actions, dtype=bool)[actions]
            values, _ = move_targets(self._game, state, played, self.q, settings.gamma, rng)
        now = (np.arange(len(state)), games["length"])
        games["board"][now], games["targets"][now], games["action"][now] = self._sight.observe(state), values, actions
        return actions

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        settings, games = self._settings, self._games
        games["length"] += 1
        for n in np.flatnonzero(after.done):
            boards, targets, played = (games[name][n, : games["length"][n]] for name in ("board", "targets", "action"))
            made, discounts = (np.arange(len(played)), played), np.full(len(played), -settings.gamma)
            own, best = targets[made], targets.max(axis=1)
            targets[made], _ = lambda_returns(
                own, own, best, 0 * discounts, discounts, settings.trace_decay, settings.trace_fade, 1.0
            )
            self.replay.extend({"board": boards, "targets": targets})
        games["length"][after.done] = 0
        games["opening"][after.done] = self._openings(after.done.sum())
        if step >= settings.learning_starts:
            self.count_moves(len(before))

    def update(self, batch: dict[str, Array], rate: float) -> tuple[float, float]:
        if self._settings.augment:
            self._sight.augment(batch["board"], batch["targets"])
        return self._fit(batch["board"], batch["targets"], rate)

    def get_state(self) -> NestedDict:
        return {**super().get_state(), "games": dict(self._games)}

    def set_state(self, state: NestedDict) -> None:
        super().set_state(state)
        self._games = {name: array.copy() for name, array in state["games"].items()}

    def _openings(self, games: int) -> Array:
        """Each new game's count of random moves. Serious games practise the few lines that good players reach."""
        lengths = self._rng.integers(self._settings.opening_moves + 1, size=games)
        if self._settings.serious_games:
            lengths[self._rng.random(games) < self._settings.serious_games] = _SERIOUS
        return lengths
