"""Monte Carlo tree search for two-player games, knowing only the rules and a Q-function.

A move starts at its Q-value, and is explored in proportion to a softmax of it (PUCT). What the rules decide,
a finished game, is proven, and proofs climb the tree. Each position has a tree; all grow in step, so that
their new leaves share one network call.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dqn_games.arrays import Array, compiled
from dqn_games.games.contract import Game, State, children

EXPLORATION = 2.0
PRIOR_TEMPERATURE = 0.3
_LEAVES = 4  # per tree and network call
_NODES_AT_ONCE = 200_000
_DELAY = 0.999  # a proven result is worth a little less per move, so quicker wins are preferred


class _Trees(NamedTuple):
    """Per node [nodes], or per node and action [nodes, A]. Values are from the side of the node's mover."""

    parent: Array
    action: Array  # the one that led here
    seat: Array
    child: Array  # 0 until it is visited; -1 while it waits for its evaluation
    prior: Array
    visits: Array  # the first Q-value counts as a visit
    total: Array
    proven: Array  # NaN while open; -inf for an illegal move


def tree_search(game: Game, values: Callable[[State], Array], state: State, budget: int) -> Array:
    """[B, A], highest for the best move, after at most `budget` evaluated positions for each board."""
    size = max(1, _NODES_AT_ONCE // budget)
    chunks = [_search(game, values, state[start : start + size], budget) for start in range(0, len(state), size)]
    return np.concatenate(chunks or [values(state)])


def _search(game: Game, values: Callable[[State], Array], roots: State, budget: int) -> Array:
    rng = np.random.default_rng(0)  # a game with chance gets one sample of it per move in the tree
    count, nodes = len(roots), len(roots) * budget
    edges = (nodes, game.actions)
    trees = _Trees(
        **{name: np.full(nodes, -1, np.int32) for name in ("parent", "action", "seat")},
        **{name: np.zeros(edges, np.float32) for name in ("prior", "visits", "total", "proven")},
        child=np.zeros(edges, np.int32),
    )
    states = roots[np.zeros(nodes, int)]
    leaves, used, left = roots, 0, budget - 1
    while True:
        for name, array in vars(leaves).items():
            getattr(states, name)[used : used + len(leaves)] = array
        if len(leaves):
            _attach(trees, used, leaves.to_move, values(leaves), _outcomes(game, leaves, rng))
        used += len(leaves)
        if not left or not _any_open(trees.proven[:count]):
            break
        new = slice(used, _select(trees, count, min(_LEAVES, left), used))
        left -= min(_LEAVES, left)
        leaves = states[trees.parent[new]]
        if len(leaves):
            leaves = game.step(leaves, trees.action[new], rng)

    proven, visits, mean = (
        trees.proven[:count],
        trees.visits[:count],
        trees.total[:count] / trees.visits[:count],
    )
    # Proven wins, then the most visited of the open and drawn moves, then the slowest loss.
    is_open = np.isnan(proven)
    hopeless = (np.where(is_open, mean, -np.inf).max(axis=1, keepdims=True) < 0) & (proven == 0)
    tiers = [proven > 0, proven < 0, hopeless]
    return np.select(tiers, [3.0 * budget + proven, proven - 2.0, 2.0 * budget], visits + mean / 2.0)


def _outcomes(game: Game, state: State, rng: np.random.Generator) -> Array:
    """The mover's reward [B, A] for moves that end the game, NaN for other moves, -inf for illegal ones."""
    parents, actions, after = children(game, state, rng)
    outcomes = np.full(state.legal.shape, -np.inf, np.float32)
    rewards = after.rewards[np.arange(len(after)), state.to_move[parents]]
    outcomes[parents, actions] = np.where(after.done, np.sign(rewards), np.nan)
    return outcomes


@compiled
def _proof(proven: Array) -> float:
    """A node's value if its moves [A] decide it, else NaN."""
    best = np.nanmax(proven)
    return float(best if best > 0 or not np.isnan(proven).any() else np.nan)


@compiled
def _any_open(proven: Array) -> bool:
    for moves in proven:  # noqa: SIM110 (numba has no generator expressions)
        if np.isnan(_proof(moves)):
            return True
    return False


@compiled
def _select(trees: _Trees, count: int, leaves: int, used: int) -> int:
    """Walk each open tree to up to `leaves` unvisited moves, and number them from `used`. Returns the end."""
    for root in range(count):
        if not np.isnan(_proof(trees.proven[root])):
            continue
        for _ in range(leaves):
            node = root
            while True:
                action = _most_promising(trees, node)
                if trees.child[node, action] == -1:
                    break
                if not np.isnan(trees.proven[node, action]):  # a draw
                    _back_up(trees, node, action, 0.0)
                    break
                if trees.child[node, action] == 0:
                    trees.parent[used], trees.action[used], trees.child[node, action] = node, action, -1
                    # Until its value arrives, the leaf counts as a visit at the current mean, which
                    # sends the next walk elsewhere.
                    _count_pending(trees, node, action, 1)
                    used += 1
                    break
                node = trees.child[node, action]
    return used


@compiled
def _most_promising(trees: _Trees, node: int) -> int:
    reach = EXPLORATION * np.sqrt(trees.visits[node].sum())
    best, best_score = 0, -np.inf
    for action in range(trees.prior.shape[1]):
        proven, visits = trees.proven[node, action], trees.visits[node, action]
        if proven < 0:
            continue
        mean = trees.total[node, action] / visits if np.isnan(proven) else proven
        score = mean + reach * trees.prior[node, action] / visits - 100 * (trees.child[node, action] == -1)
        if score > best_score:
            best, best_score = action, score
    return best


@compiled
def _attach(trees: _Trees, first: int, seats: Array, q: Array, outcomes: Array) -> None:
    """Give nodes from `first` their evaluations, and carry each one's value to its root."""
    for n in range(len(q)):
        node = first + n
        moves = np.where(np.isnan(outcomes[n]), np.clip(q[n], -1, 1), outcomes[n])
        weights = np.exp((moves - moves.max()) / PRIOR_TEMPERATURE)
        trees.seat[node], trees.proven[node], trees.prior[node] = (
            seats[n],
            outcomes[n],
            weights / weights.sum(),
        )
        trees.visits[node], trees.total[node] = 1, np.maximum(moves, -1)
        parent, action = trees.parent[node], trees.action[node]
        if parent >= 0:
            trees.child[parent, action] = node
            _count_pending(trees, parent, action, -1)
            _back_up(trees, parent, action, moves.max() * (1 if seats[n] == trees.seat[parent] else -1))


@compiled
def _count_pending(trees: _Trees, node: int, action: int, change: int) -> None:
    while node >= 0:
        trees.total[node, action] *= 1 + change / trees.visits[node, action]
        trees.visits[node, action] += change
        node, action = trees.parent[node], trees.action[node]


@compiled
def _back_up(trees: _Trees, node: int, action: int, value: float) -> None:
    while node >= 0:
        trees.visits[node, action] += 1
        trees.total[node, action] += value
        child, parent = trees.child[node, action], trees.parent[node]
        if child > 0:
            sign = 1 if trees.seat[child] == trees.seat[node] else -1
            trees.proven[node, action] = sign * _DELAY * _proof(trees.proven[child])
        if parent >= 0 and trees.seat[parent] != trees.seat[node]:
            value = -value
        node, action = parent, trees.action[node]
