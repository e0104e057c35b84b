"""A saved game is UTF-8 text, and every version of it must go on loading. `#` begins a line of comment.

dqn-games record 1    the format's version, which comes first
game: 2048            needed. A game that is not built in also has `settings`, and loading never imports its code
board: 4x4            the board's size, which must match the game's
first: You            the game's player 1, and `second` is player 2
start: 6=1 10=2       the first position, if chance chose it
moves:                needed, and last. A tournament puts `random moves` and `forfeit` before it
left {15=1},          the braces hold what chance did, and `pays=R` if player 1 gained a reward

PLACE=VALUE counts places from 1: the board's cells, row by row, and then the game's `extra`. In 2048, only the changes
after the slide are listed, so {15=1} is a new tile of 2¹ in cell 15. A plain class, OpenSpiel's games and environments
store no outcomes. They draw their chance again from `seed`, and `check` is a checksum of the last position.
"""

import json
import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.game import Game, State
from dqn_games.games.moves import joined, limited, make_moves, state_from
from dqn_games.games.notation import MoveReader, played_names, read_moves, separator
from dqn_games.games.record import Record
from dqn_games.play.transcripts import choose_game, is_episode, read_episode, read_transcript, refuse_chance
from dqn_games.runs import migrate
from dqn_games.runs.config import game_of
from dqn_games.runs.games import BUILT_IN_NAMES, keys_of, load_game
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError, flag, notice, printable, unknown
from dqn_games.support.files import read_text, replace_file

VERSION = 1
MAX_MEGABYTES = 8
_TITLE = "dqn-games record"
_SEATS = ("first", "second")
_KEYS = ("game", "settings", "board", *_SEATS, "start", "seed", "check", "random moves", "forfeit", "moves")
_OUTCOME = re.compile(r" ?\{([^{}]*)\}")
_MOVES_A_LINE = 20


def seat_names(game: Game) -> list[str]:
    """Return what to call players who have no names, in the order of play."""
    return ["First", "Second"][: game.players]


def save_record(path: Path, game: Game, record: Record, players: Sequence[str]) -> None:
    replace_file(path, record_text(game, record, players).encode())


def record_text(game: Game, record: Record, players: Sequence[str], forfeit: str = "") -> str:
    """`forfeit` says who lost the game by a fault, and how."""
    settings = {key.removeprefix("game."): value for key, value in keys_of(game).items() if key.startswith("game.")}
    if game.is_environment:
        settings |= game.viewing_settings()
    head = {"game": game.name}
    if len(settings) > 1:
        head["settings"] = json.dumps(settings)
    head["board"] = game.board_title
    head |= zip(_SEATS[: game.players], players, strict=False)
    moves = played_names(game, record)
    between = separator(game, record, moves)
    if game.is_opaque:  # a file cannot hold its positions, so it is repeated from its seed
        head |= {"seed": str(record.seed), "check": _checksum(record)}
    else:
        if not _is_usual_start(game, record.states[0]):
            head["start"] = _changes(0, _numbers(record.states[0]))
        if _has_chance(game, record):
            moves = [name + _written_outcome(game, record, n) for n, name in enumerate(moves)]
    if record.random_moves:
        head["random moves"] = str(record.random_moves)
    if forfeit:
        head["forfeit"] = forfeit
    count = 1 if any(move.endswith("}") for move in moves) else _MOVES_A_LINE
    lines = [f"{_TITLE} {VERSION}", *(f"{key}: {printable(value)}" for key, value in head.items()), "moves:"]
    for n in range(0, len(moves), count):
        line = f"{between} ".join(moves[n : n + count]) + between * (n + count < len(moves))
        lines.append(f"{between} {line}" if line.startswith("#") else line)  # which would be a comment
    return "\n".join([*lines, ""])


@dataclass(frozen=True)
class SavedGame:
    """This is a file that has been read, and still needs its game's rules. It never causes code to be imported."""

    path: Path
    fields: dict[str, str]
    transcript: str | None = None  # all of a file that names no game, and so cannot be taken apart yet
    number: int | None = None  # which of the transcript's games is wanted

    @classmethod
    def read(cls, path: Path, number: int | None = None) -> "SavedGame":
        """Read a file of ours, a Kaggle episode or a transcript. `number` chooses among several games, from 1."""
        text = read_text(path, MAX_MEGABYTES)
        if is_episode(text):
            return cls(path, read_episode(text, number, path))
        numbered = [(n, " ".join(line.split())) for n, line in enumerate(text.split("\n"), 1)]
        written = [(n, line) for n, line in numbered if line and not line.startswith("#")]
        first = written[0][1].lower() if written else ""
        if first and not first.startswith(("dqn-games", *(f"{key}:" for key in _KEYS))):
            return cls(path, {}, "\n".join(line for _, line in written), number)
        if not (title := re.fullmatch(f"{_TITLE} ([0-9]{{1,9}})", first)):
            raise InputError(f"{path} is not a saved game, which would begin with '{_TITLE} {VERSION}'")
        if not 1 <= int(title[1]) <= VERSION:
            raise InputError(f"{path} is a record of version {title[1]}, and this dqn-games reads up to {VERSION}")
        fields: dict[str, str] = {}
        lines = iter(written[1:])
        for count, line in lines:
            key, _, value = line.partition(":")
            if (key := key.strip().lower()) not in _KEYS:
                raise InputError(f"{path}, line {count}: {unknown('key', key, _KEYS)}")
            if key in fields:
                raise InputError(f"{path}, line {count}: '{key}' is given twice")
            fields[key] = " ".join([value, *(line for _, line in lines)]) if key == "moves" else value.strip()
        if missing := [key for key in ("game", "moves") if key not in fields]:
            raise InputError(f"{path} has no line that begins with '{missing[0]}:'")
        return choose_game([cls(path, fields)], number, path)

    @property
    def players(self) -> list[str]:
        return [self.fields.get(seat) or seat.title() for seat in _SEATS]

    def game(self) -> Game | None:
        """Return the game that it names, unless that takes code which only the user may name. A transcript has none."""
        if self.transcript is not None:
            return None
        name = self.fields["game"]
        sizes = re.fullmatch("([0-9]{1,2})x([0-9]{1,2})(?: connect-([0-9]))?", self.fields.get("board", "").lower())
        if sizes and name.lower() == ConnectFour.name:
            return ConnectFour.sized(int(sizes[1]), int(sizes[2]), int(sizes[3] or 4))
        if name.lower() in BUILT_IN_NAMES:
            return load_game(name.lower())
        return self._game_of_settings()

    def _game_of_settings(self, named: Game | None = None) -> Game:
        name = self.fields["game"]
        try:
            keys = {f"game.{key}": value for key, value in json.loads(self.fields["settings"]).items()}
        except (KeyError, ValueError, AttributeError, RecursionError):
            raise InputError(f"{self.path} is a game of {name[:80]}; name that with {flag('game')}") from None
        try:
            return game_of(migrate.game_of_record(keys), named)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def opened(self, game: Game, seed: int = 0) -> tuple[Record, list[str]]:
        """Return the game and its players' names. `seed` is for the chance of any further moves."""
        if self.transcript is not None:
            return self._transcribed(game, self.transcript, seed)
        try:
            record = self._replayed(game, seed)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        usual = record.by_player(seat_names(game))
        return record, [self.fields.get(seat) or name for seat, name in zip(_SEATS, usual, strict=False)]

    def tell_of_forfeit(self) -> None:
        if forfeit := self.fields.get("forfeit"):
            notice(f"This game was forfeited: {forfeit}")

    def record(self, game: Game, seed: int = 0) -> Record:
        return self.opened(game, seed)[0]

    def _transcribed(self, game: Game, text: str, seed: int) -> tuple[Record, list[str]]:
        refuse_chance(game, self.path)
        transcript, record = read_transcript(game, text, self.number, self.path), Record.new(game, seed)
        try:
            read_moves(game, record, transcript.moves)
        except InputError as error:
            if record.actions:
                raise InputError(f"{self.path}: {error}") from None
            what = f"not a saved game, nor a transcript of {game.name} ({flag('game')} names another game)"
            raise InputError(f"{self.path} is {what}: {error}") from None
        if not record.actions:
            raise InputError(f"{self.path}: that game has no moves")
        names = zip_longest(transcript.players(game)[: game.players], seat_names(game))
        return record, record.by_player([name or usual for name, usual in names])

    def _replayed(self, game: Game, seed: int) -> Record:
        fields, name = self.fields, self.fields["game"]
        if name.lower() != game.name.lower():
            raise InputError(f"it is a game of {name[:80]}, not {game.name}")
        as_saved = self._as_it_was_seen(game)
        if (board := fields.get("board", as_saved.board_title)).lower() != as_saved.board_title.lower():
            raise InputError(
                f"it was played on a {board[:80]} board, not {game.board_title}; name an agent that was trained on "
                "that board"
            )
        record = _repeated_from_seed(game, fields) if game.is_opaque else _read_with_outcomes(game, fields, seed)
        checked = record if as_saved is game else _repeated_from_seed(as_saved, fields)
        if game.is_opaque and "check" in fields and fields["check"].lower() != _checksum(checked):
            raise InputError("its moves now lead to another position than they did; if you edited them, delete `check`")
        if not re.fullmatch("[0-9]{1,9}", random_moves := fields.get("random moves", "0")):
            raise InputError("`random moves` must be a whole number")
        record.random_moves = min(int(random_moves), len(record.actions))
        return record

    def _as_it_was_seen(self, game: Game) -> Game:
        """Its player may have taken frames in another way than `game` does. With moves as long, it is the same game."""
        if not (game.has_frames and "settings" in self.fields):
            return game
        as_saved = self._game_of_settings(game)
        is_another_view = as_saved.viewing_settings() != game.viewing_settings()
        return as_saved if is_another_view and as_saved.steps_in_a_move == game.steps_in_a_move else game


def _repeated_from_seed(game: Game, fields: dict[str, str]) -> Record:
    if not re.fullmatch("[0-9]{1,20}", fields.get("seed", "")):
        raise InputError("it needs its `seed`, a whole number")
    record = Record.new(game, int(fields["seed"]))
    reader = MoveReader(game, fields["moves"])
    while (action := reader.next_move(record)) is not None:
        record.play(game, action)
    return record


def _read_with_outcomes(game: Game, fields: dict[str, str], seed: int) -> Record:
    record = new_game = Record.new(game, seed)
    begins_by_chance = not _is_usual_start(game, new_game.states[0])
    if "start" in fields:
        record = Record([_checked_start(game, new_game.states[0], fields["start"])], seed=seed)
        if not begins_by_chance:  # then `start` is a position from the middle of a game
            record.opener = new_game.opener
    elif begins_by_chance:
        raise InputError("this game begins by chance, so it needs its `start`")
    reader = MoveReader(game, fields["moves"])
    while (action := reader.next_move(record)) is not None:
        outcome = reader.take(_OUTCOME)
        after = _read_outcome(game, record, action, outcome[1] if outcome else None)
        record.add(action, limited(game, after, len(record.states)))
    return record


def _numbers(state: State) -> Array:
    """Return one game's cells, and then its `extra`."""
    return np.concatenate([state.board.ravel(), state.extra.ravel()], dtype=np.int64)


def _is_usual_start(game: Game, state: State) -> bool:
    rng = np.random.default_rng(0)
    start = game.start(1, rng)
    used_chance = rng.bit_generator.state != np.random.default_rng(0).bit_generator.state
    return not used_chance and np.array_equal(_numbers(start), _numbers(state))


def _checksum(record: Record) -> str:
    hundredths = np.rint(100 * np.nan_to_num(record.states[-1].board.astype(float)).clip(-1e9, 1e9))
    return f"{zlib.crc32(hundredths.astype('<i8').tobytes()):08x}"


def _certain_move(game: Game, state: State, action: int) -> State | None:
    moves = make_moves(game, state, np.zeros(1, int), np.array([action]), np.random.default_rng(0))
    return moves.after if moves.certain else None


def _has_chance(game: Game, record: Record) -> bool:
    if not record.actions:
        return False
    before, actions = joined(record.states[:-1]), np.array(record.actions)
    return not make_moves(game, before, np.arange(len(actions)), actions, np.random.default_rng(0)).certain


def _before_chance(game: Game, state: State, action: int) -> tuple[Array, float]:
    """Return the numbers and the first seat's reward that an outcome is written against."""
    if not game.has_afterstates:
        return _numbers(state), 0.0
    boards, rewards, _ = game.afterstates(state.board)
    return _numbers(replace(state, board=boards[:, action])), float(rewards[0, action])


def _changes(before: Array | int, after: Array) -> str:
    return " ".join(f"{n + 1}={after[n]}" for n in np.flatnonzero(before != after).tolist())


def _written_outcome(game: Game, record: Record, n: int) -> str:
    state, action, after = record.states[n], record.actions[n], record.states[n + 1]
    if _certain_move(game, state, action) is not None:
        return ""
    numbers, expected = _before_chance(game, state, action)
    words = _changes(numbers, _numbers(after))
    paid = float(after.rewards[0, 0])
    if paid != expected:
        words += f" pays={paid!r}"
    return " {" + words.strip() + "}"


def _read_outcome(game: Game, record: Record, action: int, text: str | None) -> State:
    state, place = record.states[-1], f"move {len(record.states):,}"
    certain = _certain_move(game, state, action)
    if text is None:
        if certain is None:
            raise InputError(f"{place} depends on chance, and its outcome in braces is missing")
        return certain
    numbers, paid = _before_chance(game, state, action)
    if payment := re.search(r"pays=(-?[0-9]{1,30}(\.[0-9]+)?(e[-+]?[0-9]{1,2})?) ?$", text.lower()):
        text, paid = text[: payment.start()], float(payment[1])
    after = _changed(game, state, numbers, text, place)
    if certain is not None and not np.array_equal(_numbers(certain), _numbers(after)):
        raise InputError(f"{place} involves no chance, so its outcome cannot be {{{text[:40]}}}")
    if game.has_afterstates:
        afterstate = numbers[: state.board.size].reshape(state.board.shape).astype(state.board.dtype)
        _, possible_boards, _ = game.spawns(afterstate)
        if not any(np.array_equal(board, after.board[0]) for board in possible_boards):
            raise InputError(f"{place}: {{{text[:40]}}} is not a possible outcome there")
    return replace(after, rewards=np.array([[paid, -paid][: game.players]]))


def _checked_start(game: Game, like: State, text: str) -> State:
    """The game refuses what it would refuse in `act`, such as a disc that floats."""
    try:
        state = _changed(game, like, np.zeros_like(_numbers(like)), text, "`start`")
        if not game.extra_values:
            game.parse(game.unparse(state))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"`start` is not a valid position of {game.name}: {error}") from None
    return state


def _changed(game: Game, like: State, numbers: Array, text: str, place: str) -> State:
    """Return the position whose numbers are `numbers`, but for those that `text` sets."""
    cells, numbers = math.prod(game.shape), numbers.copy()
    limits = [*[game.cell_values] * cells, *game.extra_values]
    for word in text.split():
        pair = re.fullmatch("([0-9]{1,9})=([0-9]{1,9})", word)
        if not pair or not 1 <= int(pair[1]) <= len(limits) or int(pair[2]) >= limits[int(pair[1]) - 1]:
            raise InputError(f"{place}: '{word[:20]}' does not give one of this game's cells a value that it can hold")
        numbers[int(pair[1]) - 1] = int(pair[2])
    board = numbers[:cells].reshape(like.board.shape).astype(like.board.dtype)
    return state_from(game, board, numbers[None, cells:].astype(np.result_type(like.extra, np.int16)))
