"""A game in one file. Train it with: dqn-train --game examples/tic_tac_toe.py:TicTacToe

Every method works on a batch of boards at once: boards[b] is 3x3, with 0 empty, 1 for X and 2 for O.
"""

import numpy as np

from dqn_games import Game, State

LINES = [[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]]


class TicTacToe(Game):
    players = 2
    actions = 9  # the cells, row by row
    shape = (3, 3)
    cell_values = 3

    def start(self, count: int, rng: np.random.Generator) -> State:
        return self.state_of(np.zeros((count, 3, 3), np.int8))

    def step(self, state: State, actions: np.ndarray, rng: np.random.Generator) -> State:
        boards = state.board.copy()  # never change the state that you are given
        boards[np.arange(len(boards)), actions // 3, actions % 3] = state.to_move + 1
        return self.state_of(boards)

    def state_of(self, boards: np.ndarray) -> State:
        cells = boards.reshape(-1, 9)
        x_won = (cells[:, LINES] == 1).all(axis=2).any(axis=1)
        o_won = (cells[:, LINES] == 2).all(axis=2).any(axis=1)
        done = x_won | o_won | (cells != 0).all(axis=1)
        x_reward = x_won.astype(float) - o_won
        return State(
            board=boards,
            to_move=(cells != 0).sum(axis=1) % 2,
            legal=(cells == 0) & ~done[:, None],
            rewards=np.stack([x_reward, -x_reward], axis=1),
            done=done,
        )
