"""Plain classes of which a few random games give a wrong picture."""
# ruff: noqa: RUF012, B905

import random


class SecondOpens:
    """Nim of seven stones, which player 2 opens. The opener always wins, by taking one."""

    moves = ["one", "two"]

    def __init__(self):
        self.board, self.player = [1] * 7, 2

    def legal_moves(self):
        return self.moves[: sum(self.board)]

    def play(self, move):
        for _ in range(1 + self.moves.index(move)):
            self.board[self.board.index(1)] = 0
        self.player = 3 - self.player

    def winner(self):
        return 0 if any(self.board) else 3 - self.player


class Towers:
    """Add a stone or topple your tower; the taller one wins. Random games never build 13, but 18 is more than 13."""

    moves = ["add", "topple"]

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
        for line in [*self.board, *zip(*self.board)]:
            for i in range(5):
                if line[i] and line[i] == line[i + 1] == line[i + 2]:
                    return line[i]
        return 0


class Kuhn:
    """Poker with three cards. `board` shows only the mover's card, so the other's must not change the agent's move."""

    moves = ["pass", "bet"]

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


class TallTowers(Towers):
    board_range = (0, 20)


class EitherOpens(SecondOpens):
    def __init__(self):
        super().__init__()
        self.player = random.choice([1, 2])


class Pennies:
    """Each player chooses a side, and the second wins if they match. No chance is needed to keep a secret."""

    moves = ["heads", "tails"]

    def __init__(self):
        self.board, self.player, self.chosen = [0], 1, []

    def legal_moves(self):
        return self.moves

    def play(self, move):
        self.chosen.append(move)
        self.board, self.player = [len(self.chosen)], 3 - self.player

    def winner(self):
        return 0 if len(self.chosen) < 2 else 1 + (self.chosen[0] == self.chosen[1])


class Coins(Pennies):
    """Its numbers differ by one part in a thousand."""

    perfect_information = True

    def play(self, move):
        super().play(move)
        self.board = [999 + self.moves.index(move)]
