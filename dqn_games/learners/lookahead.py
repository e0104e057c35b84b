"""Self-play that tries every move by the rules, with one network for both seats.

Each move gets a target from the position that it leads to, its child. Two kinds of settings run this one learner:

- `lookahead`, for any game. Without chance the network values positions, and a move is worth what its child is, so
  nothing depends on how moves are numbered. With chance one child is only a sample, so the network values moves.
- `full_width`, for Connect Four. The network values moves, and the rules also look for a reply that wins at once.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from dqn_games.games.contract import Game, OpaqueGame, State
from dqn_games.games.moves import backup, best_values, children
from dqn_games.games.statistics import game_statistics
from dqn_games.learners.buffered import BufferedLearner
from dqn_games.learners.in_progress import Choice, ReturnsKind, ToEnd, ToHorizon
from dqn_games.learners.replay import Replay
from dqn_games.networks.contract import NetworkKind, QFunction
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError
from dqn_games.support.settings import Share, Span

if TYPE_CHECKING:
    from dqn_games.learners.fit import Fit


class Lookahead(NamedTuple):
    """How moves are tried, and chosen."""

    gamma: float
    of_positions: bool = False  # the network values positions, not moves
    replies: bool = False  # the rules decide a move that lets the opponent win at once
    every_move: bool = True  # else only the move played gets a target
    chooses_by_targets: bool = True  # else by the network's own Q


def move_targets(
    how: Lookahead, game: Game, state: State, moves: Array, network: Callable[[State], Array], rng: Rng
) -> tuple[Array, Array]:
    """Return a target [B, A] for each move that `moves` marks, and -inf for the others.

    The second result marks the moves that are known to let the opponent win at once.
    """
    made = children(game, state, rng, moves, to_value=how.of_positions)
    loses = np.zeros(len(made.after), bool)
    if how.replies:
        replies = children(game, made.after, rng)
        loses[replies.parents[replies.rewards > 0]] = True
    undecided = ~made.after.done & ~loses if how.replies else slice(None)

    values, positions = loses.astype(np.float32), made.after[undecided]
    outputs = network(positions)
    values[undecided] = outputs[:, 0] if how.of_positions else best_values(outputs, positions)

    targets, blunders = np.full(moves.shape, -np.inf, np.float32), np.zeros(moves.shape, bool)
    targets[moves], blunders[moves] = backup(made.rewards, how.gamma * made.signs, values), loses
    return targets, blunders


class ThroughChildren:
    """The Q-function of a network that values positions. An illegal move gets 0."""

    def __init__(self, how: Lookahead, game: Game, network: QFunction) -> None:
        self._how, self._game, self._network = how, game, network
        self.get_state, self.set_state = network.get_state, network.set_state

    def values(self, state: State) -> Array:
        q, rng = np.zeros(state.legal.shape, np.float32), np.random.default_rng(0)
        for start in range(0, len(state), 1024):
            part = state[start : start + 1024]
            targets, _ = move_targets(self._how, self._game, part, part.legal, self._network.values, rng)
            q[start : start + 1024] = np.where(part.legal, targets, 0)
        return q


class LookaheadLearner(BufferedLearner):
    def __init__(
        self,
        settings: ReturnsKind,
        how: Lookahead,
        game: Game,
        fit: "Fit",
        in_progress: ToHorizon | ToEnd,
        rng: Rng,
    ) -> None:
        q = ThroughChildren(how, game, fit.padded) if how.of_positions else fit.network
        super().__init__(settings, q, Replay(settings.buffer_size), rng)
        self.epsilon, self._settings, self._how, self._game = settings.epsilon, settings, how, game
        self._fit, self._encoder, self._in_progress = fit, fit.network.encoder, in_progress

    def act(self, state: State) -> Array:
        how = self._how
        if how.every_move:
            targets, blunders = self._targets(state, state.legal)
            q = targets if how.chooses_by_targets else self.q.values(state)
            # Random moves avoid losing at once, or few long openings would reach a position worth learning.
            actions = self._in_progress.choose(q, state.legal, state.legal & ~blunders)
        else:
            q = self.q.values(state)
            actions = self._in_progress.choose(q, state.legal, state.legal)
            targets, _ = self._targets(state, np.eye(self._game.actions, dtype=bool)[actions])
        self._in_progress.note(state, Choice(self._encoder.observe(state), q, targets, actions))
        return actions

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        for records in self._in_progress.ready_records(before, after):
            self.replay.extend(records)
        if step >= self._settings.learning_starts:
            self.count_moves(len(before))

    def update(self, batch: dict[str, Array], rate: float) -> tuple[float, float]:
        if self._settings.augment:
            self._encoder.augment(batch["board"], batch["targets"])
        return self._fit(batch["board"], batch["targets"], rate)

    def get_state(self) -> NestedDict:
        return {**super().get_state(), **self._in_progress.get_state()}

    def set_state(self, state: NestedDict) -> None:
        super().set_state(state)
        self._in_progress.set_state(state)

    def _targets(self, state: State, moves: Array) -> tuple[Array, Array]:
        return move_targets(self._how, self._game, state, moves, self._fit.padded.values, self._rng)


class LookaheadSettings(ReturnsKind):
    kind: Literal["lookahead"]
    values: Literal["positions", "moves"]
    horizon: Span

    def check(self, game: Game, network: NetworkKind) -> None:
        neural = self.neural(network)
        if not game.rewinds:
            raise InputError(f"the lookahead learner tries every move, and {game.name} cannot take one back")
        if self.values == "positions" and game_statistics(game).chance:
            raise InputError(f'{game.name} has chance in it, so learner.values must be "moves"')
        if self.values == "positions" and neural.mirror and isinstance(game, OpaqueGame):
            raise InputError(
                f"network.mirror needs a mirrored or rotated board to try moves on, and {game.name} cannot make one"
            )

    def memory(self, game: Game, network: NetworkKind, games: int) -> dict[str, int]:
        needed = {**super().memory(game, network, games), **network.memory(game, self._outputs(game), self.batch_size)}
        return {
            **needed,
            "parallel_games": round(needed["parallel_games"] * (1 + game_statistics(game).branching / 32)),
        }

    def make(self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int) -> LookaheadLearner:
        from dqn_games.learners.fit import Fit

        neural, outputs = self.neural(network), self._outputs(game)
        fit = Fit(neural.for_training(game, outputs, rng, threads), batch_multiple=128)
        observations = fit.network.encoder.example().repeat(games, axis=0)
        in_progress = ToHorizon(self, self.horizon, neural.output_scale, observations, outputs, rng)
        return LookaheadLearner(self, self._how, game, fit, in_progress, rng)

    def for_play(self, game: Game, network: NetworkKind) -> QFunction:
        player = network.for_play(game, self._outputs(game))
        return ThroughChildren(self._how, game, player) if self.values == "positions" else player

    @property
    def _how(self) -> Lookahead:
        of_positions = self.values == "positions"
        return Lookahead(self.gamma, of_positions, chooses_by_targets=of_positions)

    def _outputs(self, game: Game) -> int:
        return 1 if self.values == "positions" else game.actions


class FullWidthSettings(ReturnsKind):
    kind: Literal["full_width"]
    full_width: bool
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

    def make(self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int) -> LookaheadLearner:
        from dqn_games.learners.fit import Fit

        fit = Fit(self.neural(network).for_training(game, game.actions, rng, threads), self.optimizer)
        observations = fit.network.encoder.example().repeat(games, axis=0)
        in_progress = ToEnd(self, game.longest_duel, self.serious_games, observations, game.actions, rng)
        how = Lookahead(self.gamma, replies=True, every_move=self.full_width)
        return LookaheadLearner(self, how, game, fit, in_progress, rng)
