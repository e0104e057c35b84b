"""Looking one move ahead: each legal move is tried by the rules, and valued by its child, the position it leads to."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.moves import backup, best_values, children
from dqn_games.networks.contract import QFunction
from dqn_games.support.arrays import Array, Rng

_CHUNK = 1024  # positions whose children are made at once


class Lookahead(NamedTuple):
    """How a child is valued."""

    gamma: float
    of_positions: bool = False  # the network values positions, not moves
    replies: bool = False  # the rules decide a move that lets the opponent win at once


def move_targets(
    how: Lookahead, game: Game, state: State, network: Callable[[State], Array], rng: Rng
) -> tuple[Array, Array]:
    """Return a target [B, A] for each legal move, and -inf for the others.

    The second result marks the moves that are known to let the opponent win at once.
    """
    made = children(game, state, rng, to_value=how.of_positions)
    loses = np.zeros(len(made.after), bool)
    if how.replies:
        replies = children(game, made.after, rng)
        loses[replies.parents[replies.rewards > 0]] = True
    undecided = ~made.after.done & ~loses if how.replies else slice(None)

    values = loses.astype(np.float32)
    positions = made.after[undecided]
    outputs = network(positions)
    values[undecided] = outputs[:, 0] if how.of_positions else best_values(outputs, positions)

    targets = np.full(state.legal.shape, -np.inf, np.float32)
    targets[state.legal] = backup(made.rewards, how.gamma * made.signs, values)
    blunders = np.zeros(state.legal.shape, bool)
    blunders[state.legal] = loses
    return targets, blunders


class ThroughChildren:
    """The Q-function of a network that values positions. An illegal move gets 0."""

    def __init__(self, gamma: float, game: Game, network: QFunction) -> None:
        self._how, self._game, self._network = Lookahead(gamma, of_positions=True), game, network
        self.neural_network = network.neural_network
        self.get_state, self.set_state = network.get_state, network.set_state

    def values(self, state: State) -> Array:
        q, rng = np.zeros(state.legal.shape, np.float32), np.random.default_rng(0)
        for start in range(0, len(state), _CHUNK):
            part = state[start : start + _CHUNK]
            targets, _ = move_targets(self._how, self._game, part, self._network.values, rng)
            q[start : start + _CHUNK] = np.where(part.legal, targets, 0)
        return q
