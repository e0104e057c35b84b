"""Other programs write games too. This module reads transcripts in the manner of PGN, and Kaggle's ConnectX games.

A transcript may number its moves, as `1.`, `1)` or `1...`, and may leave out a forced pass. The tags Black and White
name the players at Othello and chess. Other tags, comments, side lines and the result are ignored, but FEN is refused.
A tag or a move numbered 1 begins the next game. A Kaggle episode that ended in a fault is read up to that point.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from dqn_games.evaluation.tables import counted
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.game import Game
from dqn_games.games.notation import read_moves
from dqn_games.games.record import Record
from dqn_games.games.statistics import game_statistics
from dqn_games.support.errors import InputError, flag, notice

T = TypeVar("T")

_TAG = r'\[\s*(?P<key>[A-Za-z]\w*)\s+["“”](?P<value>[^\n\]]*)["“”]\s*\]'
_COMMENT = r"\{[^{}]*\}|^[^\S\n]*[#%;].*|[^\S\n];.*|\$[0-9]+"
_FIRST_NUMBER = r"^[^\S\n]*(?=1[.)](?!\.))"
_MARKUP = re.compile(f"{_TAG}|(?P<comment>{_COMMENT})|(?P<first>{_FIRST_NUMBER})", re.MULTILINE)
_HAS_MARKUP = re.compile(f"{_TAG}|{_FIRST_NUMBER}", re.MULTILINE)
_SIDE_LINE = re.compile(r"\(\s*[0-9]+\.[^()]*\)")
_DEEPEST_SIDE_LINE = 20
_LINES_TRIED = 200  # of an archive, which may hold many thousands


class Transcript(NamedTuple):
    """A transcript is one game's tags and moves."""

    tags: dict[str, str]  # with keys in lower case
    moves: str

    def players(self, game: Game) -> list[str]:
        """Return the names in the order of play, or none if it is not known which colour begins in this game."""
        if re.search("othello|reversi", game.name.lower()):
            return [self.tags.get("black", ""), self.tags.get("white", "")]
        if "chess" in game.name.lower():
            return [self.tags.get("white", ""), self.tags.get("black", "")]
        return []


def read_transcript(
    game: Game, text: str, number: int | None, source: object, aliases: Mapping[str, int] | None = None
) -> Transcript:
    """Return the game of that `number` in `text`. `source` is what a message calls the text."""

    def played(moves: str) -> Record | None:
        """Return the game that these moves make from the start, or None if they make none."""
        try:
            record = read_moves(game, Record.new(game, 0), moves, aliases)
        except InputError:
            return None
        return record if record.actions else None

    markup = _HAS_MARKUP.search(text)
    if markup and played(text[: markup.start()]):
        raise InputError(f"{source}: what stands before the first tag or '1.' could be moves or a title")
    games = _marked_up_games(text) if markup else _bare_games(text, played)
    if number is None and len(games) > 1 and not games[0].tags:
        first = played(games[0].moves)
        if first and not first.over:
            raise InputError(
                f"{source} could be {len(games):,} games, or one game on several lines; "
                f"choose a game with {flag('game-number')}, or write all of one game's moves on one line"
            )
    transcript = choose_game(games, number, source)
    if "fen" in transcript.tags:
        raise InputError(f"{source}: its FEN tag sets up a position, and a transcript must begin at the usual start")
    if markup and ";" in text:
        with_comments = _marked_up_games(text.replace(";", ","))[games.index(transcript)]
        longer, shorter = played(with_comments.moves), played(transcript.moves)
        if longer and shorter and longer.actions != shorter.actions:
            raise InputError(f"{source}: a ';' could begin a comment or part two moves; use {{braces}} or a comma")
    return transcript


def refuse_chance(game: Game, source: object) -> None:
    """Moves alone do not say what the dice did, so they would be played into a game that never happened."""
    if game_statistics(game).chance:
        raise InputError(
            f"{source}: {game.name} has chance events, so its moves alone do not give a position; "
            "use a game that dqn-play --save wrote"
        )


def choose_game(games: Sequence[T], number: int | None, source: object) -> T:
    """Games are numbered from 1."""
    if number is None and len(games) > 1:
        notice(f"{source} holds {len(games):,} games, and the first is used; {flag('game-number')} chooses another.")
    if number is not None and not 1 <= number <= len(games):
        raise InputError(f"{source} holds {counted(len(games), 'game')}, so there is no game {number}")
    return games[(number or 1) - 1]


def _marked_up_games(text: str) -> list[Transcript]:
    """A new game begins where a tag, or a line numbered 1, follows some moves."""
    games: list[Transcript] = []
    tags: dict[str, str] = {}
    pieces: list[str] = []
    begun, at = False, 0
    for mark in _MARKUP.finditer(text):
        if begun and text[at : mark.start()].strip():  # what stands before the first game is a title
            pieces.append(text[at : mark.start()])
        at = mark.end()
        if mark["comment"]:
            continue
        key = (mark["key"] or "").lower()
        if pieces or key in tags:
            games.append(_main_line(tags, pieces))
            tags, pieces = {}, []
        if key:
            tags[key] = mark["value"].replace('\\"', '"').strip()
        begun = True
    return [*games, _main_line(tags, [*pieces, text[at:]])]


def _main_line(tags: dict[str, str], pieces: list[str]) -> Transcript:
    """Leave out side lines in brackets, and the result."""
    moves = " ".join(" ".join(pieces).split())
    for _ in range(_DEEPEST_SIDE_LINE):
        moves = _SIDE_LINE.sub(" ", moves)
    if (result := tags.get("result")) and not result.isalnum():  # a plain word or number may be the last move
        moves = moves.removesuffix(f" {result}")
    return Transcript(tags, moves)


def _bare_games(text: str, played: Callable[[str], Record | None]) -> list[Transcript]:
    """Each line is a game if the first is a finished one, or if each can be played from the start.

    Otherwise the lines are one game's. So is a column of single moves.
    """
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) < 2 or not (first := played(lines[0])):
        return [Transcript({}, text)]
    if not first.over:
        records = [played(line) for line in lines[:_LINES_TRIED]]
        lengths = {len(record.actions) if record else 0 for record in records}
        if 0 in lengths or lengths == {1}:
            return [Transcript({}, text)]
    return [Transcript({}, line) for line in lines]


def is_episode(text: str) -> bool:
    """Return whether the text is meant as JSON, even with something in front of it."""
    return bool(re.match(r'\s*(\[\s*)?\{\s*"', text) or re.search(r'"steps"\s*:\s*\[', text))


def read_episode(text: str, number: int | None, source: object) -> dict[str, str]:
    """Return a Kaggle episode, or one of a list of them, as the fields of a saved game."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}") from None
    episode = choose_game(data if isinstance(data, list) else [data], number, source)
    try:
        return _episode_fields(episode)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else "a value is not of the kind that Kaggle writes"
        raise InputError(f"{source} is not an episode of Kaggle's ConnectX: {fault}") from None


def _episode_fields(episode: Any) -> dict[str, str]:
    """Each step holds the action of the agent that was active in the step before, and the board after it."""
    if episode.get("name", "connectx") != "connectx":
        raise InputError(f"it is an episode of {str(episode['name'])[:80]}, and only those of connectx can be read")
    steps, configuration = episode["steps"], episode["configuration"]
    game = ConnectFour.sized(*(int(configuration[key]) for key in ("rows", "columns", "inarow")))
    names = (episode.get("info") or {}).get("TeamNames") or []
    fields = {"game": game.name, "board": game.board_title}
    fields |= {seat: str(name) for seat, name in zip(("first", "second"), names, strict=False) if name}
    record = Record.new(game, 0)
    for count, step in enumerate(steps[1:], 1):
        seat = int(record.states[-1].to_move[0])
        action, status = step[seat]["action"], str(step[seat]["status"])
        if status.upper().startswith(("INVALID", "ERROR", "TIMEOUT")):
            fields["forfeit"] = (
                f"{fields.get(('first', 'second')[seat], 'the player to move')} ended with {status[:80]}"
            )
            break
        if isinstance(action, str):
            raise InputError(f"step {count}: the action {action!r:.20} is in quotes, where Kaggle writes a number")
        if action not in record.states[-1].legal[0].nonzero()[0].tolist():
            raise InputError(f"step {count}: the action {action!r:.20} cannot be played there")
        record.play(game, int(action))
        if step[0]["observation"]["board"] != record.states[-1].board.ravel().tolist():
            raise InputError(f"step {count}: its board is not the one that the actions lead to")
    return {**fields, "moves": ", ".join(str(action + 1) for action in record.actions)}
