"""Expectimax searches a game with afterstates one level at a time, and values the leaves in one batch."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.moves import backup
from dqn_games.support import progress
from dqn_games.support.arrays import Array, compiled

MAX_DEPTH = 6
_FEWEST_LEAVES, _MOST_LEAVES = 5_000, 50_000  # at once, on each thread
_MAX_THREADS = 8


def expectimax(
    game: Game, values: Callable[[State], Array], state: State, budget: int, gamma: float = 1, shaping: str = "score"
) -> Array:
    """Return the searched Q [B, A]. Each board goes as many spawns deep as it can within `budget` evaluated boards.

    `values` gives the leaves' Q, so `gamma` and `shaping` are the discount and the reward that it was trained on.
    """
    state = game.downgraded(state)

    def search(state: State, roots: Array, depth: int) -> Array:
        """Return Q [K, A] of positions that descend from `roots` [K]."""
        if depth == MAX_DEPTH:
            return values(state)
        afterstates, rewards, legal = game.afterstates(state.board)
        options = afterstates.reshape(legal.size, *game.shape)
        rows = np.ascontiguousarray(options).reshape(legal.size, -1)
        fits, moves, places, firsts = _expanded(rows, legal, game.spawn_counts(options), roots, budget)
        if not len(moves):
            return values(state)
        q = np.zeros(legal.shape)
        if not fits.all():
            q[~fits] = values(state[~fits])
        origins, spawned, chances = game.spawns(options.take(firsts, axis=0))
        after = game.state_of(spawned)
        best = _best(search(after, roots[firsts // game.actions][origins], depth + 1), after.legal)
        expected = np.bincount(origins, chances * best, minlength=len(firsts))
        paid = rewards.ravel()[moves]
        if shaping != "score":
            paid = shaped(state[moves // game.actions], options[moves], paid)
        q.ravel()[moves] = backup(paid, np.asarray(gamma), expected[places])
        return q

    def shaped(before: State, afterstates: Array, rewards: Array) -> Array:
        """Return each move's mean shaped reward, which may depend on the spawn, as a dead board's does."""
        origins, spawned, chances = game.spawns(afterstates)
        after = replace(game.state_of(spawned), rewards=rewards[origins, None])
        return np.bincount(origins, chances * game.shapings()[shaping](before[origins], after)[:, 0], len(rewards))

    def search_from(start: int) -> Array:
        roots = state[start : start + size]
        return search(roots, np.arange(len(roots)), 0)

    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    roots_for_each_thread = math.ceil(len(state) / threads)
    size = max(1, _FEWEST_LEAVES // budget, min(_MOST_LEAVES // budget, roots_for_each_thread))
    if len(state) <= size:
        progress.report()
        return search_from(0) if len(state) else values(state)
    pool, found = ThreadPoolExecutor(threads), []
    try:
        for q in pool.map(search_from, range(0, len(state), size)):
            found.append(q)
            progress.report()
    finally:
        pool.shutdown(cancel_futures=True)
    return np.concatenate(found)


def _expanded(rows: Array, legal: Array, counts: Array, roots: Array, budget: int) -> tuple[Array, Array, Array, Array]:
    """Choose which of K positions go a spawn deeper, from their afterstates [K * A, cells] and spawn counts [K * A].

    Many paths from a root lead to one afterstate, which is searched once. Returns whether each position's root stays
    within the budget [K]; those positions' legal moves [M], numbered as `rows`; each move's place among the
    distinct afterstates [M]; and the first move that makes each of those.
    """
    leaves, same = np.zeros(roots.max() + 1, np.int64), np.empty(len(rows), np.int64)
    _match(rows, legal, counts, roots, budget, leaves, same)
    fits = leaves[roots] <= budget
    moves = np.flatnonzero(legal & fits[:, None]) if fits.any() else same[:0]
    firsts = moves[same[moves] == moves]
    place_of = np.empty(len(rows), np.int64)
    place_of[firsts] = np.arange(len(firsts))
    return fits, moves, place_of[same[moves]], firsts


@compiled
def _match(rows: Array, legal: Array, counts: Array, roots: Array, budget: int, leaves: Array, same: Array) -> None:
    """Fill in each root's `leaves` and each legal move's first `same` one, until the root is over the budget."""
    actions, bits = legal.shape[1], 2 + int(np.log2(len(rows)))
    table = np.full(1 << bits, -1, np.int32)  # a hash table of moves; a taken slot sends the search to the next
    last_slot = len(table) - 1
    for k in range(len(legal)):
        root = roots[k]
        for move in range(k * actions, (k + 1) * actions):
            if leaves[root] > budget or not legal[k, move - k * actions]:
                continue
            key = root
            for cell in range(rows.shape[1]):
                key = key * 31 + rows[move, cell]
            slot = ((key * 0x2545F4914F6CDD1D) >> (64 - bits)) & last_slot  # the top bits of a product are well mixed
            while table[slot] >= 0 and not (_alike(rows, table[slot], move) and roots[table[slot] // actions] == root):
                slot = (slot + 1) & last_slot
            if table[slot] < 0:
                table[slot] = move
                leaves[root] += counts[move]
            same[move] = table[slot]


@compiled
def _alike(rows: Array, one: int, other: int) -> bool:
    differ = False
    for cell in range(rows.shape[1]):
        differ |= rows[one, cell] != rows[other, cell]
    return not differ


@compiled
def _best(q: Array, legal: Array) -> Array:
    """Return the largest of Q [K, A] over the legal moves, or 0 where there are none: [K]."""
    best = np.empty(len(q))
    for k in range(len(q)):
        most = -np.inf
        for action in range(q.shape[1]):
            most = max(most, q[k, action] if legal[k, action] else -np.inf)
        best[k] = 0 if most == -np.inf else most
    return best
