"""Three plain classes, as they were when their runs were stored."""

import random


class Towers:
    """Add a stone or topple your tower; the taller one wins. Random games never build 13, but 18 is more than 13."""

    moves = ["add", "topple"]  # noqa: RUF012

    def __init__(self):
        self.board, self.player, self.turns = [0, 0], 1, 0

    def legal_moves(self):
        return self.moves if self.turns < 40 else []

    def play(self, move):
        self.board[self.player - 1] = self.board[self.player - 1] + 1 if move == "add" else 0
        self.player, self.turns = 3 - self.player, self.turns + 1

    def winner(self):
        first, second = self.board
        return 0 if self.turns < 40 or first == second else 1 if first > second else 2


class Corner:
    """Three in a line wins, and so do a1 and b1 alone. That rule is rare, like castling, and has no mirror image."""

    def __init__(self):
        self.board, self.player = [[0] * 7 for _ in range(7)], 1

    def legal_moves(self):
        return [(r, c) for r in range(7) for c in range(7) if not self.board[r][c]]

    def play(self, move):
        self.board[move[0]][move[1]], self.player = self.player, 3 - self.player

    def winner(self):
        owner = self.board[0][0]
        if owner and owner == self.board[0][1] and sum(row.count(owner) for row in self.board) == 2:
            return owner
        for line in [*self.board, *zip(*self.board, strict=True)]:
            for i in range(5):
                if line[i] and line[i] == line[i + 1] == line[i + 2]:
                    return line[i]
        return 0


class Kuhn:
    """Poker with three cards. `board` shows only the mover's card, so the other's must not change the agent's move."""

    moves = ["pass", "bet"]  # noqa: RUF012

    def __init__(self):
        self.cards, self.said, self.player = random.sample([1, 2, 3], 2), [], 1

    @property
    def board(self):
        return [self.cards[self.player - 1], *[*self.said, 0, 0, 0][:3]]

    def legal_moves(self):
        return self.moves

    def play(self, move):
        self.said.append(1 + self.moves.index(move))
        self.player = 3 - self.player

    def winner(self):
        if self.said[-2:] == [2, 1]:
            return self.player
        if self.said[-2:] in ([1, 1], [2, 2]):
            return 1 if self.cards[0] > self.cards[1] else 2
        return 0
