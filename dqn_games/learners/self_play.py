"""N games in progress, and the learners that play them: one for each seat, or one for all seats."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.moves import limited
from dqn_games.networks.contract import NotFiniteError, QFunction
from dqn_games.support.arrays import Array, NestedDict, Rng

KEPT = 256  # the boards of each game that `Restarts` keeps, in a ring

Meanwhile = Callable[[], AbstractContextManager[object]]
"""Starts some work beside the `with` block in which the rules run, and waits for it at the block's end."""


@dataclass
class Progress:
    """A learner's running totals. Differences between two readings give the means that are logged."""

    updates: int = 0
    loss: float = 0.0
    q: float = 0.0

    def add(self, loss: float, mean_q: float) -> None:
        if not math.isfinite(loss):
            raise NotFiniteError
        self.updates += 1
        self.loss += loss
        self.q += mean_q


class Learner(Protocol):
    """This is what self-play asks of a learner."""

    progress: Progress

    @property
    def q(self) -> QFunction: ...

    @property
    def epsilon(self) -> float: ...

    def act(self, state: State) -> Array:
        """An action [N] for each game. Only those of the learner's own seats are played."""

    def observe(self, before: State, actions: Array, after: State, step: int) -> None:
        """See a move in all N games, whoever made it. `step` counts the run's moves before these."""

    def learn(self, step: int) -> None:
        """Make the updates that are owed."""

    def get_state(self) -> NestedDict: ...

    def set_state(self, state: NestedDict) -> None: ...


class Tally:
    """A tally keeps the running totals of the self-play games."""

    def __init__(self, games: int, players: int, reward: Callable[[State, State], Array]) -> None:
        self._reward = reward
        # For each game in progress: the first seat's score, its shaped reward, and the moves made.
        self._running = np.zeros((3, games))
        self._openers = np.zeros(games, int)  # the first seat is whoever opens
        self.totals = dict.fromkeys(["games", "score", "reward", "length"], 0.0)
        if players == 2:
            self.totals |= {"wins_0": 0.0, "wins_1": 0.0}

    @property
    def lengths(self) -> Array:
        return np.asarray(self._running[2])

    def add(self, before: State, after: State) -> None:
        self._openers = np.where(self.lengths == 0, before.to_move, self._openers)
        first_seats = np.arange(len(before)), self._openers
        self._running[1] += self._reward(before, after)[first_seats]
        self._running[0] += after.rewards[first_seats]
        self._running[2] += 1
        over = after.over
        if not over.any():
            return
        score, reward, length = self._running[:, over]
        self._running[:, over] = 0
        ended = {"games": length > 0, "score": score, "reward": reward, "length": length}
        ended["wins_0"] = (score > 0) & after.done[over]
        ended["wins_1"] = (score < 0) & after.done[over]
        self.totals = {name: total + float(ended[name].sum()) for name, total in self.totals.items()}

    def get_state(self) -> NestedDict:
        return {"running": self._running, "openers": self._openers, "totals": self.totals}

    def set_state(self, state: NestedDict) -> None:
        self._running, self.totals = state["running"].copy(), dict(state["totals"])
        self._openers = state["openers"]


class SelfPlay:
    """Self-play asks the learners for moves, makes them, and shows each move to every learner."""

    def __init__(self, game: Game, learners: Sequence[Learner], games: int, rng: Rng, reward: str = "score") -> None:
        """`reward` names the shaping whose sum over a game is logged."""
        self.game, self.learners, self._rng = game, learners, rng
        self.state = game.start(games, rng)
        self.tally = Tally(games, game.players, game.shapings()[reward])
        self.step = 0
        self.whole = True  # false while a move is half recorded or an update half made; then it must not be saved

    @property
    def updates(self) -> int:
        return sum(learner.progress.updates for learner in self.learners)

    def round(self, meanwhile: Meanwhile = nullcontext) -> None:
        """A move per seat in every game."""
        for _ in range(self.game.players):
            self.move(meanwhile)

    def move(self, meanwhile: Meanwhile = nullcontext) -> None:
        """One move in every game. A game that ends, or reaches the move limit, is replaced by a new one.

        The rules have all run before anything is recorded, so if they raise, what is here can still be saved.
        """
        game, before = self.game, self.state
        actions = np.choose(before.to_move, [learner.act(before) for learner in self.learners], mode="clip")
        with meanwhile():
            after = limited(game, game.step(before, actions, self._rng), self.tally.lengths + 1)
            over = after.over
            following = after.replaced(over, self.next_games(after)) if over.any() else after
        self.tally.add(before, after)
        self.whole = False
        for learner in self.learners:
            learner.observe(before, actions, after, self.step)
        self.state, self.step = following, self.step + len(before)
        self.whole = True

    def next_games(self, after: State) -> State:
        """The games that replace those that are over."""
        return self.game.start(int(after.over.sum()), self._rng)

    def get_state(self) -> NestedDict:
        return {
            "step": self.step,
            "games": self.game.pack_state(self.state) if self.game.is_opaque else dict(vars(self.state)),
            "tally": self.tally.get_state(),
            "rng": self._rng.bit_generator.state,
            "agents": {str(n): learner.get_state() for n, learner in enumerate(self.learners)},
        }

    def set_state(self, state: NestedDict) -> None:
        self.step = state["step"]
        games = state["games"]
        self.state = self.game.unpack_state(games) if self.game.is_opaque else State(**games)
        self.tally.set_state(state["tally"])
        self._rng.bit_generator.state = state["rng"]
        for n, learner in enumerate(self.learners):
            learner.set_state(state["agents"][str(n)])


class FirstTries(Tally):
    """Only games from the start are totalled, so the logged score is that of real games."""

    def __init__(self, game: Game, games: int, long: int) -> None:
        super().__init__(games, game.players, game.shapings()["score"])
        self.restarted, self._long = np.zeros(games, bool), long

    def add(self, before: State, after: State) -> None:
        over = after.over
        if not over.any():
            super().add(before, after)
            return
        is_first_try = ~self.restarted
        goes_again = self.lengths[over] + 1 >= self._long
        only_first_tries_end = replace(after, done=after.done & is_first_try, truncated=after.truncated & is_first_try)
        super().add(before, only_first_tries_end)
        self._running[:, over] = 0
        self.restarted[over] = goes_again


class Restarts(SelfPlay):
    """A try of `long` moves or more is followed by another from its middle; a shorter one, by a new game.

    A good player's games are mostly an easy opening. This moves the practice to the late positions, which are rare.
    """

    tally: FirstTries

    def __init__(self, game: Game, learners: Sequence[Learner], games: int, rng: Rng, long: int) -> None:
        super().__init__(game, learners, games, rng)
        self._long = max(long, 2)
        self._spacing = max(long // 4, 1)  # the moves between kept boards; a middle is always past the try's start
        self._kept = np.zeros((games, KEPT, *game.shape), np.int8)
        self.tally = FirstTries(game, games, self._long)

    def move(self, meanwhile: Meanwhile = nullcontext) -> None:
        lengths = self.tally.lengths.astype(np.int64)
        marks = lengths // self._spacing
        due = np.flatnonzero(marks * self._spacing == lengths)
        self._kept[due, marks[due] % KEPT] = self.state.board[due]
        super().move(meanwhile)

    def next_games(self, after: State) -> State:
        new = super().next_games(after)
        lengths = self.tally.lengths[after.over].astype(np.int64) + 1
        again = lengths >= self._long
        if not again.any():
            return new
        middle_marks = lengths // 2 // self._spacing
        middles = self._kept[np.flatnonzero(after.over), middle_marks % KEPT]
        return new.replaced(again, self.game.state_of(middles[again]))

    def get_state(self) -> NestedDict:
        return {**super().get_state(), "restarts": {"kept": self._kept, "restarted": self.tally.restarted}}

    def set_state(self, state: NestedDict) -> None:
        super().set_state(state)
        self._kept = state["restarts"]["kept"].copy()
        self.tally.restarted = state["restarts"]["restarted"].copy()
