"""Self-play for games on a grid: one network gives every cell's Q at once, and learns from the moves that it plays.

A move costs one step of the rules and one pass of the network, however many moves were legal.
"""

from typing import TYPE_CHECKING, Literal

import numpy as np

from dqn_games.games.contract import Game, State
from dqn_games.games.moves import as_mover_sees, backup, best_values
from dqn_games.games.planes import planes_of
from dqn_games.games.symmetries import symmetries_of
from dqn_games.learners.buffered import BufferedLearner
from dqn_games.learners.kind import BufferedKind
from dqn_games.learners.replay import Replay
from dqn_games.learners.returns import lambda_returns
from dqn_games.networks.contract import NetworkKind, QFunction
from dqn_games.support.arrays import Array, NestedDict, Rng, masked_argmax, random_choice
from dqn_games.support.errors import InputError
from dqn_games.support.settings import Opening, Scale, Share, Span

if TYPE_CHECKING:
    from dqn_games.learners.fit import Fit


class CellsSettings(BufferedKind):
    kind: Literal["cells"]
    trace_decay: Share
    trace_fade: Scale
    horizon: Span
    temperature: Scale
    epsilon: Share
    opening_moves: Opening
    augment: bool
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
        self._symmetries = symmetries_of(game) if settings.augment else []
        seen, size = self._encoder.example(), (games, settings.horizon)
        self._recent: dict[str, Array] = {
            "board": np.zeros((*size, *seen.shape[1:]), seen.dtype),
            **{name: np.zeros(size, np.int16) for name in ("seat", "action")},
            **{name: np.zeros(size, np.float32) for name in ("played", "best", "reward", "discount")},
        }
        self._opening = rng.integers(settings.opening_moves + 1, size=games)  # each game's random moves to come
        self._moves = 0

    def act(self, state: State) -> Array:
        """Draw each move from a softmax of Q, or in the opening and with probability ε at random."""
        settings, rng = self._settings, self._rng
        q = self.q.values(state)
        actions = masked_argmax(q / (settings.temperature * self._scale) + rng.gumbel(size=q.shape), state.legal)
        random = (self._opening > 0) | (rng.random(len(state)) < settings.epsilon)
        actions[random] = random_choice(state.legal[random], rng)

        played = q[np.arange(len(state)), actions]
        self._note(board=self._encoder.observe(state), seat=state.to_move, action=actions)
        self._note(played=played, best=best_values(q, state))
        return actions

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        settings = self._settings
        rewards, signs = as_mover_sees(before, after)
        discounts = settings.gamma * signs
        # Where a return has to stop before its game is finished, the network's value stands for the rest.
        horizon_reached = (self._moves + 1) % settings.horizon == 0
        stops = ~after.done & (after.truncated | horizon_reached)
        if stops.any():
            rest = best_values(self.q.values(after[stops]), after[stops])
            rewards[stops], discounts[stops] = backup(rewards[stops], discounts[stops], rest), 0
        self._note(reward=rewards, discount=discounts)

        self._moves += 1
        self._opening -= 1
        self._opening[after.over] = self._rng.integers(settings.opening_moves + 1, size=after.over.sum())
        if horizon_reached:
            self.replay.extend(self._with_returns())
        if step >= settings.learning_starts:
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
        return {**super().get_state(), "recent": dict(self._recent), "opening": self._opening, "moves": self._moves}

    def set_state(self, state: NestedDict) -> None:
        super().set_state(state)
        self._recent = {name: array.copy() for name, array in state["recent"].items()}
        self._opening, self._moves = state["opening"].copy(), state["moves"]

    def _note(self, **columns: Array) -> None:
        for name, column in columns.items():
            self._recent[name][:, self._moves % self._settings.horizon] = column

    def _with_returns(self) -> dict[str, Array]:
        """Lay the games' recent moves end to end, and give each its λ-return."""
        settings = self._settings
        moves = {name: array.reshape(-1, *array.shape[2:]) for name, array in self._recent.items()}
        played, best, rewards, discounts = moves["played"], moves["best"], moves["reward"], moves["discount"]
        one_step = backup(rewards, discounts, np.roll(best, -1))
        bound = self._scale if self._fit.network.settings.output == "tanh" else np.inf
        fade = settings.trace_fade * self._scale
        returns, _ = lambda_returns(one_step, played, best, rewards, discounts, settings.trace_decay, fade, bound)
        return {"board": moves["board"], "seat": moves["seat"], "action": moves["action"], "return": returns}
