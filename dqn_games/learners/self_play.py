"""N games in progress, and the learners that play them: one per seat, or one for all seats."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from dqn_games.games.contract import OpaqueGame
from dqn_games.games.game import Game, State
from dqn_games.games.moves import limited
from dqn_games.learners.contract import Learner
from dqn_games.learners.tally import Tally
from dqn_games.support.arrays import NestedDict, Rng

Meanwhile = Callable[[], AbstractContextManager[object]]
"""Starts some work beside the `with` block in which the rules run, and waits for it at the block's end."""


class SelfPlay:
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
            "games": self.game.pack_state(self.state) if isinstance(self.game, OpaqueGame) else dict(vars(self.state)),
            "tally": self.tally.get_state(),
            "rng": self._rng.bit_generator.state,
            "agents": {str(n): learner.get_state() for n, learner in enumerate(self.learners)},
        }

    def set_state(self, state: NestedDict) -> None:
        self.step = state["step"]
        games = state["games"]
        self.state = self.game.unpack_state(games) if isinstance(self.game, OpaqueGame) else State(**games)
        self.tally.set_state(state["tally"])
        self._rng.bit_generator.state = state["rng"]
        for n, learner in enumerate(self.learners):
            learner.set_state(state["agents"][str(n)])
