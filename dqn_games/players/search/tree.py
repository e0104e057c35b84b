"""Monte Carlo tree search plays two-player games. It knows only the rules and, if there is one, a Q-function.

With Q, a move starts at its value and is explored in proportion to a softmax of it (PUCT), and what the rules decide
for certain is proven. Without, this is UCT with random playouts. Chance is sampled anew on every walk. Each position
has a tree; all grow in step, so that their new leaves share one call to the rules and the network.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.moves import Moves, children, fingerprints, limited, make_moves, position_keys
from dqn_games.games.statistics import game_statistics
from dqn_games.players.search import forest
from dqn_games.support import progress
from dqn_games.support.arrays import Array, Rng, masked_argmax, random_choice

MAX_SEARCH = 100_000
_BYTES_AT_ONCE = 200e6
_MOST_WALKS = 128  # at once, in one tree

QValues = Callable[[State], Array]


class Constants(NamedTuple):
    """The first two are shares of what is at stake in the game."""

    exploration: float = 2.0
    prior_temperature: float = 0.3
    walks: int = 6  # per tree and call to the network, at first...
    walk_share: float = 0.12  # ...and then this share of those made so far: a large tree has more leaves worth a look


PUCT, UCT = Constants(), Constants(walks=1, walk_share=0)


class Searched(NamedTuple):
    """This is what a search has found for B positions, from the mover's side."""

    best: Array  # [B], the move to play
    values: Array  # [B, A]; NaN for an illegal move
    visits: Array  # [B, A], the walks that began with each move
    proofs: Array  # [B, A], the exact value where the rules have decided it; else NaN
    plies: Array  # [B, A], the length of each proof
    lines: list[dict[int, list[int]]]  # if asked for: by move, the best line that begins with it, up to any chance

    @classmethod
    def of_values(cls, values: Array, legal: Array) -> "Searched":
        """Return the result of a search that gives only a value [B, A] for each move."""
        zeros, unproven = np.zeros(legal.shape, int), np.full(legal.shape, np.nan)
        return cls(masked_argmax(values, legal), np.where(legal, values, np.nan), zeros, unproven, zeros.copy(), [])


def tree_search(
    game: Game,
    values: QValues | None,
    state: State,
    budget: int,
    constants: Constants = PUCT,
    rng: Rng | None = None,
    lines: bool = False,
    below: QValues | None = None,
) -> Searched:
    """At most `budget` positions are evaluated for each of the B unfinished ones in `state`.

    `below`, if given, is a cheaper Q for all positions but those B. Without an `rng`, what is found for a position
    depends on that position alone.
    """
    result = Searched.of_values(np.zeros(state.legal.shape), state.legal)  # each search fills in its own rows
    size = max(1, int(_BYTES_AT_ONCE / budget / _node_bytes(game, state)))
    if rng is None and game_statistics(game).chance:
        size = 1  # trees that grow in step would take each other's dice
    for start in range(0, len(state), size):
        roots = state[start : start + size]
        with progress.part(start / len(state), len(roots) / len(state)):
            search = _Search(game, values, roots, budget, constants, rng or np.random.default_rng(0))
            leaf_values = None if values is None else _Remembered(below or values)
            search.grow(leaf_values, budget, constants)
            search.report(result, start, lines)
    return result


def _node_bytes(game: Game, state: State) -> float:
    """Estimate the memory of one position in a tree, with its edges and its remembered Q."""
    state_bytes = sum(array[:1].nbytes for array in vars(state).values())
    edge_bytes = forest.EDGE.itemsize * game_statistics(game).branching
    object_bytes = game.hidden_bytes if game.is_opaque else 0
    return 2 * (state_bytes + edge_bytes) + 4 * game.actions + 250 + object_bytes


class _Remembered:
    """Many orders of moves reach one position, which is evaluated once."""

    def __init__(self, values: QValues) -> None:
        self._values = values
        self._known: dict[bytes, Array] = {}

    def __call__(self, state: State) -> Array:
        keys = position_keys(state)
        row_of_new_key = {key: row for row, key in enumerate(keys) if key not in self._known}
        if row_of_new_key:
            new_values = self._values(state[np.array(list(row_of_new_key.values()))])
            self._known.update(zip(row_of_new_key, new_values, strict=True))
        return np.array([self._known[key] for key in keys])


class _Search:
    """A search grows one tree for each root. The nodes and edges of all its trees lie in the arrays of `forest.py`."""

    def __init__(self, game: Game, values: QValues | None, roots: State, budget: int, constants: Constants, rng: Rng):
        self._game, self._values, self._rng = game, values, rng
        self._count = len(roots)
        seen = game_statistics(game)
        self._rule = forest.Selection(values is not None, constants.exploration * seen.stake, float(game.best_return))
        self._temperature = constants.prior_temperature * seen.stake
        self._limit = 1.0 if seen.win_or_lose else np.inf
        self._nodes, self._edges = np.zeros(len(roots) * budget, forest.NODE), np.zeros(0, forest.EDGE)
        self._states = roots[np.zeros(len(self._nodes), int)]
        self._used = self._edges_used = 0
        self._nodes["parent"] = -1
        self._add(roots)

    def grow(self, values: QValues | None, budget: int, constants: Constants) -> None:
        self._values, spent = values, 1
        while spent < budget:
            progress.report(spent / budget)
            share_of_spent = min(int(constants.walk_share * spent), _MOST_WALKS)
            walks = min(max(constants.walks, share_of_spent), budget - spent)
            starts = np.arange(self._count).repeat(walks)
            spent += walks
            while len(starts):
                starts = self._play(forest.descend(self._nodes, self._edges, starts, self._rule))
            if self._all_proven():
                break

    def report(self, result: Searched, first: int, lines: bool) -> None:
        """Fill in the rows of `result` from `first` on."""
        edges = self._edges[: self._nodes["end"][self._count - 1]]
        at = (first + edges["node"], edges["action"])
        result.values[at] = np.clip(edges["value"], -self._limit, self._limit)
        result.visits[at] = edges["visits"] - self._rule.guided
        result.proofs[at], result.plies[at] = edges["proof"], edges["plies"]
        for root in range(self._count):
            result.best[first + root] = self._edges["action"][self._chosen(root)]
            if lines:
                own = np.flatnonzero(edges["node"] == root)
                result.lines.append({int(edges["action"][e]): self._line(int(e)) for e in own})

    def _play(self, edges: Array) -> Array:
        """Make the moves at which walks have stopped. Returns the known nodes from which some walks go on."""
        if not len(edges):
            return edges
        played = self._edges[edges]
        moves = make_moves(self._game, self._states, played["node"], played["action"].astype(int), self._rng)
        done, keys = moves.after.done, np.zeros(len(edges), np.uint64)
        known = np.full(len(edges), -1)
        if not played["certain"].all():
            keys = fingerprints(moves.after)
            known = forest.known_outcomes(self._nodes, self._edges, edges, keys)
            self._edges["certain"][edges] |= moves.certain
        if done.any():
            forest.finish(self._nodes, self._edges, edges[done], moves.rewards[done], self._rule)
        new = ~done & (known < 0)
        if new.any():
            nodes = self._nodes[self._used : self._used + new.sum()]
            nodes["parent"], nodes["key"] = edges[new], keys[new]
            nodes["reward"], nodes["sign"] = moves.rewards[new], moves.signs[new]
            self._add(moves.after if new.all() else moves.after[new])
        return known[~done & (known >= 0)]

    def _add(self, leaves: State) -> None:
        """Evaluate the next nodes, and give them their edges."""
        new = slice(self._used, self._used + len(leaves))
        for name, array in vars(leaves).items():
            stored = getattr(self._states, name)
            if stored.dtype != array.dtype:  # a game may start with whole rewards, say, and go on with fractions
                stored = vars(self._states)[name] = stored.astype(np.result_type(stored, array), copy=False)
            stored[new] = array
        owners, actions = np.nonzero(leaves.legal)
        first, end = self._edges_used, self._edges_used + len(actions)
        if end > len(self._edges):
            self._edges = np.concatenate([self._edges, np.zeros(end, forest.EDGE)])
        counts = leaves.legal.sum(axis=1)
        starts = np.cumsum(counts) - counts
        self._nodes["first"][new], self._nodes["end"][new] = first + starts, first + starts + counts
        edges = self._edges[first:end]
        edges["node"], edges["action"], edges["child"], edges["proof"] = new.start + owners, actions, -1, np.nan
        if self._values is None:
            edges["prior"] = self._rng.random(len(edges))  # the order in which they are first tried
            values = playouts(self._game, leaves, self._rng) if new.start else np.zeros(len(leaves))
        else:
            values = self._guide(edges, self._values(leaves), children(self._game, leaves, self._rng), starts)
        self._used, self._edges_used = new.stop, end
        forest.attach(self._nodes, self._edges, np.arange(new.start, new.stop), values, self._rule)

    def _guide(self, edges: Array, q: Array, moves: Moves, starts: Array) -> Array:
        """Give edges their first values and priors. Returns each node's best value."""
        first = np.clip(q[moves.parents, moves.actions], -self._limit, self._limit).astype(float)
        if moves.certain:
            ends = moves.after.done
            first[ends] = edges["proof"][ends] = moves.rewards[ends]
        best = np.maximum.reduceat(first, starts)
        weights = np.exp((first - best[moves.parents]) / self._temperature)
        edges["prior"] = weights / np.add.reduceat(weights, starts)[moves.parents]
        edges["value"], edges["visits"], edges["plies"], edges["certain"] = first, 1, 1, moves.certain
        return np.asarray(best)

    def _all_proven(self) -> bool:
        return all(forest.deciding_edge(self._nodes, self._edges, n, self._rule) >= 0 for n in range(self._count))

    def _chosen(self, node: int) -> int:
        return forest.chosen_edge(self._nodes, self._edges, node, self._limit, self._rule)

    def _line(self, edge: int) -> list[int]:
        line = [int(self._edges["action"][edge])]
        while self._edges["certain"][edge] and self._edges["child"][edge] >= 0:
            edge = self._chosen(int(self._edges["child"][edge]))
            line.append(int(self._edges["action"][edge]))
        return line


def playouts(game: Game, state: State, rng: Rng) -> Array:
    """Return what the mover gains [B] when both seats play at random to the end, or to the move limit."""
    if game.has_quick_playouts:
        return game.playouts(state, rng)
    seats, gains, live, length = state.to_move, np.zeros(len(state)), np.arange(len(state)), 0
    while len(live):
        progress.report()
        length += 1
        state = limited(game, game.step(state, random_choice(state.legal, rng), rng), length)
        gains[live] += state.rewards[np.arange(len(live)), seats[live]]
        if (over := state.over).any():
            live, state = live[~over], state[~over]
    return gains
