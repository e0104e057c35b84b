"""Self-play for games on a grid: one network gives every cell's Q at once, and learns from the moves that it plays.

A move costs one step of the rules and one pass of the network, however many moves were legal.
"""

from typing import TYPE_CHECKING, Literal

import numpy as np

from dqn_games.games.contract import Game, State
from dqn_games.games.moves import as_mover_sees, backup, best_values
from dqn_games.games.planes import planes_of
from dqn_games.learners.buffered import BufferedLearner
from dqn_games.learners.in_progress import Recent, ReturnsKind
from dqn_games.learners.replay import Replay
from dqn_games.learners.returns import lambda_returns
from dqn_games.networks.contract import NetworkKind, QFunction
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax
from dqn_games.support.errors import InputError
from dqn_games.support.settings import Span

if TYPE_CHECKING:
    from dqn_games.learners.fit import Fit


class CellsSettings(ReturnsKind):
    kind: Literal["cells"]
    horizon: Span
    optimizer: Literal["adam", "muon"]

    def check(self, game: Game, network: NetworkKind) -> None:
        if self.neural(network).encoder != "grid":
            raise InputError('the cells learner needs network.encoder = "grid"')
        if not planes_of(game).grid.has_moves_at_cells:
            raise InputError(f"the cells learner needs moves that are made at cells, unlike those of {game.name}")

    def memory(self, game: Game, network: NetworkKind, games: int) -> dict[str, int]:
        """Saving holds a second copy of the replay."""
        position = 2 * (int(np.prod(game.shape)) + game.actions)
        return {
            "learner.buffer_size": 2 * self.buffer_size * position,
            "parallel_games": 2 * games * self.horizon * position,
            **network.memory(game, planes_of(game).grid.outputs, self.batch_size),
        }

    def make(self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int) -> "CellsLearner":
        from dqn_games.learners.fit import Fit

        trained = self.neural(network).for_training(game, planes_of(game).grid.outputs, rng, threads)
        return CellsLearner(self, game, Fit(trained, self.optimizer), games, rng)

    def for_play(self, game: Game, network: NetworkKind) -> QFunction:
        return ByAction(game, network.for_play(game, planes_of(game).grid.outputs))


class ByAction:
    """The Q-function of a network whose outputs go cell by cell, as the mover sees the board."""

    def __init__(self, game: Game, network: QFunction) -> None:
        self._network, self._output_of_action = network, planes_of(game).output_of_action
        self.get_state, self.set_state = network.get_state, network.set_state

    def values(self, state: State) -> Array:
        return np.take_along_axis(self._network.values(state), self._output_of_action[state.to_move], axis=1)


class CellsLearner(BufferedLearner):
    """Moves enter the replay `horizon` at a time, since a λ-return looks forward."""

    def __init__(self, settings: CellsSettings, game: Game, fit: "Fit", games: int, rng: Rng) -> None:
        super().__init__(settings, ByAction(game, fit.padded), Replay(settings.buffer_size), rng)
        self.epsilon, self._settings, self._fit = settings.epsilon, settings, fit
        self._encoder, self._scale = fit.network.encoder, fit.network.settings.output_scale
        self._output_of_action = planes_of(game).output_of_action
        self._symmetries = game.symmetries if settings.augment else []
        columns = {
            "board": self._encoder.example().repeat(games, axis=0),
            **dict.fromkeys(("seat", "action"), np.zeros(games, np.int16)),
            **dict.fromkeys(("played", "best", "reward", "discount"), np.zeros(games, np.float32)),
        }
        self._recent = Recent(columns, settings.horizon, settings.opening_moves, rng)

    def act(self, state: State) -> Array:
        """Draw each move from a softmax of Q, or in the opening and with probability ε at random."""
        q = self.q.values(state)
        noisy = q / (self._settings.temperature * self._scale) + self._rng.gumbel(size=q.shape)
        actions = self._recent.explored(masked_argmax(noisy, state.legal), state.legal, self.epsilon)
        self._recent.note(board=self._encoder.observe(state), seat=state.to_move, action=actions)
        self._recent.note(played=q[np.arange(len(state)), actions], best=best_values(q, state))
        return actions

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        rewards, signs = as_mover_sees(before, after)
        discounts = self._settings.gamma * signs
        # Where a return has to stop before its game is finished, the network's value stands for the rest.
        stops = ~after.done & (after.truncated | self._recent.at_last_move)
        if stops.any():
            rest = best_values(self.q.values(after[stops]), after[stops])
            rewards[stops], discounts[stops] = backup(rewards[stops], discounts[stops], rest), 0
        self._recent.note(reward=rewards, discount=discounts)

        if (moves := self._recent.advance(after.over)) is not None:
            self.replay.extend(self._with_returns(moves))
        if step >= self._settings.learning_starts:
            self.count_moves(len(before))

    def update(self, batch: dict[str, Array], rate: float) -> tuple[float, float]:
        """Move the Q of each move that was played toward its return. A batch is shared among the symmetries."""
        boards, actions = batch["board"], batch["action"]
        for n, symmetry in enumerate(self._symmetries):
            rows = slice(n, None, 1 + len(self._symmetries))
            boards[rows] = self._encoder.turned(boards[rows], symmetry)
            actions[rows] = np.argsort(symmetry.actions)[actions[rows]]
        targets = np.full((len(boards), self._fit.network.width), -np.inf, np.float32)
        targets[np.arange(len(boards)), self._output_of_action[batch["seat"], actions]] = batch["return"]
        return self._fit(boards, targets, rate)

    def get_state(self) -> NestedDict:
        return {**super().get_state(), **self._recent.get_state()}

    def set_state(self, state: NestedDict) -> None:
        super().set_state(state)
        self._recent.set_state(state)

    def _with_returns(self, moves: dict[str, Array]) -> dict[str, Array]:
        """Give each of the recent moves its λ-return."""
        settings = self._settings
        played, best, rewards, discounts = moves["played"], moves["best"], moves["reward"], moves["discount"]
        one_step = backup(rewards, discounts, np.roll(best, -1))
        bound = self._scale if self._fit.network.settings.output == "tanh" else np.inf
        fade = settings.trace_fade * self._scale
        returns, _ = lambda_returns(one_step, played, best, rewards, discounts, settings.trace_decay, fade, bound)
        return {"board": moves["board"], "seat": moves["seat"], "action": moves["action"], "return": returns}
