"""Exact values of small two-player games, by value iteration over every position. It shares no code with search."""

import itertools

import numpy as np

from dqn_games import State


class Loaded:
    """Stands in for a generator, so that every outcome of a game's one draw a move can be listed."""

    def __init__(self, face):
        self.face, self.faces = face, 1

    def random(self, size):
        """In tenths."""
        return (self.integers(0, 10, size) + 0.5) / 10

    def integers(self, low, high, size):
        self.faces = high - low
        return np.full(size, low + self.face)


def keys(state):
    rows = np.hstack([state.board.reshape(len(state), -1), state.extra]).astype(np.int8)
    return [row.tobytes() for row in rows]


def solve(game):
    """Every unfinished position, and its exact Q [B, A], NaN for an illegal move."""
    frontier, levels, edges = game.start(1, Loaded(0)), [], []
    number = {keys(frontier)[0]: 0}
    while len(frontier):
        offset = sum(map(len, levels))
        levels.append(frontier)
        parents, actions = np.nonzero(frontier.legal)
        before, found = frontier[parents], []
        for face in itertools.count():
            after = game.step(before, actions, die := Loaded(face))
            known = len(number)
            outcomes = zip(keys(after), after.done, strict=True)
            child = np.array([-1 if end else number.setdefault(key, len(number)) for key, end in outcomes])
            distinct, first = np.unique(child, return_index=True)
            found.append(after[first[distinct >= known]])
            sign = np.where(after.to_move == before.to_move, 1, -1) * ~after.done
            reward = after.rewards[np.arange(len(after)), before.to_move]
            odds = np.full(len(after), 1 / die.faces)
            edges.append(((offset + parents) * game.actions + actions, child, sign, reward, odds))
            if face + 1 == die.faces:
                break
        frontier = _stacked(found)
    state = _stacked(levels)
    move, child, sign, reward, odds = map(np.concatenate, zip(*edges, strict=True))
    values, previous = np.zeros(len(state)), np.inf
    while np.abs(values - previous).max() > 1e-10:
        q = np.bincount(move, odds * (reward + sign * values[child]), state.legal.size).reshape(state.legal.shape)
        previous, values = values, np.where(state.legal, q, -np.inf).max(axis=1)
    return state, np.where(state.legal, q, np.nan)


def perfect(game):
    """A Q-function that is exact."""
    state, q = solve(game)
    table = dict(zip(keys(state), np.nan_to_num(q), strict=True))
    return lambda state: np.array([table[key] for key in keys(state)]).reshape(state.legal.shape)


def _stacked(states):
    return State(*(np.concatenate(arrays) for arrays in zip(*(vars(s).values() for s in states), strict=True)))
