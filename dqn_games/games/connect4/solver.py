"""Perfect Connect Four, from the optional bitbully package (AGPL-3.0), and files of solved positions."""

import json
import re
from pathlib import Path

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.support.arrays import Array, Rng, random_choice
from dqn_games.support.errors import InputError, import_extra
from dqn_games.support.files import read_text
from dqn_games.support.progress import report

MAX_MEGABYTES = 64
_FULL = -99


class Solver:
    def __init__(self, game: Game) -> None:
        if game.board_title != "6x7":
            raise InputError("the solver plays only four in a line on 6 rows and 7 columns")
        self._bitbully = import_extra("bitbully", "solver")
        self._engine = self._bitbully.BitBully()

    def scores(self, state: State) -> Array:
        """Pons's score [B, 7] of each move: above 0 wins, the sooner the higher; -inf for a full column."""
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
    """Kaggle's ConnectX JSON Lines, or Pons's text, whose moves the solver then grades."""
    lines = [(n, line.strip()) for n, line in enumerate(read_text(path, MAX_MEGABYTES).split("\n"), 1) if line.strip()]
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
