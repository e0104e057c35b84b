"""The learner of λ-returns. One network plays every seat, and values each position from the mover's side.

1. `act` chooses a move in each game, and notes the values that it saw.
2. `observe` notes what the move paid. When a game has made `horizon` moves, their λ-returns are worked out from the
   last move back to the first, and they enter the replay.
3. `learn` fits the network to batches from the replay.

A position gives a target for the move played, which costs one pass of the network. Or it gives one for every move,
which costs a step of the rules and a pass for each: see `lookahead.py`. Either way, the move played gets the λ-return.
"""

from abc import abstractmethod
from dataclasses import asdict
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from dqn_games.games.contract import OpaqueGame
from dqn_games.games.encoders import planes_of
from dqn_games.games.game import Game, State
from dqn_games.games.moves import as_mover_sees, backup, best_values
from dqn_games.games.statistics import game_statistics
from dqn_games.learners.contract import Progress
from dqn_games.learners.fit import Fit
from dqn_games.learners.in_progress import WaitingMoves, from_format_1
from dqn_games.learners.kind import BufferedKind
from dqn_games.learners.lookahead import Lookahead, ThroughChildren, move_targets
from dqn_games.learners.replay import Replay
from dqn_games.networks.contract import NetworkKind, QFunction
from dqn_games.networks.graph import Network
from dqn_games.support.arrays import Array, NestedDict, Rng, compiled, masked_argmax, random_choice
from dqn_games.support.errors import InputError
from dqn_games.support.settings import Opening, Scale, Share, Span


class Method(NamedTuple):
    """The choices in which the kinds of this learner differ."""

    every_move: bool  # every legal move gets a target, and not only the move played
    values: Literal["moves", "positions", "cells"]  # what the network has an output for
    horizon: int  # the most moves that a return looks ahead, or 0 for a duel
    optimizer: str = "adam"
    serious_games: float = 0.0  # the share of games with no random move, played at a third of the temperature

    @property
    def duel(self) -> bool:
        """In a duel, such as Connect Four, seats alternate without chance until one wins 1. Returns run to its end."""
        return self.horizon == 0

    @property
    def wide(self) -> bool:
        """It tries every move of any game, so it may meet thousands of actions, and any number of children."""
        return self.every_move and not self.duel


class ReturnsLearner:
    def __init__(self, settings: "ReturnsSettings", game: Game, fit: Fit, games: int, rng: Rng) -> None:
        self._settings, self._method = settings, settings.method
        self._game, self._fit, self._rng = game, fit, rng
        method, network = self._method, fit.network

        self.q = network if method.values == "moves" else settings.q_function(game, fit.padded)
        self.epsilon = settings.epsilon
        self.progress = Progress()
        self.replay = Replay(settings.buffer_size)
        self._unlearned_moves = 0

        self._encoder = network.encoder
        self._lookahead = Lookahead(settings.gamma, of_positions=method.values == "positions", replies=method.duel)
        self._gamma = np.float64(settings.gamma) if method.duel else np.float32(settings.gamma)
        self._scale = 1.0 if method.duel else network.settings.output_scale  # the usual size of a return
        bounded = method.duel or (network.settings.output == "tanh" and not method.every_move)
        self._largest_return = self._scale if bounded else np.inf

        self._waiting = WaitingMoves(self._notes_of_a_move(), games, method.horizon or game.longest_duel)
        self._opening = np.zeros(games, int)  # for each game, the random moves that are still to come
        self._serious = np.zeros(games, bool)
        self._plan_games(np.ones(games, bool))

    def act(self, state: State) -> Array:
        if self._method.every_move:
            targets, blunders = move_targets(self._lookahead, self._game, state, self._fit.padded.values, self._rng)
            # With chance, a child is only one sample, so the network's own Q is the better guide.
            children_are_certain = self._method.duel or self._method.values == "positions"
            q = targets if children_are_certain else self.q.values(state)
            # Random moves avoid losing at once, or few long openings would reach a position worth learning.
            actions = self._choose(q, state.legal, safe=state.legal & ~blunders)
            self._waiting.note(target=_of_actions(targets, actions))
            if self._method.values == "moves":
                self._waiting.note(targets=targets)
        else:
            q = self.q.values(state)
            actions = self._choose(q, state.legal, safe=state.legal)
            self._waiting.note(seat=state.to_move)
        self._waiting.note(board=self._encoder.observe(state), action=actions)
        self._waiting.note(played=_of_actions(q, actions), best=best_values(q, state))
        return actions

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        waiting = self._waiting
        rewards, signs = as_mover_sees(before, after)
        discounts = self._gamma * signs
        at_horizon = waiting.at_last_move
        # A return that has to stop before its game is finished ends with the one-step target.
        stops_early = (at_horizon | after.truncated) & ~after.done

        if self._method.every_move:
            # With chance, a move's target is another sample than the one played. A return that follows the games
            # that go on must follow those that end too, or it would miss every lucky win.
            targets = waiting.noted("target")
            follows_the_end = after.done & ~at_horizon
            waiting.note(target=targets + self._settings.trace_decay * follows_the_end * (rewards - targets))
        elif stops_early.any():
            unfinished = after[stops_early]
            rest = best_values(self.q.values(unfinished), unfinished)
            rewards[stops_early] = backup(rewards[stops_early], discounts[stops_early], rest)
        discounts[stops_early] = 0
        waiting.note(reward=rewards, discount=discounts)
        waiting.end_move()

        ready = after.over if self._method.duel else at_horizon
        if ready.any():
            self.replay.extend(self._records_of(waiting.take(ready)))
        self._opening -= 1
        self._plan_games(after.over)
        if step >= self._settings.learning_starts and len(self.replay) >= self._settings.batch_size:
            self._unlearned_moves += len(before)

    def learn(self, step: int) -> None:
        owed, self._unlearned_moves = divmod(self._unlearned_moves, self._settings.moves_per_update)
        for _ in range(owed):
            batch = self.replay.sample(self._settings.batch_size, self._rng)
            if self._settings.augment:
                self._augment(batch)
            loss, mean_q = self._fit(batch["board"], self._targets_of(batch), self._settings.rate_at(step))
            self.progress.add(loss, mean_q)

    def get_state(self) -> NestedDict:
        return {
            "q": self.q.get_state(),
            "progress": asdict(self.progress),
            "replay": self.replay.get_state(),
            "unlearned_moves": self._unlearned_moves,
            "rng": self._rng.bit_generator.state,
            "waiting": self._waiting.get_state(),
            "opening": self._opening,
            "serious": self._serious,
        }

    def set_state(self, state: NestedDict) -> None:
        if "waiting" not in state:
            state = from_format_1(state, self._settings.gamma, self._method.every_move)
        self.q.set_state(state["q"])
        self.progress = Progress(**state["progress"])
        self.replay.set_state(state["replay"])
        self._unlearned_moves = state["unlearned_moves"]
        self._rng.bit_generator.state = state["rng"]
        self._waiting.set_state(state["waiting"])
        self._opening[:] = state["opening"]
        self._serious[:] = state["serious"]

    def _notes_of_a_move(self) -> dict[str, Array]:
        """Return an example of each thing that is noted of a move."""
        number = np.zeros((), np.float32)
        notes = {
            "board": self._encoder.example()[0],
            "action": np.zeros((), np.int32),
            "played": number,  # the value of the move played
            "best": number,  # the value of the best move
            "reward": number,
            "discount": np.zeros_like(self._gamma),
        }
        if not self._method.every_move:
            return {**notes, "seat": np.zeros((), np.int16)}
        if self._method.values == "moves":
            notes["targets"] = np.zeros(self._game.actions, np.float32)
        return {**notes, "target": number}  # the one-step target of the move played

    def _plan_games(self, new: Array) -> None:
        """Give each `new` game the length of its random opening. Serious games practise good players' lines instead."""
        self._opening[new] = self._rng.integers(self._settings.opening_moves + 1, size=new.sum())
        if self._method.serious_games:
            self._serious[new] = self._rng.random(new.sum()) < self._method.serious_games

    def _choose(self, q: Array, legal: Array, safe: Array) -> Array:
        """Draw each move from a softmax of Q. In the opening, and with probability ε, take any `safe` move instead.

        Which random numbers are drawn and then not used changes no chance, but it decides the run that a seed gives.
        """
        rng = self._rng
        temperatures = np.full((len(q), 1), self._settings.temperature * self._scale, np.float32)
        temperatures[self._serious] /= 3
        # After Gumbel noise is added, the largest value is a draw from the softmax.
        drawn = legal if self._method.wide else np.ones_like(legal)
        noisy = np.full(q.shape, -np.inf)
        noisy[drawn] = (q / temperatures)[drawn] + rng.gumbel(size=drawn.sum())
        actions = masked_argmax(noisy, legal)

        explores = (self._opening > 0) | (rng.random(len(q)) < self.epsilon)
        explores &= ~self._serious & safe.any(axis=1)
        if self._method.duel:
            return np.where(explores, random_choice(safe, rng), actions)
        actions[explores] = random_choice(safe[explores], rng)
        return actions

    def _records_of(self, moves: dict[str, Array]) -> dict[str, Array]:
        """Work out the λ-returns of moves that have waited long enough, and return their records for the replay."""
        played, best, rewards, discounts = moves["played"], moves["best"], moves["reward"], moves["discount"]
        next_best = np.roll(best, -1)
        one_step = moves["target"] if self._method.every_move else backup(rewards, discounts, next_best)
        decay, fade = self._settings.trace_decay, self._settings.trace_fade * self._scale
        returns, values = lambda_returns(one_step, played, best, rewards, discounts, decay, fade, self._largest_return)

        if not self._method.every_move:
            return {"board": moves["board"], "seat": moves["seat"], "action": moves["action"], "return": returns}
        if self._method.values == "positions":
            return {"board": moves["board"], "targets": values.astype(np.float32)[:, None]}
        moves["targets"][np.arange(len(returns)), moves["action"]] = returns
        return {"board": moves["board"], "targets": moves["targets"]}

    def _augment(self, batch: dict[str, Array]) -> None:
        """Share a batch's rows evenly among the symmetries, and turn each row by its symmetry."""
        for n, symmetry in enumerate(self._game.symmetries):
            rows = slice(n, None, 1 + len(self._game.symmetries))
            batch["board"][rows] = self._encoder.turned(batch["board"][rows], symmetry)
            if not self._method.every_move:
                batch["action"][rows] = np.argsort(symmetry.actions)[batch["action"][rows]]
            elif self._method.values == "moves":
                batch["targets"][rows] = batch["targets"][rows, symmetry.actions]

    def _targets_of(self, batch: dict[str, Array]) -> Array:
        """Return a target for each of the network's outputs [B, outputs], or -inf for one that is not to be fitted."""
        if self._method.every_move:
            return batch["targets"]
        outputs = batch["action"]
        if self._method.values == "cells":
            outputs = planes_of(self._game).output_of_action[batch["seat"], batch["action"]]
        targets = np.full((len(outputs), self._fit.network.width), -np.inf, np.float32)
        targets[np.arange(len(outputs)), outputs] = batch["return"]
        return targets


def _of_actions(values: Array, actions: Array) -> Array:
    """Return each row's value for its action: [B, A], [B] -> [B]."""
    return np.asarray(values[np.arange(len(actions)), actions])


_backup = compiled(backup)


@compiled
def lambda_returns(
    targets: Array,
    played: Array,
    best: Array,
    rewards: Array,
    discounts: Array,
    decay: float,
    fade: float,
    bound: float,
) -> tuple[Array, Array]:
    """For T moves in a row, each argument [T]: the return G of each move, and V of the position that it was made in.

        G(t) = (1 - λ) · target(t) + λ · (reward(t) + discount(t) · V(t+1))
        V(t) = best(t) + trust(t) · (G(t) - played(t))

    `played` and `best` are the values of the move made and of the best one. `trust` = exp((played - best) / fade) is
    1 for a best move, and fades for one that explored. A discount of 0 marks a game's last move: its G is its target.
    G is held within ±`bound`.
    """
    returns, values = targets.copy(), np.zeros(len(targets))
    for t in range(len(targets) - 1, -1, -1):
        if t + 1 < len(targets) and discounts[t] != 0:
            mixed = (1 - decay) * targets[t] + decay * _backup(rewards[t], discounts[t], values[t + 1])
            returns[t] = min(bound, max(-bound, mixed))
        values[t] = best[t] + np.exp((played[t] - best[t]) / fade) * (returns[t] - played[t])
    return returns, values


class ByAction:
    """The Q-function of a network whose outputs go cell by cell, as the mover sees the board."""

    def __init__(self, game: Game, network: QFunction) -> None:
        self._network, self._output_of_action = network, planes_of(game).output_of_action
        self.neural_network = network.neural_network
        self.get_state, self.set_state = network.get_state, network.set_state

    def values(self, state: State) -> Array:
        return np.take_along_axis(self._network.values(state), self._output_of_action[state.to_move], axis=1)


class ReturnsSettings(BufferedKind):
    trace_decay: Share
    trace_fade: Scale
    temperature: Scale
    epsilon: Share
    opening_moves: Opening
    augment: bool
    reward: ClassVar[str] = "score"
    overlap: ClassVar[bool] = False

    @property
    @abstractmethod
    def method(self) -> Method:
        """Each `kind` below fixes some of these choices, and has settings for the others."""

    def check(self, game: Game, network: NetworkKind) -> None:
        neural, method = self.neural(network), self.method
        if method.duel and not game.longest_duel:
            raise InputError(f"the {self.kind} learner is for connect4, not {game.name}; lookahead takes any game")
        if method.every_move and not game.rewinds:
            raise InputError(f"the {self.kind} learner tries every move, and {game.name} cannot take one back")
        if method.values == "positions" and game_statistics(game).chance:
            raise InputError(f'{game.name} has chance in it, so learner.values must be "moves"')
        if method.values == "positions" and neural.mirror and isinstance(game, OpaqueGame):
            raise InputError(
                f"network.mirror needs a mirrored or rotated board to try moves on, and {game.name} cannot make one"
            )
        if method.values == "cells" and neural.encoder != "grid":
            raise InputError('the cells learner needs network.encoder = "grid"')
        if method.values == "cells" and not planes_of(game).grid.has_moves_at_cells:
            raise InputError(f"the cells learner needs moves that are made at cells, unlike those of {game.name}")

    def memory(self, game: Game, network: NetworkKind, games: int) -> dict[str, int]:
        """Saving holds a second copy of the replay."""
        needed = super().memory(game, network, games) | network.memory(game, self._outputs(game), self.batch_size)
        if self.method.wide:
            needed["parallel_games"] = round(needed["parallel_games"] * (1 + game_statistics(game).branching / 32))
        if self.method.values == "cells":
            position = 2 * (int(np.prod(game.shape)) + game.actions)
            needed["learner.buffer_size"] = 2 * self.buffer_size * position
            needed["parallel_games"] = 2 * games * self.method.horizon * position
        return needed

    def make(self, game: Game, network: NetworkKind, seat: int, games: int, rng: Rng, threads: int) -> ReturnsLearner:
        trained = Network(self.neural(network), game, self._outputs(game), rng, threads)
        fit = Fit(trained, self.method.optimizer, batch_multiple=128 if self.method.wide else 32)
        return ReturnsLearner(self, game, fit, games, rng)

    def for_play(self, game: Game, network: NetworkKind) -> QFunction:
        return self.q_function(game, network.for_play(game, self._outputs(game)))

    def q_function(self, game: Game, network: QFunction) -> QFunction:
        """Return what turns the network's outputs into a Q for each action."""
        if self.method.values == "positions":
            return ThroughChildren(self.gamma, game, network)
        if self.method.values == "cells":
            return ByAction(game, network)
        return network

    def _outputs(self, game: Game) -> int:
        if self.method.values == "positions":
            return 1
        if self.method.values == "cells":
            return planes_of(game).grid.outputs
        return game.actions


class FullWidthSettings(ReturnsSettings):
    """This kind is for Connect Four. When it tries a move, the rules also look for a reply that wins at once."""

    kind: Literal["full_width"]
    full_width: bool
    horizon: ClassVar[int] = 0
    values: ClassVar[str] = "moves"
    serious_games: Share = 0.0
    optimizer: Literal["adam", "muon"] = "adam"

    @property
    def method(self) -> Method:
        return Method(self.full_width, "moves", horizon=0, optimizer=self.optimizer, serious_games=self.serious_games)


class LookaheadSettings(ReturnsSettings):
    """This kind tries every move of any game. If it values positions, nothing depends on how moves are numbered."""

    kind: Literal["lookahead"]
    values: Literal["positions", "moves"]
    horizon: Span

    @property
    def method(self) -> Method:
        return Method(every_move=True, values=self.values, horizon=self.horizon)


class CellsSettings(ReturnsSettings):
    """This kind is for games on a grid. One pass of the network gives every cell's Q, however many moves are legal."""

    kind: Literal["cells"]
    values: ClassVar[str] = "cells"
    horizon: Span
    optimizer: Literal["adam", "muon"]

    @property
    def method(self) -> Method:
        return Method(every_move=False, values="cells", horizon=self.horizon, optimizer=self.optimizer)
