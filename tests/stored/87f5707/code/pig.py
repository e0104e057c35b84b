"""Pig, a dice game, with chance, repeated turns, a counter, a baseline and a drawing of its own.

    dqn-train --game examples/pig.py:Pig --preset strong

Roll as often as you dare, adding to the turn's total. A one loses that total and the turn; holding banks it. The
first to reach 50 wins. The board is the two banked scores, and `extra` holds the seat and the turn's total.
"""

import numpy as np

from dqn_games import Game, State

GOAL = 50
ROLL, HOLD = 0, 1


class HoldAt:
    """A baseline, `hold:N`: it rolls until the turn's total is N."""

    def __init__(self, total: int) -> None:
        self.total = total

    def choose(self, state: State, rng: np.random.Generator) -> np.ndarray:
        return np.where(state.legal[:, HOLD] & (state.extra[:, 1] >= self.total), HOLD, ROLL)


class Pig(Game):
    players = 2
    actions = 2
    shape = (2,)
    cell_values = GOAL + 1
    extra_values = (2, GOAL)
    move_labels = ("roll", "hold")
    best_return = 1

    def start(self, count: int, rng: np.random.Generator) -> State:
        return self.state_of(np.zeros((count, 2), np.int8), np.zeros((count, 2), np.int8))

    def step(self, state: State, actions: np.ndarray, rng: np.random.Generator) -> State:
        scores, mover = state.board.copy(), (np.arange(len(state)), state.to_move)
        die = rng.integers(1, 7, len(state))
        bust = (actions == ROLL) & (die == 1)
        total = np.where(bust, 0, state.extra[:, 1] + die * (actions == ROLL))
        banks = (actions == HOLD) | (scores[mover] + total >= GOAL)
        scores[mover] = np.minimum(scores[mover] + total * banks, GOAL)
        return self.state_of(scores, np.column_stack([state.to_move ^ (banks | bust), total * ~banks]))

    def state_of(self, boards: np.ndarray, extra: np.ndarray) -> State:
        won = boards == GOAL
        done = won.any(axis=1)
        legal = np.column_stack([~done, ~done & (extra[:, 1] > 0)])
        return State(boards, extra[:, 0], legal, 1.0 * won - won[:, ::-1], done, extra)

    def baselines(self) -> dict:
        return {"hold:N": HoldAt}

    def position_text(self, state: State) -> str:
        (first, second), total = state.board[0], state.extra[0, 1]
        return f"Banked: {first} and {second}, of {GOAL}. This turn: {total}."

    def paint_position(self, surface, state: State) -> bool:
        """A bar per seat: its banked score, then in white what this turn would add."""
        (width, height), (seat, total) = surface.get_size(), state.extra[0].tolist()
        point = width / GOAL
        for n, (score, colour) in enumerate(zip(state.board[0].tolist(), ["#e69f00", "#56b4e9"], strict=True)):
            for k in range(GOAL):
                shade = colour if k < score else "white" if n == seat and k < score + total else "#303c58"
                surface.fill(shade, (k * point, (0.25 + 0.3 * n) * height, 0.85 * point, 0.2 * height))
        return True
