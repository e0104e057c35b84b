"""Turns one seat's moves into transitions that end at its own later turn, or at the end of the game."""

from typing import TYPE_CHECKING

import numpy as np

from dqn_games.arrays import Array, Tree
from dqn_games.games.contract import State
from dqn_games.games.sight import Sight

if TYPE_CHECKING:
    from dqn_games.learners.replay_learner import ReplaySettings


class PendingMoves:
    """For each of N games, the seat's last `n_step` moves, newest first, with the return of each so far."""

    def __init__(self, seat: int, games: int, sight: Sight, settings: "ReplaySettings") -> None:
        self._seat, self._see, self._settings = seat, sight.see, settings
        size, seen = (games, settings.n_step), sight.example()
        self._moves: dict[str, Array] = {
            "board": np.zeros((*size, *seen.shape[1:]), seen.dtype),
            "action": np.zeros(size, np.int32),
            "reward": np.zeros(size, np.float32),
            "open": np.zeros(size, bool),
        }

    def advance(self, before: State, actions: Array, rewards: Array, after: State) -> dict[str, Array]:
        """Take in one move per game, with this seat's `rewards` [N]. Returns the transitions it completes."""
        settings, moves = self._settings, self._moves
        mine = before.to_move == self._seat
        for name, newest in (
            ("board", self._see(before)[mine]),
            ("action", actions[mine]),
            ("reward", 0),
            ("open", True),
        ):
            moves[name][mine, 1:] = moves[name][mine, :-1]
            moves[name][mine, 0] = newest
        ages = np.arange(settings.n_step)
        moves["reward"] += rewards[:, None] * settings.gamma**ages

        # A game cut at this seat's turn bootstraps from there. At the other's, its open moves are dropped.
        ripe = (after.to_move == self._seat)[:, None] & ((ages == ages[-1]) | after.truncated[:, None])
        games, ages = np.nonzero(moves["open"] & (ripe | after.done[:, None]))
        moves["open"][games, ages] = False
        self.forget(after.truncated)
        done = after.done[games]
        continues = ~done | settings.bootstrap_terminal
        return {
            **{name: moves[name][games, ages] for name in ("board", "action", "reward")},
            "discount": (continues * settings.gamma ** (ages + 1)).astype(np.float32),
            "next_board": self._see(after)[games],
            # A finished game has no legal move; where it is bootstrapped, the max is over all outputs.
            "next_allowed": after.legal[games] | done[:, None] | settings.useless_moves,
        }

    def forget(self, games: Array) -> None:
        self._moves["open"][games] = False

    def get_state(self) -> Tree:
        return dict(self._moves)

    def set_state(self, state: Tree) -> None:
        self._moves = {name: array.copy() for name, array in state.items()}
