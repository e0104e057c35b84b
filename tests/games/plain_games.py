"""Small plain classes, each unlike the others."""

import random


class Hex4:
    size = 4

    def __init__(self):
        self.board = [[0] * self.size for _ in range(self.size)]
        self.player = 1

    def legal_moves(self):
        return [(r, c) for r, row in enumerate(self.board) for c, cell in enumerate(row) if not cell]

    def play(self, move):
        self.board[move[0]][move[1]] = self.player
        self.player = 3 - self.player

    def winner(self):
        last = 3 - self.player
        mine = {(r, c) for r, row in enumerate(self.board) for c, cell in enumerate(row) if cell == last}
        todo = [cell for cell in mine if cell[last - 1] == 0]
        while todo:
            r, c = cell = todo.pop()
            if cell[last - 1] == self.size - 1:
                return last
            mine.discard(cell)
            todo += mine & {(r - 1, c), (r - 1, c + 1), (r, c - 1), (r, c + 1), (r + 1, c - 1), (r + 1, c)}
        return None


class Hex5(Hex4):
    size, cell_shape = 5, "hexagon"


class Pawns:
    """Pieces of 1 and -1 step forward or take diagonally. The far row wins, and a player with no move passes."""

    moves = ("pass", *(((r, c), (r + dr, c + dc)) for r in range(4) for c in range(3) for dr in (-1, 1)
                       for dc in (-1, 0, 1) if 0 <= r + dr < 4 and 0 <= c + dc < 3))  # fmt: skip

    def __init__(self):
        self.board, self.player, self.passes = [[1] * 3, [0] * 3, [0] * 3, [-1] * 3], 1, 0

    def legal_moves(self):
        me, board = 3 - 2 * self.player, self.board
        steps = [
            ((r, c), (s, d))
            for (r, c), (s, d) in self.moves[1:]
            if board[r][c] == me == s - r and board[s][d] == (0 if c == d else -me)
        ]
        return [] if self.passes == 2 else steps or ["pass"]

    def play(self, move):
        self.passes = self.passes + 1 if move == "pass" else 0
        if move != "pass":
            (r, c), (s, d) = move
            self.board[s][d], self.board[r][c] = self.board[r][c], 0
        self.player = 3 - self.player

    def winner(self):
        return 1 if 1 in self.board[3] else 2 if -1 in self.board[0] else 0


class Kings:
    """The kings, 3 and 4, step forward around a rock, 5. The first to the far row wins."""

    moves = tuple(((r, c), (s, d)) for r in range(4) for c in range(3) for s in range(4) for d in range(3))

    def __init__(self):
        self.board, self.player = [[0, 3, 0], [0, 0, 0], [0, 0, 5], [0, 4, 0]], 1

    def legal_moves(self):
        r, c = divmod([cell for row in self.board for cell in row].index(2 + self.player), 3)
        s = r + 1 if self.player == 1 else r - 1
        return [((r, c), (s, d)) for d in range(3) if abs(d - c) <= 1 and not self.board[s][d]]

    def play(self, move):
        (r, c), (s, d) = move
        self.board[s][d], self.board[r][c] = self.board[r][c], 0
        self.player = 3 - self.player

    def winner(self):
        return 1 if 3 in self.board[3] else 2 if 4 in self.board[0] else 0


class Race:
    """First to 300, by a sure step or by a die. The start is random too."""

    moves = frozenset(["walk", "roll the die"])

    def __init__(self):
        self.board, self.player = [random.randrange(20), 0], 1

    def legal_moves(self):
        return list(self.moves)

    def play(self, move):
        self.board[self.player - 1] += 60 if move == "walk" else 20 * random.randint(1, 6)
        self.player = 3 - self.player

    def winner(self):
        return next((seat for seat in (1, 2) if self.board[seat - 1] >= 300), 0)


class Drawn(Hex4):
    def paint_position(self, surface):
        surface.fill("white")

    def move_at(self, point, size):
        return point[1] * self.size // size[1], point[0] * self.size // size[0]


def first_move(games):
    """A player that tries its move on the game that it was given."""
    moves = [game.legal_moves()[0] for game in games]
    for game, move in zip(games, moves, strict=True):
        game.play(move)
    return moves


def always_the_corner(games):
    return [(0, 0) for _ in games]
