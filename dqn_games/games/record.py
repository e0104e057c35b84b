"""A record holds one game as it was played, with what chance did. Play, saving, review and analysis share it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.moves import limited
from dqn_games.support.arrays import Array, Rng

T = TypeVar("T")


@dataclass
class Record:
    """`actions[n]` leads from `states[n]` to `states[n + 1]`. Each state holds one game."""

    states: list[State]
    actions: list[int] = field(default_factory=list)
    seed: int = 0  # of the chance in `new` and `play`
    random_moves: int = 0  # so many moves at the start were drawn at random, and chosen by no player
    opener: int = field(init=False)  # the `to_move` of the player who opened the game, whom people call the first
    totals: list[Array] = field(init=False)  # beside each state, each seat's rewards so far [players]

    def __post_init__(self) -> None:
        self.opener = int(self.states[0].to_move[0])
        paid = [np.zeros(self.states[0].rewards.shape[1]), *(state.rewards[0] for state in self.states[1:])]
        self.totals = list(np.cumsum(paid, axis=0))

    @classmethod
    def new(cls, game: Game, seed: int) -> "Record":
        return cls([game.start(1, cls.chance(seed, 0))], seed=seed)

    @staticmethod
    def chance(seed: int, move: int) -> Rng:
        """Each move has a random stream of its own, so that a seed and the moves are enough to repeat a game."""
        return np.random.default_rng([seed, move])

    def play(self, game: Game, action: int) -> None:
        length = len(self.states)
        after = game.step(self.states[-1], np.array([action]), self.chance(self.seed, length))
        self.add(action, limited(game, after, length))

    def add(self, action: int, after: State) -> None:
        self.actions.append(action)
        self.states.append(after)
        self.totals.append(self.totals[-1] + after.rewards[0])

    def first(self, moves: int) -> "Record":
        """Return a copy that stops after so many moves."""
        copy = Record(self.states[: moves + 1], self.actions[:moves], self.seed, min(moves, self.random_moves))
        copy.opener = self.opener
        return copy

    def seat(self, player: int) -> int:
        """Return the place in the order of play, from 0, of the player whose `to_move` is `player`."""
        return (int(player) - self.opener) % len(self.scores)

    def by_player(self, in_order_of_play: Sequence[T]) -> list[T]:
        """Return the items of the first seat, the second and so on as a list that `to_move` can index."""
        return [in_order_of_play[self.seat(player)] for player in range(len(self.scores))]

    @property
    def over(self) -> bool:
        return bool(self.states[-1].over[0])

    @property
    def scores(self) -> Array:
        """Return each seat's rewards so far: [players]."""
        return self.totals[-1]

    @property
    def winner(self) -> int | None:
        """Return the `to_move` of who won a game of two, or None for a draw. A game that was cut short is a draw."""
        lead = round(float(self.scores[0]), 6)  # rewards such as 0.1 + 0.2 - 0.3 add up to a draw
        return int(lead < 0) if lead and self.states[-1].done[0] else None
