"""Plain classes whose agents are exported. They import nothing but Python's own modules."""

import enum
import random
from typing import NamedTuple


class Three:
    """Three in a row on 4x4."""

    symmetries = "all"

    def __init__(self):
        self.board, self.player = [[0] * 4 for _ in range(4)], 1

    def legal_moves(self):
        return [(r, c) for r in range(4) for c in range(4) if not self.board[r][c]]

    def play(self, move):
        self.board[move[0]][move[1]] = self.player
        self.player = 3 - self.player

    def winner(self):
        lines = [*self.board, *zip(*self.board, strict=True)]
        return next((line[1] for line in lines if line[1] and line[1] == line[2] in (line[0], line[3])), 0)


class Pile(enum.Enum):
    LEFT, RIGHT = 0, 1


class Take(NamedTuple):
    pile: Pile
    stones: int


class Nim:
    """Its moves are objects of its own. Whoever takes three stones moves again."""

    moves = tuple(Take(pile, stones) for pile in Pile for stones in (1, 2, 3))

    def __init__(self):
        self.board, self.player, self.last = [9, 12], 1, 0

    def legal_moves(self):
        return [move for move in self.moves if move.stones <= self.board[move.pile.value]]

    def play(self, move):
        self.board[move.pile.value] -= move.stones
        self.last = self.player
        self.player = self.player if move.stones == 3 else 3 - self.player

    def winner(self):
        return 0 if any(self.board) else self.last


class Guess:
    """A hidden number is drawn. The board shows which numbers were tried, and a die that is rolled after each."""

    moves = range(6)
    perfect_information = False

    def __init__(self):
        self.board, self.player, self.hidden = [0] * 7, 1, random.randrange(6)

    def legal_moves(self):
        return [move for move in self.moves if not self.board[move]]

    def play(self, move):
        self.board[move], self.board[6] = self.player, random.randint(1, 6)
        self.player = 3 - self.player

    def winner(self):
        return self.board[self.hidden]
