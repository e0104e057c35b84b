"""Turns moves into transitions of up to `n_step` moves (Sutton, 1988): board, action, reward, discount, next board."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from dqn_games.games.contract import State
from dqn_games.games.encoders import Encoder
from dqn_games.games.moves import as_mover_sees, backup, best_values
from dqn_games.support.arrays import Array, NestedDict

if TYPE_CHECKING:
    from dqn_games.learners.replay_learner import ReplaySettings

Transitions = dict[str, Array]


class PendingMoves:
    """For each of N games, the last `n_step` moves, newest first, with the return of each so far."""

    def __init__(self, games: int, encoder: Encoder, settings: "ReplaySettings") -> None:
        self._see, self._settings = encoder.observe, settings
        size, seen = (games, settings.n_step), encoder.example()
        self._moves: dict[str, Array] = {
            "board": np.zeros((*size, *seen.shape[1:]), seen.dtype),
            "action": np.zeros(size, np.int32),
            "reward": np.zeros(size, np.float32),
            "open": np.zeros(size, bool),
        }

    def get_state(self) -> NestedDict:
        return dict(self._moves)

    def set_state(self, state: NestedDict) -> None:
        self._moves = {name: array.copy() for name, array in state.items()}

    def _open(self, games: Array, before: State, actions: Array, **more: float) -> None:
        newest = {"board": self._see(before)[games], "action": actions[games], "reward": 0, "open": True, **more}
        for name, array in self._moves.items():
            array[games, 1:] = array[games, :-1]
            array[games, 0] = newest[name]

    def _close(self, ripe: Array, discounts: Array, state: State) -> Transitions:
        """End the open moves that are `ripe` [N, n_step] at `state`."""
        moves = self._moves
        games, ages = np.nonzero(moves["open"] & ripe)
        moves["open"][games, ages] = False
        return {
            **{name: moves[name][games, ages] for name in ("board", "action", "reward")},
            "discount": discounts[games, ages].astype(np.float32),
            "next_board": self._see(state)[games],
            # A finished game has no legal move; where it is bootstrapped, the max is over all outputs.
            "next_allowed": state.legal[games] | state.done[games, None] | self._settings.useless_moves,
        }


class SeatMoves(PendingMoves):
    """One seat's. The other seat is part of the world, so a transition ends at this seat's own later turn."""

    rival: Callable[[State], Array]  # the other seat's Q

    def __init__(self, seat: int, games: int, encoder: Encoder, settings: "ReplaySettings") -> None:
        super().__init__(games, encoder, settings)
        self._seat = seat

    def mine(self, state: State) -> Array:
        return np.asarray(state.to_move == self._seat)

    def advance(self, before: State, actions: Array, rewards: Array, after: State, random: Array) -> Transitions:
        """Take in a move per game, its `rewards` [N, players] and whether it is of a `random` opening [N]."""
        settings, moves, ages = self._settings, self._moves, np.arange(self._settings.n_step)
        # The opponent's random opening is not the play that this seat must learn to meet.
        moves["open"][random & ~self.mine(before)] = False
        self._open(self.mine(before), before, actions)
        moves["reward"] += rewards[:, self._seat, None] * settings.gamma**ages
        discounts = (~after.done | settings.bootstrap_terminal)[:, None] * settings.gamma ** (ages + 1)

        # Only the other seat can value a game that is cut short at its turn. That value then stays in the reward.
        if (theirs := after.truncated & ~self.mine(after)).any():
            values = best_values(self.rival(after[theirs]), after[theirs])
            moves["reward"][theirs] = backup(moves["reward"][theirs], -discounts[theirs], values[:, None])
            discounts[theirs] = 0
        return self._close(self.mine(after)[:, None] & (ages == ages[-1]) | after.over[:, None], discounts, after)


class AllMoves(PendingMoves):
    """Both seats', for one network that sees each board from the mover's side.

    A discount changes sign whenever the turn passes, so what the opponent gains counts against the mover.
    """

    def __init__(self, games: int, encoder: Encoder, settings: "ReplaySettings") -> None:
        super().__init__(games, encoder, settings)
        self._moves["discount"] = np.zeros((games, settings.n_step), np.float32)

    def mine(self, state: State) -> Array:
        return np.ones(len(state), bool)

    def advance(self, before: State, actions: Array, rewards: Array, after: State, random: Array) -> Transitions:
        """`random` [N] marks every move that was chosen at random."""
        moves, ages = self._moves, np.arange(self._settings.n_step)
        # What follows such a move says little about those before it, so their returns stop short of it (Watkins, 1989).
        stopped = self._close(random[:, None], moves["discount"], before)
        self._open(self.mine(before), before, actions, discount=1)
        paid, signs = rewards[np.arange(len(before)), before.to_move], as_mover_sees(before, after)[1]
        moves["reward"][:] = backup(moves["reward"], moves["discount"], paid[:, None])
        moves["discount"] *= self._settings.gamma * signs[:, None]
        closed = self._close((ages == ages[-1]) | after.over[:, None], moves["discount"], after)
        return {name: np.concatenate([stopped[name], closed[name]]) for name in closed}
