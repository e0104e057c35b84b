"""Judges Connect Four moves without a network: by a short search, by a perfect solver, and by simple tactics.

The solver is the optional bitbully package (AGPL-3.0).
"""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dqn_games.games.connect4.lines import MAX_DEPTH, negamax_score
from dqn_games.games.game import Game, State
from dqn_games.games.moves import children
from dqn_games.support.arrays import Array, NestedDict, Rng, random_choice
from dqn_games.support.errors import InputError, import_extra
from dqn_games.support.files import read_text
from dqn_games.support.progress import report

_MAX_MEGABYTES = 64  # of a file of positions
_FULL = -99  # such a file's score for a full column


class AlphaBeta:
    """This is Connect Four's `negamax:N`. It looks N plies ahead, prefers quicker wins and breaks ties at random.

    It uses no heuristic. At six plies it is over 100 times as fast as the negamax that serves any game.
    """

    def __init__(self, connect: int, depth: int) -> None:
        if not 1 <= depth <= MAX_DEPTH:
            raise InputError(f"negamax looks from 1 to {MAX_DEPTH} plies ahead, not {depth}")
        self.connect, self.depth = connect, depth

    def choose(self, state: State, rng: Rng) -> Array:
        scores = np.full(state.legal.shape, -np.inf)
        boards = state.board.copy()
        for b, column in zip(*np.nonzero(state.legal), strict=True):
            report()
            disc = int(state.to_move[b]) + 1
            scores[b, column] = negamax_score(boards[b], column, disc, self.connect, self.depth, -MAX_DEPTH, MAX_DEPTH)
        return random_choice(scores == scores.max(axis=1, keepdims=True), rng)


@dataclass
class Tactics:
    """This counts how often a player takes a win in one, and blocks a single threat, in the games that it plays.

    A threat is single when the player has no win of its own, and a block leaves the opponent none.
    """

    game: Game
    wins_offered: int = 0
    wins_taken: int = 0
    threats_faced: int = 0
    threats_blocked: int = 0

    def moves(self, state: State, actions: Array) -> None:
        played = (np.arange(len(state)), actions)
        wins = self._wins(state)
        self.wins_offered += int(wins.any(axis=1).sum())
        self.wins_taken += int(wins[played].sum())

        passed = replace(state, to_move=1 - state.to_move)
        threats = self._wins(passed)
        single = (threats.sum(axis=1) == 1) & ~wins.any(axis=1)
        blocked = self.game.step(state[single], threats[single].argmax(axis=1), np.random.default_rng(0))
        single[single] = ~self._wins(blocked).any(axis=1)  # two winning cells, one on the other, are a double threat
        self.threats_faced += int(single.sum())
        self.threats_blocked += int((threats[played] & single).sum())

    def figures(self, final_boards: Array) -> NestedDict:
        counts = {
            "wins_in_one": (self.wins_taken, self.wins_offered),
            "blocks": (self.threats_blocked, self.threats_faced),
        }
        return {name: {"count": n, "share": made / n if n else None} for name, (made, n) in counts.items()}

    def _wins(self, state: State) -> Array:
        moves = children(self.game, state, np.random.default_rng(0))
        wins = np.zeros_like(state.legal)
        wins[moves.parents, moves.actions] = moves.rewards > 0
        return wins


class Solver:
    """The solver plays perfectly, on the standard board only."""

    def __init__(self, game: Game) -> None:
        if game.board_title != "6x7":
            raise InputError("the solver plays only four in a line on 6 rows and 7 columns")
        self._bitbully = import_extra("bitbully", "solver")
        self._engine = self._bitbully.BitBully()

    def scores(self, state: State) -> Array:
        """Return Pons's score [B, 7] of each move: above 0 wins, the sooner the higher; -inf for a full column."""
        scores = np.full(state.legal.shape, -np.inf)
        for n, board in enumerate(state.board):
            report()
            position = self._bitbully.Board(board[::-1].T.tolist())  # it takes columns, bottom first
            for column, score in self._engine.score_all_moves(position).items():
                scores[n, column] = score
        return scores

    def choose(self, state: State, rng: Rng) -> Array:
        scores = self.scores(state)
        return random_choice(scores == scores.max(axis=1, keepdims=True), rng)


def read_positions(path: Path, game: Game) -> tuple[State, Array]:
    """Read Kaggle's ConnectX JSON Lines, or Pons's text, whose moves the solver then grades."""
    text = read_text(path, _MAX_MEGABYTES)
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        raise InputError(f"{path} holds no positions")
    is_json = lines[0][1].startswith(("{", "["))
    parsed = []
    for number, line in lines:
        try:
            parsed.append(_from_json(line, game) if is_json else _from_moves(line, game))
        except (ValueError, RecursionError, OverflowError) as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    boards, scores = map(np.array, zip(*parsed, strict=True))
    state = game.state_of(boards)
    return state, scores if is_json else Solver(game).scores(state)


def _from_json(line: str, game: Game) -> tuple[Array, Array]:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg}); each line must be one whole object") from None
    board = _numbers(record, "board", game.shape[0] * game.shape[1])
    state = _unfinished(game.parse(board.reshape(1, *game.shape)))
    scores = _numbers(record, "move score", game.actions)
    if (scores[state.legal[0]] == _FULL).any():
        raise ValueError(f'"move score" has {_FULL}, the mark of a full column, for a column that is open')
    return state.board[0], np.where(state.legal[0], scores, -np.inf)


def _numbers(record: object, key: str, count: int) -> Array:
    values = record.get(key) if isinstance(record, dict) else None
    if isinstance(values, list) and len(values) == count and all(type(v) in (int, float) for v in values):
        array = np.array(values, float)
        if np.isfinite(array).all():
            return array
    raise ValueError(f'expected an object whose "{key}" is a list of {count} numbers')


def _from_moves(line: str, game: Game) -> tuple[Array, None]:
    if not (match := re.fullmatch(r"([1-7]+)(\s+[-+]?[0-9]+)?", line)) or game.actions != 7:
        raise ValueError("expected a JSON object, or moves (columns 1 to 7) and a score, such as '121212 18'")
    rng = np.random.default_rng(0)
    state = game.start(1, rng)
    for column in match[1]:
        if not state.legal[0, int(column) - 1]:
            raise ValueError(f"column {column} is full")
        state = _unfinished(game.step(state, np.array([int(column) - 1]), rng))
    return state.board[0], None


def _unfinished(state: State) -> State:
    if state.done[0]:
        raise ValueError("the game is already over")
    return state
