"""Targets for a two-player game in which one network plays both seats, always from the mover's side."""

import numpy as np

from dqn_games.arrays import Array, Rng, compiled
from dqn_games.games.contract import Game, State, children
from dqn_games.learning.contract import QFunction


def move_targets(game: Game, state: State, moves: Array, q: QFunction, gamma: float, rng: Rng) -> tuple[Array, Array]:
    """A target [B, A] for each move that `moves` marks: -γ · max Q(child), and -inf for the others.

    The rules give the value instead where a move ends the game or lets the opponent win at once.
    The second result marks those last moves.
    """
    parents, actions = np.nonzero(moves)
    child = game.step(state[parents], actions, rng)
    values = child.rewards[np.arange(len(child)), state.to_move[parents]]

    origins, _, replies = children(game, child, rng)
    loses = np.zeros(len(child), bool)
    loses[origins[replies.rewards[np.arange(len(replies)), child.to_move[origins]] > 0]] = True
    values[loses] = -gamma

    open_ = ~child.done & ~loses
    values[open_] = -gamma * np.where(child.legal[open_], q.values(child.board[open_]), -np.inf).max(axis=1)
    targets, blunders = np.full(moves.shape, -np.inf, np.float32), np.zeros(moves.shape, bool)
    targets[parents, actions], blunders[parents, actions] = values, loses
    return targets, blunders


@compiled
def with_lambda_returns(targets: Array, actions: Array, gamma: float, decay: float, fade: float) -> Array:
    """One game's targets [T, A], in which each move played, `actions` [T], gets its λ-return G:

        G(t) = (1 - λ) · target(t) - λ · γ · (best(t+1) + trust · (G(t+1) - target(t+1)))

    `trust` = exp(-(best - target) / fade) is 1 where the next move was the best, and fades where it explored.
    """
    result = targets.copy()
    for t in range(len(actions) - 2, -1, -1):
        best, played = targets[t + 1].max(), targets[t + 1, actions[t + 1]]
        trust = np.exp((played - best) / fade)
        later = best + trust * (result[t + 1, actions[t + 1]] - played)
        result[t, actions[t]] = min(1, max(-1, (1 - decay) * targets[t, actions[t]] - decay * gamma * later))
    return result
