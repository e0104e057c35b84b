"""Small games of every kind: endless, with chance, with rewards on the way, very short, and with repeated turns."""

import numpy as np

from dqn_games import Game, State


class Corridor(Game):
    """The goal is at the right end. Random play always arrives; a greedy agent can pace for ever."""

    players, actions, shape, cell_values = 1, 2, (1,), 30

    def start(self, count, rng):
        return self.state_of(np.zeros((count, 1), np.int8))

    def step(self, state, actions, rng):  # 0 left, 1 right; the left wall stops you
        return self.state_of(np.maximum(state.board + 2 * actions[:, None] - 1, 0).astype(np.int8))

    def state_of(self, boards):
        done = boards[:, 0] == 29
        return State(boards, np.zeros(len(boards), int), np.repeat(~done[:, None], 2, 1), done[:, None] * 1.0, done)


class Bet(Game):
    """After two idle moves, the first seat takes a draw (action 0) or a bet that it wins one time in five."""

    players, actions, shape, cell_values = 2, 4, (2,), 4  # moves made; result: 1 draw, 2 first wins, 3 second wins

    def start(self, count, rng):
        return self.state_of(np.zeros((count, 2), np.int8))

    def step(self, state, actions, rng):
        boards = state.board.copy()
        bet = np.where(rng.random(len(boards)) < 0.2, 2, 3)
        boards[:, 1] = np.where(boards[:, 0] == 2, np.where(actions == 0, 1, bet), 0)
        boards[:, 0] += 1
        return self.state_of(boards)

    def state_of(self, boards):
        done, first = boards[:, 1] > 0, np.array([0.0, 0, 1, -1])[boards[:, 1]]
        return State(boards, boards[:, 0] % 2, np.repeat(~done[:, None], 4, 1), np.stack([first, -first], 1), done)


class Loot(Game):
    """The first move gains or loses 0.75 at once, and the third hands back 0.25. Action 1 wins."""

    players, actions, shape, cell_values = 2, 2, (2,), 4  # moves made; the first move

    def start(self, count, rng):
        return self.state_of(np.zeros((count, 2), np.int8))

    def step(self, state, actions, rng):
        boards = state.board.copy()
        boards[:, 1] = np.where(boards[:, 0] == 0, actions, boards[:, 1])
        boards[:, 0] += 1
        return self.state_of(boards)

    def state_of(self, boards):
        done = boards[:, 0] == 3
        first = np.array([0, 0.75, 0, -0.25])[boards[:, 0]] * (2 * boards[:, 1] - 1)
        return State(boards, boards[:, 0] % 2, np.repeat(~done[:, None], 2, 1), np.stack([first, -first], 1), done)


class Duel(Game):
    """Two moves in all: the second seat wins if it copies the first's digit."""

    players, actions, shape, cell_values = 2, 3, (2,), 4

    def start(self, count, rng):
        return self.state_of(np.zeros((count, 2), np.int8))

    def step(self, state, actions, rng):
        boards = state.board.copy()
        boards[np.arange(len(boards)), state.to_move] = actions + 1
        return self.state_of(boards)

    def state_of(self, boards):
        done = boards[:, 1] > 0
        first = done * np.where(boards[:, 0] == boards[:, 1], -1.0, 1.0)
        return State(
            boards, (boards[:, 0] > 0) * 1, np.repeat(~done[:, None], 3, 1), np.stack([first, -first], 1), done
        )


class Boxes(Game):
    """Dots and boxes, two by two. Closing a box pays 1 and earns another move. A cell is an edge."""

    players, actions, shape, cell_values, extra_values = 2, 12, (12,), 2, (2,)
    SIDES = ((0, 2, 6, 7), (1, 3, 7, 8), (2, 4, 9, 10), (3, 5, 10, 11))

    def start(self, count, rng):
        return self.state_of(np.zeros((count, 12), np.int8), np.zeros((count, 1), np.int8))

    def step(self, state, actions, rng):
        boards = state.board.copy()
        boards[np.arange(len(boards)), actions] = 1
        closed = boards[:, self.SIDES].all(axis=2).sum(axis=1) - state.board[:, self.SIDES].all(axis=2).sum(axis=1)
        return self.state_of(boards, state.extra ^ (closed == 0)[:, None], closed * (1.0 - 2 * state.to_move))

    def state_of(self, boards, extra, paid=0.0):
        first = np.zeros(len(boards)) + paid
        return State(boards, extra[:, 0], boards == 0, np.stack([first, -first], 1), boards.all(axis=1), extra)


class Temptation(Game):
    """The first seat wins 1 at once with action 0. With action 1 it moves again, and then wins 3."""

    players, actions, shape, cell_values = 2, 2, (1,), 4

    def start(self, count, rng):
        return self.state_of(np.zeros((count, 1), np.int8))

    def step(self, state, actions, rng):
        return self.state_of(np.where(state.board == 0, 2 - actions[:, None], 3).astype(np.int8))

    def state_of(self, boards):
        done, first = boards[:, 0] > 1, np.array([0, 0, 1, 3])[boards[:, 0]]
        return State(boards, 0 * first, np.repeat(~done[:, None], 2, 1), np.stack([first, -first], 1), done)


class ShortPig(Game):
    """Pig with a coin: heads adds 1 to the turn's total, tails loses it. Holding banks it, and 3 wins."""

    players, actions, shape, cell_values, extra_values = 2, 2, (2,), 4, (2, 3)

    def start(self, count, rng):
        return self.state_of(np.zeros((count, 2), np.int8), np.zeros((count, 2), np.int8))

    def step(self, state, actions, rng):
        scores, mover = state.board.copy(), (np.arange(len(state)), state.to_move)
        bust = (actions == 0) & (rng.integers(0, 2, len(state)) == 0)
        total = ~bust * (state.extra[:, 1] + (actions == 0))
        banks = (actions == 1) | (scores[mover] + total == 3)
        scores[mover] += total * banks
        return self.state_of(scores, np.column_stack([state.to_move ^ (banks | bust), total * ~banks]))

    def state_of(self, boards, extra):
        won = boards == 3
        legal = np.column_stack([extra[:, 1] >= 0, extra[:, 1] > 0]) & ~won.any(axis=1, keepdims=True)
        return State(boards, extra[:, 0], legal, 1.0 * won - won[:, ::-1], won.any(axis=1), extra)


class Standoff(Game):
    """Two seats pass a token for ever, and the first is paid for every move."""

    players, actions, shape, cell_values, move_limit = 2, 2, (1,), 2, 7

    def start(self, count, rng):
        return self.state_of(np.zeros((count, 1), np.int8))

    def step(self, state, actions, rng):
        return self.state_of(1 - state.board)

    def state_of(self, boards):
        count = len(boards)
        return State(boards, boards[:, 0], np.ones((count, 2), bool), np.tile([1, -1], (count, 1)), boards[:, 0] < 0)
