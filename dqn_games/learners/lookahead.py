"""Self-play that tries every move by the rules, with one network for both seats: `strong` for any game.

Without chance the network values positions, and a move is worth what its child is, so nothing depends on how moves
are numbered. With chance one child is only a sample, so the network values moves, and learns their averages.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import numpy as np

from dqn_games.games.contract import Game, State
from dqn_games.games.moves import as_mover_sees, backup, best_values, children
from dqn_games.games.statistics import game_statistics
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
    from dqn_games.networks.graph import Network


class LookaheadSettings(BufferedKind):
    kind: Literal["lookahead"]
    values: Literal["positions", "moves"]
    trace_decay: Share
    trace_fade: Scale
    horizon: Span
    temperature: Scale
    epsilon: Share
    opening_moves: Opening
    augment: bool

    def check(self, game: Game, network: NetworkKind) -> None:
        self.neural(network)
        if not game.rewinds:
            raise InputError(f"the lookahead learner tries every move, and {game.name} cannot take one back")
        if self.values == "positions" and game_statistics(game).chance:
            raise InputError(f'{game.name} has chance in it, so learner.values must be "moves"')

    def memory(self, game: Game, network: NetworkKind, games: int) -> dict[str, int]:
        needed = {**super().memory(game, network, games), **network.memory(game, self.outputs(game), self.batch_size)}
        return {
            **needed,
            "parallel_games": round(needed["parallel_games"] * (1 + game_statistics(game).branching / 32)),
        }

    def make(
        self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int
    ) -> "LookaheadLearner":
        from dqn_games.learners.fit import Fit

        fit = Fit(self.neural(network).for_training(game, self.outputs(game), rng, threads))
        return LookaheadLearner(self, game, fit, Replay(self.buffer_size), games, rng)

    def for_play(self, game: Game, network: NetworkKind) -> QFunction:
        return self.q_function(game, network.for_play(game, self.outputs(game)))

    def q_function(self, game: Game, network: QFunction) -> QFunction:
        return ThroughChildren(self, game, network) if self.values == "positions" else network

    def outputs(self, game: Game) -> int:
        return 1 if self.values == "positions" else game.actions


def move_targets(
    settings: LookaheadSettings, game: Game, state: State, network: Callable[[State], Array], rng: Rng
) -> Array:
    """Each legal move played once, and backed up from its child: [B, A], with 0 for an illegal move."""
    of_positions = settings.values == "positions"
    moves = children(game, state, rng, to_value=of_positions)
    outputs = network(moves.after)
    values = outputs[:, 0] if of_positions else best_values(outputs, moves.after)
    targets = np.zeros(state.legal.shape, np.float32)
    targets[state.legal] = backup(moves.rewards, settings.gamma * moves.signs, values)
    return targets


class ThroughChildren:
    """The Q-function of a network that values positions."""

    def __init__(self, settings: LookaheadSettings, game: Game, network: QFunction) -> None:
        self._settings, self._game, self._network = settings, game, network
        self.get_state, self.set_state = network.get_state, network.set_state

    def values(self, state: State) -> Array:
        parts = [state[start : start + 1024] for start in range(0, max(1, len(state)), 1024)]
        rng = np.random.default_rng(0)
        return np.concatenate(
            [move_targets(self._settings, self._game, part, self._network.values, rng) for part in parts]
        )


class FewSizes:
    """A network in training. oneDNN compiles and keeps a kernel for every size of batch, so sizes are rounded up."""

    def __init__(self, network: "Network") -> None:
        self._network, self.get_state, self.set_state = network, network.get_state, network.set_state

    def values(self, state: State) -> Array:
        seen = self._network.encoder.observe(state)
        padded = np.pad(seen, [(0, -len(seen) % 128)] + [(0, 0)] * (seen.ndim - 1), mode="edge")
        return self._network.outputs(padded)[: len(seen)]


class LookaheadLearner(BufferedLearner):
    """Moves enter the replay `horizon` at a time, since a λ-return looks forward."""

    def __init__(
        self, settings: LookaheadSettings, game: Game, fit: "Fit", replay: Replay, games: int, rng: Rng
    ) -> None:
        self._outputs = FewSizes(fit.network)
        super().__init__(settings, settings.q_function(game, self._outputs), replay, rng)
        self.epsilon, self._settings, self._game, self._fit = settings.epsilon, settings, game, fit
        self._network, self._scale = fit.network, fit.network.settings.output_scale
        seen, size = fit.network.encoder.example(), (games, settings.horizon)
        self._recent: dict[str, Array] = {
            "board": np.zeros((*size, *seen.shape[1:]), seen.dtype),
            "targets": np.zeros((*size, fit.network.width), np.float32),
            "action": np.zeros(size, np.int32),
            **{name: np.zeros(size, np.float32) for name in ("target", "played", "best", "reward", "discount")},
        }
        self._opening = rng.integers(settings.opening_moves + 1, size=games)  # each game's random moves to come
        self._moves = 0

    def act(self, state: State) -> Array:
        """A softmax over Q, or in the opening and with probability ε a random move."""
        settings, rng = self._settings, self._rng
        targets = move_targets(settings, self._game, state, self._outputs.values, rng)
        q = targets if settings.values == "positions" else self._network.values(state)
        noisy = np.full(q.shape, -np.inf)
        noisy[state.legal] = q[state.legal] / (settings.temperature * self._scale) + rng.gumbel(size=state.legal.sum())
        actions = masked_argmax(noisy, state.legal)
        random = (self._opening > 0) | (rng.random(len(state)) < settings.epsilon)
        actions[random] = random_choice(state.legal[random], rng)

        chosen = (np.arange(len(state)), actions)
        self._note(board=self._network.encoder.observe(state), action=actions, target=targets[chosen])
        self._note(played=q[chosen], best=best_values(q, state))
        if settings.values == "moves":
            self._note(targets=np.where(state.legal, targets, -np.inf))
        return actions

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        settings, over = self._settings, after.over
        rewards, signs = as_mover_sees(before, after)
        # The move before a cut keeps its one-step target, which bootstraps; only the return stops there.
        self._note(reward=rewards, discount=settings.gamma * signs * ~over)
        if (slot := self._moves % settings.horizon) < settings.horizon - 1:
            # With chance, a move's target is another sample than the one played. A return that follows the games
            # that go on must follow those that end too, or it would miss every lucky win.
            targets = self._recent["target"][:, slot]
            targets += settings.trace_decay * after.done * (rewards - targets)
        self._opening -= 1
        self._opening[over] = self._rng.integers(settings.opening_moves + 1, size=over.sum())
        self._moves += 1
        if self._moves % settings.horizon == 0:
            self.replay.extend(self._lessons())
        if step >= settings.learning_starts:
            self.count_moves(len(before))

    def update(self, batch: dict[str, Array], rate: float) -> tuple[float, float]:
        if self._settings.augment:
            self._network.encoder.augment(batch["board"], batch["targets"])
        return self._fit(batch["board"], batch["targets"], rate)

    def get_state(self) -> NestedDict:
        return {**super().get_state(), "recent": dict(self._recent), "opening": self._opening, "moves": self._moves}

    def set_state(self, state: NestedDict) -> None:
        super().set_state(state)
        self._recent = {name: array.copy() for name, array in state["recent"].items()}
        self._opening, self._moves = state["opening"].copy(), state["moves"]

    def _note(self, **columns: Array) -> None:
        for name, column in columns.items():
            self._recent[name][:, self._moves % self._settings.horizon] = column

    def _lessons(self) -> dict[str, Array]:
        """The games' recent moves, laid end to end, with their returns as targets."""
        settings = self._settings
        self._recent["discount"][:, -1] = 0
        moves = {name: array.reshape(-1, *array.shape[2:]) for name, array in self._recent.items()}
        decay, fade = settings.trace_decay, settings.trace_fade * self._scale
        returns, values = lambda_returns(
            moves["target"], moves["played"], moves["best"], moves["reward"], moves["discount"], decay, fade, np.inf
        )
        if settings.values == "positions":
            moves["targets"][:, 0] = values
        else:
            moves["targets"][np.arange(len(returns)), moves["action"]] = returns
        return {"board": moves["board"], "targets": moves["targets"]}
