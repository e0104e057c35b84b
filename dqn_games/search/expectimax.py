"""Expectimax over the spawns, a level at a time, with the leaves valued in one batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dqn_games.arrays import Array
from dqn_games.games.contract import AfterstateGame, State
from dqn_games.search.result import Searched

MAX_DEPTH = 6
_LEAVES_AT_ONCE = 200_000


def search_afterstates(agent: Any, state: State) -> Searched:
    game = agent.game
    q = expectimax(
        game,
        lambda boards: agent.values(game.state_of(boards)),
        state.board,
        agent.search,
        agent.config.learner.discount,
    )
    return Searched.of_values(q, state.legal)


def expectimax(
    game: AfterstateGame, values: Callable[[Array], Array], boards: Array, budget: int, gamma: float = 1
) -> Array:
    """Searched Q [B, A]. Each board goes as many spawns deep as it can within `budget` evaluated boards."""

    def search(boards: Array, roots: Array, depth: int) -> tuple[Array, Array]:
        """Q and legality [K, A] of boards that descend from `roots` [K]."""
        afterstates, rewards, legal = game.afterstates(boards)
        parents, actions = np.nonzero(legal)
        distinct, owners, index = _distinct(afterstates[legal], roots[parents])
        leaves = np.bincount(owners, game.spawn_counts(distinct), minlength=roots.max() + 1)
        fits = (leaves <= budget) & (depth < MAX_DEPTH)
        q = np.zeros(legal.shape)
        if not fits[roots].all():
            q[~fits[roots]] = values(boards[~fits[roots]])
        if len(deeper := np.flatnonzero(fits[owners])):
            origins, spawned, chances = game.spawns(distinct[deeper])
            child_q, child_legal = search(spawned, owners[deeper][origins], depth + 1)
            best = np.where(child_legal.any(axis=1), np.where(child_legal, child_q, -np.inf).max(axis=1), 0)
            expected = np.bincount(deeper[origins], chances * best, minlength=len(distinct))
            searched = fits[roots[parents]]
            q[parents[searched], actions[searched]] = (rewards[legal] + gamma * expected[index])[searched]
        return q, legal

    size = max(1, _LEAVES_AT_ONCE // budget)
    chunks = [boards[start : start + size] for start in range(0, len(boards), size)]
    return np.concatenate([search(chunk, np.arange(len(chunk)), 0)[0] for chunk in chunks] or [values(boards)])


def _distinct(afterstates: Array, roots: Array) -> tuple[Array, Array, Array]:
    """Many paths from a root lead to one afterstate: the distinct ones, their roots, and each one's place."""
    cells = afterstates.reshape(len(roots), int(np.prod(afterstates.shape[1:])))
    keys = np.hstack([roots.astype(np.int32)[:, None].view(np.int8), cells.astype(np.int8)])
    _, first, index = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True)
    return afterstates[first], roots[first], index
