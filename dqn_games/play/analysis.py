"""What an agent, its search and any solver make of one position, and of the game that led to it."""

import itertools
import math
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.notation import board_numbers, move_name, move_names, played_names, read_board, read_moves
from dqn_games.games.record import Record
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.play.review import Review, review, solved
from dqn_games.play.saved_game import SavedGame
from dqn_games.play.transcripts import read_transcript, refuse_chance
from dqn_games.players.agent import Agent
from dqn_games.players.names import AgentLike, Entrant, open_for_record, open_or_default
from dqn_games.players.search.result import Searched
from dqn_games.runs.games import load_game
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError
from dqn_games.support.files import user_path

Written = str | int | Sequence[object] | Array
"""Moves or a board, as text or as a sequence of its words."""

_SOLVED = {1: "win", 0: "draw", -1: "loss"}


class Analysis(NamedTuple):
    entrant: Entrant
    record: Record
    players: list[str]
    best: int | None  # these three are None once the game is over, and the last two without a trained agent
    q: Array | None  # [A]
    found: Searched | None
    scores: Array | None  # [A], the solver's
    review: Review | None

    @property
    def search(self) -> int:
        return self.entrant.player.search if isinstance(self.entrant.player, Agent) else 0

    def as_json(self) -> NestedDict:
        game, state = self.entrant.game, self.record.states[-1]
        names = {} if self.record.over else move_names(game, state)
        return {
            "agent": self.entrant.name,
            "game": game.name,
            "search": self.search,
            "played": played_names(game, self.record),
            "to_move": None if self.record.over else self.record.seat(state.to_move[0]),
            "best": None if self.best is None else names[self.best],
            "moves": [self._move(state, action, names) for action in names],
            "review": self.review and self._review(self.review),
        }

    def _move(self, state: State, action: int, names: dict[int, str]) -> NestedDict:
        found = self.found
        proof = _number(found.proofs[0, action]) if found else None
        line = found.lines[0][action] if found and found.lines else [action]
        return {
            "move": names[action],
            "action": action,
            "q": None if self.q is None else _number(self.q[action]),
            "value": _number(found.values[0, action]) if found else None,
            "line": [names[action], *_replies(self.entrant.game, state, line)],
            "visits": int(found.visits[0, action]) if found else 0,
            "proof": None if found is None or proof is None else {"value": proof, "plies": int(found.plies[0, action])},
            "solver": None if self.scores is None else _SOLVED[int(np.sign(self.scores[action]))],
        }

    def _review(self, review: Review) -> NestedDict:
        game, record, moves = self.entrant.game, self.record, []
        for n, (name, verdict) in enumerate(zip(played_names(game, record), review.verdicts, strict=True)):
            better = None if verdict.better is None else move_names(game, record.states[n])[verdict.better]
            seat = record.seat(record.states[n].to_move[0])
            moves.append({"seat": seat, "move": name, "grade": verdict.grade, "why": verdict.why, "better": better})
        curve = None if review.curve is None else [_number(value) for value in review.curve]
        return {"judge": review.judge, "moves": moves, "evaluation": curve}


def study(
    agent: AgentLike | None,
    game: str | Game | None,
    moves: Written | None,
    load: str | os.PathLike[str] | None,
    board: Written | None,
    search: int,
    game_number: int | None = None,
) -> Analysis:
    """Of the last position. A saved game is reviewed too, and so is one that `moves` finish."""
    if sum(given is not None for given in (moves, load, board)) != 1:
        raise InputError("give one of --moves, --load and --board; --moves '' is the first position")
    if game_number and board is not None:
        raise InputError("--game-number chooses among the games of --load or --moves")
    saved = None if load is None else SavedGame.read(user_path(load), game_number)
    named = load_game(game) if game is not None else saved.game() if saved and not hasattr(agent, "game") else None
    entrant = open_for_record(agent, named, search) if saved else open_or_default(agent, named, search)
    rules, trained = entrant.game, entrant.player if isinstance(entrant.player, Agent) else None
    if saved:
        record, players = saved.opened(rules)
        saved.tell_of_forfeit()
    else:
        record = _position(rules, moves, board, game_number)
        players = record.by_player(["First", "Second"]) if rules.players == 2 else ["The player"]
    state, best, q, found, scores = record.states[-1], None, None, None, None
    if not record.over:
        if trained:
            q, found = trained.values(state)[0], trained.searched(state, lines=True)
        best = int(found.best[0] if found else entrant.player.choose(state, np.random.default_rng(0))[0])
        scores = None if (exact := solved(rules, state)) is None else exact[0]
    graded = review(rules, record, trained) if saved or record.over else None
    return Analysis(entrant, record, players, best, q, found, scores, graded)


def _position(game: Game, moves: Written | None, board: Written | None, game_number: int | None) -> Record:
    start = Record.new(game, 0)
    fills_a_board = len(board_numbers(_text(moves)) or ()) == math.prod(game.shape)
    if moves is None or (isinstance(game, Twenty48) and fills_a_board):  # its moves alone give no position
        record = Record([read_board(game, _text(board if moves is None else moves, after_row="/"))])
        record.opener = start.opener
        return record
    if _text(moves).strip():
        refuse_chance(game, "--moves")
    return read_moves(game, start, read_transcript(game, _text(moves), game_number, "--moves").moves)


def _text(written: object, after_row: str = "") -> str:
    if isinstance(written, np.ndarray):
        written = written.tolist()
    if isinstance(written, list | tuple):
        return ",".join(_text(part, after_row) for part in written) + after_row
    return str(written)


def _replies(game: Game, state: State, line: list[int]) -> list[str]:
    """The names of a line's moves after its first."""
    names = []
    for action, reply in itertools.pairwise(line):
        state = game.step(state, np.array([action]), np.random.default_rng(0))
        names.append(move_name(game, state, reply))
    return names


def _number(value: float) -> float | None:
    return float(value) + 0.0 if math.isfinite(value) else None
