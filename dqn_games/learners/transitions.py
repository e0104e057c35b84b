"""Turns moves into transitions: a board, an action, the reward that followed, a discount, and the next board.

A transition spans one move, or up to `n_step` moves with their discounted rewards added up (Sutton, 1988).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from dqn_games.games.encoders import Encoder
from dqn_games.games.game import State
from dqn_games.games.moves import as_mover_sees, best_values
from dqn_games.support.arrays import Array, NestedDict

Transitions = dict[str, Array]
"""K transitions, as an array [K, ...] for each of: board, action, reward, discount, next_board, next_allowed."""


class PendingMoves(ABC):
    """For each of N games, the last `n_step` moves, newest first. A move is open until its transition is complete."""

    def __init__(self, games: int, encoder: Encoder, n_step: int, gamma: float, useless_moves: bool = False) -> None:
        self.games = games
        self._observe = encoder.observe
        self._gamma = gamma
        self._useless_moves = useless_moves
        self._ages = np.arange(n_step)
        self._has_n_rewards = self._ages == n_step - 1
        board = encoder.example()
        # A board can be large, so it stays where it is put. Each game's boards form a ring.
        self._boards = np.zeros((games, n_step, *board.shape[1:]), board.dtype)
        self._newest = np.zeros(games, int)  # the place of each game's newest board in its ring
        self._moves: dict[str, Array] = {
            "action": np.zeros((games, n_step), np.int32),
            "reward": np.zeros((games, n_step), np.float32),
            "open": np.zeros((games, n_step), bool),
        }

    @abstractmethod
    def my_turn(self, state: State) -> Array:
        """bool [N]: the games in which this learner is to move."""

    @abstractmethod
    def advance(
        self, before: State, actions: Array, rewards: Array, after: State, stops: Array, opening: Array
    ) -> Transitions:
        """Take in one move in each game, with its `rewards` [N, players], and give the transitions that it completes.

        `stops` [N, n_step] marks the learner's earlier moves that stop waiting for rewards before this one. What
        follows an exploring move, for example, says little about them (Watkins, 1989).
        `opening` [N] marks the moves of a random opening.
        """

    def keep_legal_actions(self, actions: int) -> None:
        """From now on, a transition also has `allowed`: the legal actions on its first board."""
        self._moves["allowed"] = np.zeros((self.games, len(self._ages), actions), bool)

    def get_state(self) -> NestedDict:
        return {"board": self._board_of(np.arange(self.games)[:, None], self._ages), **self._moves}

    def set_state(self, state: NestedDict) -> None:
        self._moves = {name: array.copy() for name, array in state.items()}
        self._boards, self._newest = self._moves.pop("board"), np.zeros(self.games, int)

    def _board_of(self, games: Array, ages: Array) -> Array:
        return np.asarray(self._boards[games, (self._newest[games] + ages) % len(self._ages)])

    def _open(self, games: Array, before: State, actions: Array) -> None:
        """In these games [N], the older moves make room for the one just made."""
        self._newest = (self._newest - games) % len(self._ages)
        self._boards[games, self._newest[games]] = self._observe(before)[games]
        newest: NestedDict = {"action": actions[games], "reward": 0, "discount": 1, "open": True}
        if "allowed" in self._moves:
            newest["allowed"] = before.legal[games] | self._useless_moves
        for name, array in self._moves.items():
            array[games, 1:] = array[games, :-1]
            array[games, 0] = newest[name]

    def _close(self, complete: Array, discounts: Array, state: State) -> Transitions:
        """End the open moves that are `complete` [N, n_step], with `state` as their next state."""
        moves = self._moves
        games, ages = np.nonzero(moves["open"] & complete)
        moves["open"][games, ages] = False
        # A finished game has no legal move, but a max needs something to choose from.
        next_allowed = state.legal[games] | state.done[games, None] | self._useless_moves
        transitions = {
            "board": self._board_of(games, ages),
            "action": moves["action"][games, ages],
            "reward": moves["reward"][games, ages],
            "discount": discounts[games, ages].astype(np.float32),
            "next_board": self._observe(state)[games],
            "next_allowed": next_allowed,
        }
        if "allowed" in moves:
            transitions["allowed"] = moves["allowed"][games, ages]
        return transitions


class SeatMoves(PendingMoves):
    """The moves of one seat. The other seat is part of the world, so a transition ends at this seat's later turn."""

    rival: Callable[[State], Array]  # the other seat's Q

    def __init__(
        self,
        games: int,
        encoder: Encoder,
        n_step: int,
        gamma: float,
        useless_moves: bool = False,
        seat: int = 0,
        bootstrap_terminal: bool = False,
    ) -> None:
        super().__init__(games, encoder, n_step, gamma, useless_moves)
        self._seat = seat
        self._bootstrap_terminal = bootstrap_terminal

    def my_turn(self, state: State) -> Array:
        return np.asarray(state.to_move == self._seat)

    def advance(
        self, before: State, actions: Array, rewards: Array, after: State, stops: Array, opening: Array
    ) -> Transitions:
        moves = self._moves
        # The opponent's random opening is not the play that this seat must learn to meet.
        moves["open"][opening & ~self.my_turn(before)] = False
        full_discounts = np.broadcast_to(self._gamma ** (self._ages + 1), moves["open"].shape)
        my_stops = stops & self.my_turn(before)[:, None]
        stopped = self._close(my_stops, full_discounts, before) if my_stops.any() else None
        self._open(self.my_turn(before), before, actions)
        moves["reward"] += rewards[:, self._seat, None] * self._gamma**self._ages
        has_future = ~after.done | self._bootstrap_terminal
        discounts = has_future[:, None] * full_discounts

        # Only the other seat can value a game that is cut short at its turn. That value then goes into the reward.
        cut_at_their_turn = after.truncated & ~self.my_turn(after)
        if cut_at_their_turn.any():
            their_values = best_values(self.rival(after[cut_at_their_turn]), after[cut_at_their_turn])
            moves["reward"][cut_at_their_turn] -= discounts[cut_at_their_turn] * their_values[:, None]
            discounts[cut_at_their_turn] = 0

        my_turn_again = self.my_turn(after)[:, None]
        game_over = after.over[:, None]
        complete = (my_turn_again & self._has_n_rewards) | game_over
        completed = self._close(complete, discounts, after)
        return _joined(stopped, completed) if stopped else completed


class AllMoves(PendingMoves):
    """The moves of all seats, for one network that sees each board from the mover's side.

    A discount changes its sign whenever the turn passes, so what the opponent gains counts against the mover.
    """

    def __init__(self, games: int, encoder: Encoder, n_step: int, gamma: float, useless_moves: bool = False) -> None:
        super().__init__(games, encoder, n_step, gamma, useless_moves)
        self._moves["discount"] = np.zeros((games, n_step), np.float32)

    def my_turn(self, state: State) -> Array:
        return np.ones(len(state), bool)

    def advance(
        self, before: State, actions: Array, rewards: Array, after: State, stops: Array, opening: Array
    ) -> Transitions:
        moves = self._moves
        stopped = self._close(stops, moves["discount"], before) if stops.any() else None
        self._open(self.my_turn(before), before, actions)

        movers_reward = rewards[np.arange(len(before)), before.to_move]
        moves["reward"] += moves["discount"] * movers_reward[:, None]
        _, signs = as_mover_sees(before, after)  # 1 if the same seat moves again, -1 if the other does, 0 at the end
        moves["discount"] *= self._gamma * signs[:, None]

        game_over = after.over[:, None]
        completed = self._close(self._has_n_rewards | game_over, moves["discount"], after)
        return _joined(stopped, completed) if stopped else completed


def _joined(first: Transitions, second: Transitions) -> Transitions:
    return {name: np.concatenate([first[name], second[name]]) for name in first}


def augment(batch: Transitions, encoder: Encoder) -> None:
    """Share the rows of a batch evenly among the game's symmetries, in place (as in Silver et al., 2016).

    The next board stays as it is, since an image of it would be worth the same.
    """
    symmetries = encoder.game.symmetries
    for n, symmetry in enumerate(symmetries):
        rows = slice(n, None, 1 + len(symmetries))
        batch["board"][rows] = encoder.turned(batch["board"][rows], symmetry)
        batch["action"][rows] = np.argsort(symmetry.actions)[batch["action"][rows]]
        if "allowed" in batch:
            batch["allowed"][rows] = batch["allowed"][rows][:, symmetry.actions]
