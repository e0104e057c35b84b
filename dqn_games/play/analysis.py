"""An analysis is what an agent, its search and any solver make of a position: as data, as text and as a picture."""

import io
import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dqn_games.evaluation.tables import Table, counted, show
from dqn_games.games.game import Game, State
from dqn_games.games.notation import board_numbers, move_name, move_names, played_names, read_board, read_moves
from dqn_games.games.record import Record
from dqn_games.games.statistics import game_statistics
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.play.paint import figure
from dqn_games.play.review import Review, review, solved
from dqn_games.play.saved_game import SavedGame, seat_names
from dqn_games.play.scene import Scene, move_lines, review_scene, seen_pixels, values_title
from dqn_games.play.screen import scene_image
from dqn_games.play.session import open_or_default, result
from dqn_games.play.terminal import board_text, open_console, verdict_line
from dqn_games.play.transcripts import read_transcript, refuse_chance
from dqn_games.play.views import view_of
from dqn_games.play.views.view import Marks, Moment, View
from dqn_games.players.agent import Agent, NamedPlayer
from dqn_games.players.names import AgentLike
from dqn_games.players.search.tree import Searched
from dqn_games.runs.games import load_game
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError, flag, say
from dqn_games.support.files import replace_file, user_path

Written = str | int | Sequence[object] | Array
"""Moves or a board are written as text, or as a sequence of its words."""

PICTURE_FORMATS = {"png": "PNG", "jpg": "JPEG", "jpeg": "JPEG"}
_PICTURE_SIZE = (1200, 800)
_LONGEST_LIST = 200  # of a longer game's moves, only the mistakes are listed
_OUTCOMES = {1: "win", 0: "draw", -1: "loss"}


class Analysis(NamedTuple):
    player: NamedPlayer
    record: Record
    names: list[str]  # of those who played the game
    best: int | None  # it is None once the game is over
    values: Array | None  # [A]: the search's values, if the player is a trained agent
    moves: list[NestedDict]  # each legal move, as the JSON has it
    review: Review | None

    @property
    def search(self) -> int:
        return self.player.search if isinstance(self.player, Agent) else 0

    @property
    def best_move(self) -> NestedDict | None:
        return next((move for move in self.moves if move["action"] == self.best), None)

    def as_json(self) -> NestedDict:
        """Return the object of `dqn-analyze --json`. `to_move` and `best` are null once the game is over.

        Each of its `moves` has the `move` that a person types, the `action` that `act` returns, the network's `q` and
        the search's `value` for the mover, the best `line` up to any chance, and the search's `visits`. `proof` is null
        or {value, plies}, and `solver` is null, "win", "draw" or "loss". `review` is null, or has the `judge`, the
        `evaluation` of each position for the first seat, and `moves`, each {seat, move, grade, why, better}.
        """
        game, record = self.player.game, self.record
        return {
            "agent": self.player.name,
            "game": game.name,
            "search": self.search,
            "played": played_names(game, record),
            "to_move": None if record.over else record.seat(record.states[-1].to_move[0]),
            "best": self.best_move and self.best_move["move"],
            "moves": self.moves,
            "review": self.review and _review_as_json(game, record, self.review),
        }


def study(
    agent: AgentLike | None,
    game: str | Game | None,
    moves: Written | None,
    load: str | os.PathLike[str] | None,
    board: Written | None,
    search: int,
    game_number: int | None = None,
) -> Analysis:
    """Analyse the last position. A saved game is reviewed too, and so is one that `moves` finish."""
    if sum(given is not None for given in (moves, load, board)) != 1:
        choices = f"{flag('moves')}, {flag('load')} and {flag('board')}"
        raise InputError(f"give one of {choices}; {flag('moves')} '' is the first position")
    if game_number and board is not None:
        raise InputError(f"{flag('game-number')} chooses among the games of {flag('load')} or {flag('moves')}")
    saved = None if load is None else SavedGame.read(user_path(load), game_number)
    named = None if game is None else load_game(game)
    if saved and named is None and not isinstance(agent, NamedPlayer):
        named = saved.game()
    player = open_or_default(agent, named, search, or_baseline=saved is not None)
    game = player.game
    if saved:
        record, names = saved.opened(game)
        saved.tell_of_forfeit()
    else:
        record = _position(game, moves, board, game_number)
        names = record.by_player(seat_names(game)) if game.players > 1 else ["The player"]
    trained = player if isinstance(player, Agent) else None
    if record.over:
        return Analysis(player, record, names, None, None, [], review(game, record, trained))
    state = record.states[-1]
    found = trained.searched(state, lines=True) if trained else None
    best = found.best if found else player.choose(state, np.random.default_rng(0))
    legal_moves = _moves_as_json(player, state, found)
    graded = review(game, record, trained) if saved else None
    return Analysis(player, record, names, int(best[0]), found.values[0] if found else None, legal_moves, graded)


def _position(game: Game, moves: Written | None, board: Written | None, game_number: int | None) -> Record:
    start = Record.new(game, 0)
    fills_a_board = len(board_numbers(_text(moves)) or ()) == math.prod(game.shape)
    if isinstance(game, Twenty48) and fills_a_board:  # its moves alone give no position
        moves, board = None, moves
    if moves is None:
        record = Record([read_board(game, _text(board, after_row="/"))])
        record.opener = start.opener
        return record
    if _text(moves).strip():
        refuse_chance(game, flag("moves"))
    return read_moves(game, start, read_transcript(game, _text(moves), game_number, flag("moves")).moves)


def _text(written: object, after_row: str = "") -> str:
    if isinstance(written, np.ndarray):
        written = written.tolist()
    if isinstance(written, list | tuple):
        return ",".join(_text(part, after_row) for part in written) + after_row
    return str(written)


# The analysis as JSON


def _moves_as_json(player: NamedPlayer, state: State, found: Searched | None) -> list[NestedDict]:
    game, moves = player.game, []
    q = player.values(state) if isinstance(player, Agent) else None
    scores = solved(game, state)
    for action, name in move_names(game, state).items():
        line = found.lines[0][action] if found and found.lines else [action]
        proof = None
        if found and math.isfinite(found.proofs[0, action]):
            proof = {"value": _number(found.proofs[0, action]), "plies": int(found.plies[0, action])}
        move = {
            "move": name,
            "action": action,
            "q": None if q is None else _number(q[0, action]),
            "value": _number(found.values[0, action]) if found else None,
            "line": [name, *_replies(game, state, line)],
            "visits": int(found.visits[0, action]) if found else 0,
            "proof": proof,
            "solver": None if scores is None else _OUTCOMES[int(np.sign(scores[0, action]))],
        }
        moves.append(move)
    return moves


def _review_as_json(game: Game, record: Record, graded: Review) -> NestedDict:
    moves = []
    for state, name, verdict in zip(record.states, played_names(game, record), graded.verdicts, strict=False):
        better = None if verdict.better is None else move_name(game, state, verdict.better)
        seat = record.seat(state.to_move[0])
        moves.append({"seat": seat, "move": name, "grade": verdict.grade, "why": verdict.why, "better": better})
    curve = None if graded.curve is None else [_number(value) for value in graded.curve]
    return {"judge": graded.judge, "moves": moves, "evaluation": curve}


def _replies(game: Game, state: State, line: list[int]) -> list[str]:
    """Return the names of a line's moves after its first."""
    names = []
    for action, reply in itertools.pairwise(line):
        state = game.step(state, np.array([action]), np.random.default_rng(0))
        names.append(move_name(game, state, reply))
    return names


def _number(value: float) -> float | None:
    """JSON has no infinity. Adding 0.0 turns -0.0 into 0.0."""
    return float(value) + 0.0 if math.isfinite(value) else None


# The analysis as text


def print_analysis(analysis: Analysis) -> None:
    view, record, graded = view_of(analysis.player.game), analysis.record, analysis.review
    open_console().print(board_text(view, record, Marks(), analysis.names), end="")
    say(f"{_status(view, analysis)}.")
    if analysis.moves:
        show([_source(analysis), _table(analysis)])
    if graded:
        say("")
        say(f"{graded.title}: {counted(len(graded.mistakes), 'mistake')}.")
        for n in range(len(record.actions)) if len(record.actions) <= _LONGEST_LIST else graded.mistakes:
            say(verdict_line(view, record, analysis.names, graded, n))


def _status(view: View, analysis: Analysis) -> str:
    if analysis.best_move is None:
        return result(analysis.record, analysis.names)
    mover = analysis.names[analysis.record.states[-1].to_move[0]]
    move = view.in_a_sentence.format(analysis.best_move["move"])
    return f"{mover} to move; {analysis.player.name} chooses {move}"


def _source(analysis: Analysis) -> str:
    search = f"search {analysis.search:,}" if analysis.search else "no search"
    return f"By {analysis.player.name}, {search}"


def _table(analysis: Analysis) -> Table:
    """A column that no move fills is left out."""
    moves = analysis.moves
    columns = {
        "Move": [move["move"] for move in moves],
        "Q": ["" if move["q"] is None else figure(move["q"]) for move in moves],
        "Value": [figure(move["value"]) if analysis.search and move["value"] is not None else "" for move in moves],
        "Proof": [_proof(analysis.player.game, **move["proof"]) if move["proof"] else "" for move in moves],
        "Solver": [move["solver"] or "" for move in moves],
        "Line": [" ".join(move["line"]) if len(move["line"]) > 1 else "" for move in moves],
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    return Table(list(filled), list(zip(*filled.values(), strict=True)), to_left=("Proof", "Solver", "Line"))


def _proof(game: Game, value: float, plies: int) -> str:
    worth = _OUTCOMES[int(np.sign(value))] if game_statistics(game).win_or_lose else figure(value)
    return f"{worth} in {plies}"


# The analysis as a picture


def draw_analysis(analysis: Analysis, path: Path) -> None:
    """Draw the last position or, of a finished game, the one in which it was last thrown away."""
    view, record, graded = view_of(analysis.player.game), analysis.record, analysis.review
    if graded and record.over:
        scene = review_scene(view, record, analysis.names, graded, _turning_point(record, graded))
    else:
        scene = _position_scene(view, analysis)
        if graded:
            end = review_scene(view, record, analysis.names, graded, len(record.actions))
            scene = replace(end, status=scene.status, detail=scene.detail, marks=scene.marks)
    image = io.BytesIO()
    scene_image(view, scene, _PICTURE_SIZE).save(image, PICTURE_FORMATS[path.suffix[1:].lower()], quality=92)
    replace_file(path, image.getvalue())


def _turning_point(record: Record, graded: Review) -> int:
    """Return the loser's last mistake, or else anyone's, or else the end."""
    losers = [n for n in graded.mistakes if record.states[n].to_move[0] != record.winner]
    return max(losers or graded.mistakes, default=len(record.actions))


def _position_scene(view: View, analysis: Analysis) -> Scene:
    record, player, values = analysis.record, analysis.player, analysis.values
    line = analysis.best_move["line"] if analysis.best_move else []
    return Scene(
        Moment.of(record),
        [*analysis.names[: view.game.players], ""],
        _status(view, analysis),
        f"Best line: {', '.join(line)}" if len(line) > 1 else "",
        Marks(
            choosing=not record.over, hint=analysis.best, hint_word="best", values=values, value_room=values is not None
        ),
        heading=(values_title(view, "value" if analysis.search else "Q-value"), _source(analysis)),
        pixels=seen_pixels(view, player if isinstance(player, Agent) else None, record.states[-1]),
        moves=move_lines(view, record, len(record.actions)),
    )
