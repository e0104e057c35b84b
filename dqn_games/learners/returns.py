"""The learner of λ-returns. One network plays every seat, and values each position from the mover's side.

1. `act` chooses a move in each game, and notes the values that it saw.
2. `observe` notes what the move paid. When a game has made `horizon` moves, their λ-returns are worked out from the
   last move back to the first, and they enter the replay.
3. `learn` fits the network to batches from the replay.

A position gives a target for the move played, which costs one pass of the network. Or it gives one for every move,
which costs a step of the rules and a pass for each: see `lookahead.py`. Either way, the move played gets the λ-return.
"""

from dataclasses import asdict

import numpy as np

from dqn_games.games.encoders import planes_of
from dqn_games.games.game import Game, State
from dqn_games.games.moves import as_mover_sees, backup, best_values
from dqn_games.learners.fit import Fit
from dqn_games.learners.lookahead import Lookahead, ThroughChildren, move_targets
from dqn_games.learners.replay import Replay
from dqn_games.learners.self_play import Progress
from dqn_games.learners.settings import ReturnsSettings
from dqn_games.networks.contract import QFunction
from dqn_games.networks.graph import Network
from dqn_games.support.arrays import Array, NestedDict, Rng, compiled, masked_argmax, random_choice


class WaitingMoves:
    """A λ-return looks forward, so each game's latest moves wait here until the later ones are known.

    What is noted of them is an array [games, capacity, ...] for each name.
    """

    def __init__(self, examples: dict[str, Array], games: int, capacity: int) -> None:
        """`examples` gives the shape and type of what is noted of one move."""
        self._columns = {name: np.zeros((games, capacity, *one.shape), one.dtype) for name, one in examples.items()}
        self._games, self._capacity = np.arange(games), capacity
        self._lengths = np.zeros(games, int)

    @property
    def at_last_move(self) -> Array:
        """bool [games]: the move being made is the last that there is room for."""
        return np.asarray(self._lengths == self._capacity - 1)

    def note(self, **columns: Array) -> None:
        """Note something [games, ...] about the move being made."""
        for name, column in columns.items():
            self._columns[name][self._games, self._lengths] = column

    def noted(self, name: str) -> Array:
        """Return what was noted about the move being made."""
        return np.asarray(self._columns[name][self._games, self._lengths])

    def end_move(self) -> None:
        self._lengths += 1

    def take(self, games: Array) -> dict[str, Array]:
        """Remove the moves of the games that `games` marks, and return them in order, one game after another."""
        filled = np.arange(self._capacity) < self._lengths[:, None]
        taken = np.nonzero(filled & games[:, None])
        self._lengths[games] = 0
        return {name: column[taken] for name, column in self._columns.items()}

    def get_state(self) -> NestedDict:
        return {"columns": dict(self._columns), "lengths": self._lengths}

    def set_state(self, state: NestedDict) -> None:
        for name, column in self._columns.items():
            column[:] = state["columns"][name]
        self._lengths[:] = state["lengths"]


class ReturnsLearner:
    """This learner plays every seat of N games."""

    def __init__(self, settings: ReturnsSettings, game: Game, network: Network, games: int, rng: Rng) -> None:
        self._settings, self._game, self._rng = settings, game, rng
        # In a duel, such as Connect Four, seats alternate without chance until one wins 1. Returns run to its end.
        self._duel = duel = settings.horizon == 0
        # Trying every move of any other game may meet thousands of actions, and any number of children.
        self._wide = settings.every_move and not duel
        self._fit = Fit(network, settings.optimizer, batch_multiple=128 if self._wide else 32)

        self.q = network if settings.values == "moves" else q_function_of(settings, game, self._fit.padded)
        self.epsilon = settings.epsilon
        self.progress = Progress()
        self.replay = Replay(settings.buffer_size)
        self._unlearned_moves = 0

        self._encoder = network.encoder
        self._lookahead = Lookahead(settings.gamma, of_positions=settings.values == "positions", replies=duel)
        self._gamma = np.float64(settings.gamma) if duel else np.float32(settings.gamma)
        self._scale = 1.0 if duel else network.settings.output_scale  # the usual size of a return
        bounded = duel or (network.settings.output == "tanh" and not settings.every_move)
        self._largest_return = self._scale if bounded else np.inf

        self._waiting = WaitingMoves(self._notes_of_a_move(), games, settings.horizon or game.longest_duel)
        self._opening = np.zeros(games, int)  # for each game, the random moves that are still to come
        self._serious = np.zeros(games, bool)
        self._plan_games(np.ones(games, bool))

    def act(self, state: State) -> Array:
        if self._settings.every_move:
            targets, blunders = move_targets(self._lookahead, self._game, state, self._fit.padded.values, self._rng)
            # With chance, a child is only one sample, so the network's own Q is the better guide.
            children_are_certain = self._duel or self._settings.values == "positions"
            q = targets if children_are_certain else self.q.values(state)
            # Random moves avoid losing at once, or few long openings would reach a position worth learning.
            actions = self._choose(q, state.legal, safe=state.legal & ~blunders)
            self._waiting.note(target=_of_actions(targets, actions))
            if self._settings.values == "moves":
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

        if self._settings.every_move:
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

        ready = after.over if self._duel else at_horizon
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
        if not self._settings.every_move:
            return {**notes, "seat": np.zeros((), np.int16)}
        if self._settings.values == "moves":
            notes["targets"] = np.zeros(self._game.actions, np.float32)
        return {**notes, "target": number}  # the one-step target of the move played

    def _plan_games(self, new: Array) -> None:
        """Give each `new` game the length of its random opening. Serious games practise good players' lines instead."""
        self._opening[new] = self._rng.integers(self._settings.opening_moves + 1, size=new.sum())
        if self._settings.serious_games:
            self._serious[new] = self._rng.random(new.sum()) < self._settings.serious_games

    def _choose(self, q: Array, legal: Array, safe: Array) -> Array:
        """Draw each move from a softmax of Q. In the opening, and with probability ε, take any `safe` move instead.

        Which random numbers are drawn and then not used changes no chance, but it decides the run that a seed gives.
        """
        rng = self._rng
        temperatures = np.full((len(q), 1), self._settings.temperature * self._scale, np.float32)
        temperatures[self._serious] /= 3
        # After Gumbel noise is added, the largest value is a draw from the softmax.
        drawn = legal if self._wide else np.ones_like(legal)
        noisy = np.full(q.shape, -np.inf)
        noisy[drawn] = (q / temperatures)[drawn] + rng.gumbel(size=drawn.sum())
        actions = masked_argmax(noisy, legal)

        explores = (self._opening > 0) | (rng.random(len(q)) < self.epsilon)
        explores &= ~self._serious & safe.any(axis=1)
        if self._duel:
            return np.where(explores, random_choice(safe, rng), actions)
        actions[explores] = random_choice(safe[explores], rng)
        return actions

    def _records_of(self, moves: dict[str, Array]) -> dict[str, Array]:
        """Work out the λ-returns of moves that have waited long enough, and return their records for the replay."""
        played, best, rewards, discounts = moves["played"], moves["best"], moves["reward"], moves["discount"]
        next_best = np.roll(best, -1)
        one_step = moves["target"] if self._settings.every_move else backup(rewards, discounts, next_best)
        decay, fade = self._settings.trace_decay, self._settings.trace_fade * self._scale
        returns, values = lambda_returns(one_step, played, best, rewards, discounts, decay, fade, self._largest_return)

        if not self._settings.every_move:
            return {"board": moves["board"], "seat": moves["seat"], "action": moves["action"], "return": returns}
        if self._settings.values == "positions":
            return {"board": moves["board"], "targets": values.astype(np.float32)[:, None]}
        moves["targets"][np.arange(len(returns)), moves["action"]] = returns
        return {"board": moves["board"], "targets": moves["targets"]}

    def _augment(self, batch: dict[str, Array]) -> None:
        """Share a batch's rows evenly among the symmetries, and turn each row by its symmetry."""
        for n, symmetry in enumerate(self._game.symmetries):
            rows = slice(n, None, 1 + len(self._game.symmetries))
            batch["board"][rows] = self._encoder.turned(batch["board"][rows], symmetry)
            if not self._settings.every_move:
                batch["action"][rows] = np.argsort(symmetry.actions)[batch["action"][rows]]
            elif self._settings.values == "moves":
                batch["targets"][rows] = batch["targets"][rows, symmetry.actions]

    def _targets_of(self, batch: dict[str, Array]) -> Array:
        """Return a target for each of the network's outputs [B, outputs], or -inf for one that is not to be fitted."""
        if self._settings.every_move:
            return batch["targets"]
        outputs = batch["action"]
        if self._settings.values == "cells":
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


def output_count(settings: ReturnsSettings, game: Game) -> int:
    """Return how many outputs the network needs."""
    if settings.values == "positions":
        return 1
    if settings.values == "cells":
        return planes_of(game).grid.outputs
    return game.actions


def q_function_of(settings: ReturnsSettings, game: Game, network: QFunction) -> QFunction:
    """Return what turns the network's outputs into a Q for each action."""
    if settings.values == "positions":
        return ThroughChildren(settings.gamma, game, network)
    if settings.values == "cells":
        return ByAction(game, network)
    return network
