"""Running totals of the self-play games."""

from collections.abc import Callable

import numpy as np

from dqn_games.games.game import State
from dqn_games.support.arrays import Array, NestedDict


class Tally:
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
        if (over := after.over).any():
            score, reward, length = self._running[:, over]
            self._running[:, over] = 0
            ended = {"games": length > 0, "score": score, "reward": reward, "length": length}
            ended |= {"wins_0": (score > 0) & after.done[over], "wins_1": (score < 0) & after.done[over]}
            self.totals = {name: total + float(ended[name].sum()) for name, total in self.totals.items()}

    def get_state(self) -> NestedDict:
        return {"running": self._running, "openers": self._openers, "totals": self.totals}

    def set_state(self, state: NestedDict) -> None:
        self._running, self.totals = state["running"].copy(), dict(state["totals"])
        self._openers = state.get("openers", np.zeros_like(self._openers))
