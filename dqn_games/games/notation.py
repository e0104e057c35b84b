"""Reads and writes moves and boards as people write them."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from dqn_games.games.board import action_labels, board_of
from dqn_games.games.game import Game, State
from dqn_games.games.record import Record
from dqn_games.support.errors import InputError, printable

_GAP = re.compile(r"[ ,;]*")
_WORD = re.compile(r"[^ ,;]{0,20}")
_MARKS = re.compile(r"[!?+#]*")  # as in e4!?
_WORD_END = re.compile(r"[!?+#]*([ ,;]|$)")
_MOVE_NUMBER = re.compile(r"([0-9]{1,6})(\.+|\)|…)( ?(\.\.\.|…))?")
_RESULT = re.compile(r"(1-0|0-1|1/2-1/2|½-½|\*)[ ,;]*$")
_FINAL_SCORE = re.compile(r"[0-9]{1,4} ?[-–:] ?[0-9]{1,4}[ ,;]*$")
_PASS = re.compile(r"(pass|pa|ps|--)(?=[ ,;]|$)", re.IGNORECASE)
_CELLS = re.compile(r"[^\s,;/|\[\]()]+")
_ROW_END = re.compile(r"[\n;/|\])]")
_MOST_PASSES = 100  # in a row
_LISTED = 12


def move_names(game: Game, state: State) -> dict[int, str]:
    """Return what to type for each legal move of one game. Moves that share a label are told apart by their numbers."""
    given = game.legal_move_labels(state)
    if given is None:
        every = action_labels(game)
        given = {action: every[action] for action in np.flatnonzero(state.legal[0]).tolist()}
    labels = {action: _typable(label) or str(action + 1) for action, label in given.items()}
    counts = Counter(labels.values())
    return {int(a): label if counts[label] == 1 else f"{label}/{a + 1}" for a, label in labels.items()}


def move_name(game: Game, state: State, action: int) -> str:
    """Return one of `move_names`. Where the game has one list of names, the other legal moves need not be named."""
    if type(game).legal_move_labels is Game.legal_move_labels:
        if not len(game.move_labels):
            return action_labels(game)[action]
        if _are_distinct_names(tuple(game.move_labels)):
            return game.move_labels[action]
    return move_names(game, state)[action]


@lru_cache(maxsize=8)
def _are_distinct_names(labels: tuple[str, ...]) -> bool:
    return len(set(labels)) == len(labels) and all(label and label == _typable(label) for label in labels)


def _typable(label: str) -> str:
    """A name is one line, and cannot begin with what separates moves."""
    return printable(" ".join(label.split())).lstrip(" ,;")


def played_names(game: Game, record: Record) -> list[str]:
    return [move_name(game, state, action) for state, action in zip(record.states, record.actions, strict=False)]


def fixed_names(game: Game, state: State) -> dict[int, str]:
    """Return the name of every action, legal or not. The result is empty if names depend on the position."""
    names = dict(enumerate(action_labels(game)))
    return names if move_names(game, state).items() <= names.items() else {}


def spellings(game: Game, state: State, aliases: Mapping[str, int] | None = None) -> dict[str, int]:
    """Return every way to write a move, in lower case unless only case tells two apart. Some may be illegal now."""
    names = fixed_names(game, state) or move_names(game, state)
    has_other_numbers = any(name.isdigit() and name != str(action + 1) for action, name in names.items())
    numbers = {} if has_other_numbers else {str(action + 1): action for action in names}
    counts = Counter(name.lower() for name in names.values())
    spelled = {name.lower() if counts[name.lower()] == 1 else name: a for a, name in names.items()}
    return {**numbers, **board_of(game).coordinates(), **(aliases or {}), **spelled}


def action_named(words: Mapping[str, int], text: str) -> int | None:
    """Return the one move that `text` is, among these `spellings`."""
    text = " ".join(text.split())
    return words.get(text, words.get(text.lower()))


def listed(names: Sequence[str]) -> str:
    """Return the first few names, for a message."""
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")


def write_moves(game: Game, record: Record) -> str:
    """Return a game's moves as `read_moves` takes them, such as 4435 or f5,d6,c3."""
    every = [*fixed_names(game, record.states[0]).values()]
    played = played_names(game, record)
    if every and all(len(name) == 1 for name in (*every, *played)):
        return "".join(played)
    return separator(game, record, played).join(played)


def separator(game: Game, record: Record, played: Sequence[str]) -> str:
    """Return a comma, unless a move and a comma could begin another name, as `1` begins `1,2`."""
    if not any("," in name for name in move_names(game, record.states[0]).values()) and "," not in "".join(played):
        return ","
    for state, name in zip(record.states, played, strict=False):
        if any(spelling.startswith(f"{name.lower()},") for spelling in spellings(game, state)):
            return ";"
    return ","


def read_moves(game: Game, record: Record, text: str, aliases: Mapping[str, int] | None = None) -> Record:
    """Play moves onto `record`. They may be numbered, and run together where that can mean only one thing."""
    reader = MoveReader(game, text, aliases)
    while (action := reader.next_move(record)) is not None:
        record.play(game, action)
    if game.rewinds and record.actions:
        _play_closing_passes(game, record)
    return record


def forced_pass(game: Game, state: State) -> int | None:
    """Return the only legal move if that is a pass: by declaration, by name, or because it only hands over the turn."""
    legal = np.flatnonzero(state.legal[0])
    if len(legal) != 1 or state.over[0]:
        return None
    action = int(legal[0])
    if action == game.pass_action or "pass" in move_names(game, state)[action].lower():
        return action
    if game.is_opaque or game.pass_action is not None:
        return None
    after = game.step(state, legal, np.random.default_rng(0))
    changes_nothing = np.array_equal(after.board, state.board)
    is_spare_action = bool(board_of(game).cells) and action not in board_of(game).cells
    return action if after.to_move[0] != state.to_move[0] and (changes_nothing or is_spare_action) else None


def _play_closing_passes(game: Game, record: Record) -> None:
    """Some games end only once both players have passed."""
    ahead = record.first(len(record.actions))
    for _ in range(game.players):
        if (action := forced_pass(game, ahead.states[-1])) is not None:
            ahead.play(game, action)
    if ahead.over:
        for action in ahead.actions[len(record.actions) :]:
            record.play(game, action)


class MoveReader:
    """A reader takes one move at a time, since what the next one is called may depend on the position."""

    def __init__(self, game: Game, text: str, aliases: Mapping[str, int] | None = None) -> None:
        self._game, self._aliases = game, aliases
        self._text, self._at = " ".join(text.split()).lstrip(" ,;"), 0
        self._is_one_word = not re.search("[ ,;]", self._text.rstrip(" ,;"))
        self._inside_word = False  # the last move ended in the middle of one
        self._number = 0  # the last move number that was written
        self._first_digits = ""  # the first move that is written as a number
        self._only_own_names = True  # no move was written in another way, such as by its number
        self._passes = 0  # put in since the last written move

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def next_move(self, record: Record) -> int | None:
        """Return a legal move in the record's last position, which may be a pass that the text leaves out.

        None means that the text has ended.
        """
        state = record.states[-1]
        words = {} if record.over else self._words(state)
        self._skip_to_move(record, words)
        if self._at == len(self._text):
            return None
        place = f"move {len(record.actions) + 1:,}"
        word = next(_WORD.finditer(self._text, self._at))[0]
        if record.over:
            raise InputError(f"{place}, '{word}', comes after the end of the game")
        action, end = self._move_here(words, word, place)
        if action is not None and state.legal[0, action]:
            self._refuse_numbers_among_names(self._text[self._at : end], move_name(self._game, state, action))
            self._at, self._passes = end, 0
            self._inside_word = not _WORD_END.match(self._text, end)
            return action
        if self._passes < _MOST_PASSES and (passing := forced_pass(self._game, state)) is not None:
            self.take(_PASS)
            self._passes += 1
            return passing
        legal = listed(list(move_names(self._game, state).values()))
        if action is None:
            shown = self._text[self._at : end]
            raise InputError(
                f"{place}, '{shown}', is not a move in {self._game.name}; the legal ones there are {legal}"
            )
        raise InputError(f"{place}, '{self._text[self._at : end]}', cannot be played there; the legal ones are {legal}")

    def _refuse_numbers_among_names(self, written: str, name: str) -> None:
        """At Hex, `1 d4 2 c5` could be two numbered moves, or four moves of which two are written by number."""
        self._only_own_names &= written.lower() == name.lower()
        if written.isdigit():
            self._first_digits = self._first_digits or written
        elif (number := self._first_digits) and not self._only_own_names:
            raise InputError(
                f"before a name such as '{written}', '{number}' could be a move or a move number; "
                f"write a move number as '{number}.', and all moves by name or all by number"
            )

    def _words(self, state: State) -> dict[str, int]:
        """Return the spellings, and those of chess without their marks of check or with zeros for castling."""
        words = spellings(self._game, state, self._aliases)
        plain = {word.rstrip("+#").replace("o-o-o", "0-0-0").replace("o-o", "0-0"): a for word, a in words.items()}
        return {**plain, **words} if "chess" in self._game.name else words

    def _skip_to_move(self, record: Record, words: Mapping[str, int]) -> None:
        """Pass over separators, marks, a move number and the result. A move's name wins over any of them."""
        if record.actions and not self._matches(words):
            self.take(_MARKS)
        self.take(_GAP)
        if self._inside_word or self._whole(self._matches(words)):
            return
        if number := self.take(_MOVE_NUMBER):
            passes = self._passes + (forced_pass(self._game, record.states[-1]) is not None)
            goes_on = ".." in number[0] or "…" in number[0]  # as in `1. e4 1... e5`
            lowest = max(self._number, 1) if goes_on else self._number + 1
            if not lowest <= int(number[1]) <= self._number + 1 + passes:
                raise InputError(f"the move number '{number[0]}' is out of order; expected {self._number + 1}")
            self._number = int(number[1])
            self.take(_GAP)
        if record.actions and not self._whole(self._matches(words)):
            self.take(_RESULT)
        if record.over:
            self.take(_FINAL_SCORE)

    def _move_here(self, words: Mapping[str, int], word: str, place: str) -> tuple[int | None, int]:
        """Return the action that is written next, if any, and where its text ends."""
        found = self._matches(words)
        if not self._inside_word and (whole := self._whole(found)):
            return found[whole], whole
        if word.isdigit() and not self._is_one_word:  # in `4 4 12`, the last is no pair of moves
            return None, self._at + len(word)
        if len(found) > 1:
            readings = " or ".join(self._text[self._at : end] for end in found)
            raise InputError(f"{place} could be {readings}; put commas or spaces between the moves")
        for end, action in found.items():
            next_is_digit = self._text[end : end + 1].isdigit()
            if self._is_one_word or not next_is_digit:  # among separate words, `a12` is not `a1` and `2`
                return action, end
        shown = word[: max(map(len, words))] if self._is_one_word else word
        return None, self._at + len(shown)

    def _matches(self, words: Mapping[str, int]) -> dict[int, int]:
        """Return each move whose name begins here, by where that name ends."""
        text, at = self._text, self._at
        ends = sorted({at + len(word) for word in words if at + len(word) <= len(text)})
        found = {end: action_named(words, text[at:end]) for end in ends if text[end - 1] != " "}
        return {end: action for end, action in found.items() if action is not None}

    def _whole(self, found: Mapping[int, int]) -> int:
        """Return the end of the longest of these names that ends where a word does, or 0."""
        return max((end for end in found if _WORD_END.match(self._text, end)), default=0)


def board_numbers(text: str) -> list[int] | None:
    """Return the cells of a board, row after row, if that is all the text holds. A dot is an empty cell."""
    words = _CELLS.findall(text)
    if not all(re.fullmatch(r"[0-9]{1,9}|[._-]", word) for word in words):
        return None
    return [int(word) if word.isdigit() else 0 for word in words]


def read_board(game: Game, text: str) -> State:
    """Cells of one character each may be run together, as whole rows or as the whole board."""
    cells, count, width = board_numbers(text), math.prod(game.shape), game.shape[-1]
    words = _CELLS.findall(text)
    lengths = {len(word) for word in words}
    rows = [_CELLS.findall(row) for row in _ROW_END.split(text)]
    row_lengths = [len(row) for row in rows if row]
    if len(words) != count and lengths in ({count}, {width}):
        cells, row_lengths = board_numbers(" ".join("".join(words))), []
    if game.is_opaque or game.extra_values:
        raise InputError(f"a board does not show all of a position in {game.name}; give its moves, or a saved game")
    if cells is None or len(cells) != count:
        found = "something else" if cells is None else f"{len(cells)}"
        raise InputError(f"a {game.board_title} board is {count} whole numbers, top row first, and this has {found}")
    uneven = [length for length in row_lengths if length % width]
    if uneven and len(game.shape) > 1 and max(row_lengths) > 1:  # a mark after every cell does not end rows
        raise InputError(f"a row of a {game.board_title} board has {width} cells, and one here has {uneven[0]}")
    try:
        return game.parse(np.reshape(cells, (1, *game.shape)))
    except ValueError as error:
        raise InputError(f"that is not a valid board of {game.name}: {error}") from None
