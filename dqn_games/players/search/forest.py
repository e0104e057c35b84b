"""Holds the trees of a search in arrays, and walks down and up them in compiled loops.

A node is a position, and an edge one of its legal moves. An edge with chance in it has a child for each outcome met
so far. Values are from the side of the mover at the node.
"""

from typing import NamedTuple

import numpy as np

from dqn_games.games.moves import backup
from dqn_games.support.arrays import Array, compiled

NODE = np.dtype(
    [
        ("first", np.int32),  # its edges run from `first` up to `end`
        ("end", np.int32),
        ("parent", np.int32),  # the edge that led here; -1 at a root
        ("sibling", np.int32),  # another outcome of that edge, or -1
        ("key", np.uint64),  # tells those outcomes apart
        ("reward", np.float64),  # these two are of that edge, with this outcome
        ("sign", np.float64),
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("node", np.int32),
        ("action", np.int32),
        ("child", np.int32),  # -1 until there is one
        ("visits", np.int32),  # a first value from the network counts as one
        ("pending", np.int32),  # walks that are below it now
        ("plies", np.int32),  # the length of its proof
        ("prior", np.float32),
        ("certain", np.bool_),  # known to have one outcome
        ("value", np.float64),
        ("proof", np.float64),  # its exact value; NaN while that is open
    ],
    align=True,
)

_backup = compiled(backup)


class Selection(NamedTuple):
    """A selection says how a walk chooses its edges."""

    guided: bool  # PUCT on a network's values; otherwise UCB1
    exploration: float
    best_return: float  # a proof of this much needs no other move looked at


@compiled
def best_proof(nodes: Array, edges: Array, node: int) -> tuple[int, bool]:
    """Return the node's best proven edge or -1, and whether all are proven. Wins are hurried, and losses put off."""
    best, whole = -1, True
    for e in range(nodes[node].first, nodes[node].end):
        proof = edges[e].proof
        if np.isnan(proof):
            whole = False
        elif best < 0 or (proof, -proof * edges[e].plies) > (edges[best].proof, -proof * edges[best].plies):
            best = e
    return best, whole


@compiled
def deciding_edge(nodes: Array, edges: Array, node: int, rule: Selection) -> int:
    """Return the edge that proves the node's value, or -1."""
    best, whole = best_proof(nodes, edges, node)
    return best if best >= 0 and (whole or edges[best].proof >= rule.best_return) else -1


@compiled
def chosen_edge(nodes: Array, edges: Array, node: int, limit: float, rule: Selection) -> int:
    """Return the best open edge, unless a proof promises more. An open value is held just inside ±`limit`.

    The best has the highest value among those visited enough to trust. Playouts and dice make values noisy, so
    with either only the most visited is trusted.
    """
    proven, best, most = best_proof(nodes, edges, node)[0], -1, 0
    for e in range(nodes[node].first, nodes[node].end):
        most = max(most, edges[e].visits * np.isnan(edges[e].proof))
    for e in range(nodes[node].first, nodes[node].end):
        leeway = 4 if rule.guided and edges[e].certain else 1
        trusted = np.isnan(edges[e].proof) and leeway * edges[e].visits >= most
        if trusted and (best < 0 or edges[e].value > edges[best].value):
            best = e
    if best < 0 or (proven >= 0 and edges[proven].proof >= min(max(edges[best].value, -0.999 * limit), limit)):
        return proven
    return best


@compiled
def descend(nodes: Array, edges: Array, starts: Array, rule: Selection) -> Array:
    """Walk down from each start to an edge that the rules must play. Returns those; other walks end here."""
    found, count = np.empty(len(starts), np.int64), 0
    for node in starts:
        if nodes[node].parent < 0 and deciding_edge(nodes, edges, node, rule) >= 0:
            continue
        while True:
            e = _most_promising(nodes, edges, node, rule)
            edge = edges[e]
            edge.pending += 1
            if not np.isnan(edge.proof):
                _climb(nodes, edges, e, edge.proof, rule)
            elif edge.certain and edge.child >= 0:
                node = edge.child
                continue
            elif edge.certain and edge.pending > 1:  # another walk is fetching this child
                while e >= 0:
                    edges[e].pending -= 1
                    e = nodes[edges[e].node].parent
            else:
                found[count] = e
                count += 1
            break
    return found[:count]


@compiled
def _most_promising(nodes: Array, edges: Array, node: int, rule: Selection) -> int:
    """A walk in progress counts as a visit, which sends the next one elsewhere."""
    total, best, best_score = 0, nodes[node].first, -np.inf
    for e in range(nodes[node].first, nodes[node].end):
        total += edges[e].visits + edges[e].pending
    for e in range(nodes[node].first, nodes[node].end):
        edge = edges[e]
        visits = edge.visits + edge.pending
        if edge.proof <= -rule.best_return or (nodes[node].parent < 0 and not np.isnan(edge.proof)):
            continue
        if edge.certain and edge.child < 0 and edge.pending:
            score = -1e30
        elif rule.guided:
            score = edge.value + rule.exploration * edge.prior * np.sqrt(total) / visits
        elif visits:
            score = edge.value + rule.exploration * np.sqrt(np.log(total) / visits)
        else:
            score = 1e30 * (1 + edge.prior)
        if score > best_score:
            best, best_score = e, score
    return int(best)


@compiled
def known_outcomes(nodes: Array, edges: Array, played: Array, keys: Array) -> Array:
    """Return, for each edge played, its child with this key, or -1."""
    known = np.empty(len(played), np.int64)
    for n in range(len(played)):
        child = edges[played[n]].child
        while child >= 0 and nodes[child].key != keys[n]:
            child = nodes[child].sibling
        known[n] = child
    return known


@compiled
def attach(nodes: Array, edges: Array, new: Array, values: Array, rule: Selection) -> None:
    """Hang the `new` nodes from their edges, and carry each one's value to its root."""
    for n in range(len(new)):
        node = nodes[new[n]]
        if node.parent >= 0:
            node.sibling = edges[node.parent].child
            edges[node.parent].child = new[n]
            _climb(nodes, edges, node.parent, _backup(node.reward, node.sign, values[n]), rule)


@compiled
def finish(nodes: Array, edges: Array, played: Array, rewards: Array, rule: Selection) -> None:
    """These edges ended their games, this time."""
    for n in range(len(played)):
        _climb(nodes, edges, played[n], float(rewards[n]), rule)


@compiled
def _climb(nodes: Array, edges: Array, e: int, value: float, rule: Selection) -> None:
    """Count a walk that found `value` below edge `e`. A proof climbs only through moves that are certain."""
    while True:
        edge = edges[e]
        edge.pending -= 1
        edge.visits += 1
        edge.value += (value - edge.value) / edge.visits
        proving = deciding_edge(nodes, edges, edge.child, rule) if edge.certain and edge.child >= 0 else -1
        if proving >= 0:
            child = nodes[edge.child]
            edge.proof = edge.value = value = _backup(child.reward, child.sign, edges[proving].proof)
            edge.plies = edges[proving].plies + 1
        node = nodes[edge.node]
        if node.parent < 0:
            return
        if rule.guided:
            # Exploring a worse move must not count against the position: add back what the move is known to cost.
            # With exact values every walk then reports the exact value, so search cannot spoil them.
            best = -np.inf
            for other in range(node.first, node.end):
                best = max(best, edges[other].value)
            value += best - edge.value
        e, value = node.parent, _backup(node.reward, node.sign, value)
