"""Moves and boards as people write them."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from dqn_games.games.contract import Game, OpaqueGame, State
from dqn_games.games.layout import layout_of
from dqn_games.records.record import Record
from dqn_games.support.errors import InputError, printable

_GAP = re.compile(r"[ ,;]*")
_WORD = re.compile(r"[^ ,;]{0,20}")
_LISTED = 12


def move_names(game: Game, state: State) -> dict[int, str]:
    """What to type for each legal move of one game. Moves that share a label are told apart by their numbers."""
    labels = {a: printable(" ".join(label.split())) or str(a + 1) for a, label in game.legal_move_labels(state).items()}
    counts = Counter(labels.values())
    return {int(a): label if counts[label] == 1 else f"{label}/{a + 1}" for a, label in labels.items()}


def played_names(game: Game, record: Record) -> list[str]:
    return [move_names(game, state)[action] for state, action in zip(record.states, record.actions, strict=False)]


def fixed_names(game: Game, state: State) -> dict[int, str]:
    """The name of every action, legal or not. Empty if names depend on the position."""
    names = dict(enumerate(game.move_labels or map(str, range(1, game.actions + 1))))
    return names if move_names(game, state).items() <= names.items() else {}


def spellings(game: Game, state: State, aliases: Mapping[str, int] | None = None) -> dict[str, int]:
    """Every way to write a move, in lower case but where only case tells two apart. Some may be illegal now."""
    names = fixed_names(game, state) or move_names(game, state)
    numbers = {} if any(name.isdigit() for name in names.values()) else {str(a + 1): a for a in names}
    counts = Counter(name.lower() for name in names.values())
    spelled = {name.lower() if counts[name.lower()] == 1 else name: a for a, name in names.items()}
    return {**numbers, **layout_of(game).coordinates(), **(aliases or {}), **spelled}


def action_named(words: Mapping[str, int], text: str) -> int | None:
    """The one move that `text` is, among these `spellings`."""
    text = " ".join(text.split())
    return words.get(text, words.get(text.lower()))


def listed(names: Sequence[str]) -> str:
    """The first few."""
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")


def write_moves(game: Game, record: Record) -> str:
    """As `read_moves` takes them: 4435, or f5,d6,c3."""
    every = fixed_names(game, record.states[0]).values()
    return ("" if every and all(len(name) == 1 for name in every) else ",").join(played_names(game, record))


def read_moves(game: Game, record: Record, text: str, aliases: Mapping[str, int] | None = None) -> Record:
    """Plays moves onto `record`. They may be run together where that can mean only one thing."""
    reader = MoveReader(game, text, aliases)
    while reader.more():
        record.play(game, reader.next_move(record))
    return record


class MoveReader:
    """A move at a time, since what the next one is called may depend on the position."""

    def __init__(self, game: Game, text: str, aliases: Mapping[str, int] | None = None) -> None:
        self._game, self._aliases = game, aliases
        self._text, self._at = " ".join(text.split()).strip(" ,;"), 0
        self._run_together = not re.search("[ ,;]", self._text)

    def more(self) -> bool:
        self.take(_GAP)
        return self._at < len(self._text)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def next_move(self, record: Record) -> int:
        """A legal move in the record's last position."""
        state, text, at = record.states[-1], self._text, self._at
        place = f"move {len(record.actions) + 1:,}"
        word = next(_WORD.finditer(text, at))[0]
        if record.over:
            raise InputError(f"{place}, '{word}', comes after the end of the game")
        words = spellings(self._game, state, self._aliases)
        ends = sorted({at + len(word) for word in words if at + len(word) <= len(text)})
        found = {end: action for end in ends if (action := action_named(words, text[at:end])) is not None}
        whole = [end for end in found if text[end : end + 1] in ("", " ", ",", ";") and text[end - 1] != " "]
        if self._run_together and (at or not whole):
            if len(found) > 1:
                readings = " or ".join(text[at:end] for end in found)
                raise InputError(f"{place} could be {readings}; put commas or spaces between the moves")
            whole, word = list(found), word[: max(map(len, words))]
        legal = listed(list(move_names(self._game, state).values()))
        if not whole:
            raise InputError(f"{place}, '{word}', is not a move in {self._game.name}; the legal ones there are {legal}")
        if not state.legal[0, found[whole[-1]]]:
            raise InputError(f"{place}, '{text[at : whole[-1]]}', cannot be played there; the legal ones are {legal}")
        self._at = whole[-1]
        return found[self._at]


def board_numbers(text: str) -> list[int] | None:
    """The cells of a board as written, row after row, if that is all the text holds. A dot is an empty cell."""
    words = re.findall(r"[^\s,;/|\[\]()]+", text)
    if not all(re.fullmatch(r"[0-9]{1,9}|[._-]", word) for word in words):
        return None
    return [int(word) if word.isdigit() else 0 for word in words]


def read_board(game: Game, text: str) -> State:
    cells, count = board_numbers(text), math.prod(game.shape)
    if isinstance(game, OpaqueGame) or game.extra_values:
        raise InputError(f"a board does not show all of a position in {game.name}; give its moves, or a saved game")
    if cells is None or len(cells) != count:
        found = "something else" if cells is None else f"{len(cells)}"
        raise InputError(f"a {game.board_title} board is {count} whole numbers, top row first, and this has {found}")
    try:
        return game.parse(np.reshape(cells, (1, *game.shape)))
    except ValueError as error:
        raise InputError(f"that is no board of {game.name}: {error}") from None
