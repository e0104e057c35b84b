"""Makes a plain class, which holds one position at a time, into the batched `Game` that the package works with."""

import copy
import random
import re
import time
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dqn_games.games.board import column_letters
from dqn_games.games.checker import check_looks
from dqn_games.games.game import DEFAULT_MOVE_LIMIT, Game, Spot, State
from dqn_games.games.plain import rules
from dqn_games.games.plain.checker import check_plain
from dqn_games.games.symmetries import checked_symmetries, declared_names
from dqn_games.own import user_code
from dqn_games.support.arrays import Array, NestedDict, Rng
from dqn_games.support.errors import InputError, shown

# The time that a move by such rules usually takes, counted in a network's multiplications.
_COST_OF_A_MOVE, _COST_OF_A_CELL = 700_000, 16_000
_MOST_NUMBERS = 1024  # from the lowest on a board to the highest
_MOST_ROUGH_CODES = 128
_MOST_PIECES = 8  # kinds for each side, where the sign of a number tells the sides apart


class Position(NamedTuple):
    """A position holds the user's object, which is never changed, and the history that a checkpoint stores."""

    game: Any
    previous: "tuple[Any, int, int | None] | None"  # the history before the last move, its action, and its seed
    reader: object = None  # stands for the numbers that its board was read with


class PlainGame(Game):
    """`extra` [B, 1] holds each game's `Position`. A state's board holds codes from 0 for the numbers on the user's."""

    players, best_return = 2, 1
    is_opaque = has_quick_playouts = True

    def __init__(self, plain: type, source: tuple[Path, str] | None = None) -> None:
        """`source` is the file that the class was loaded from, and its name there."""
        self.plain, self.source = plain, source
        found = check_plain(plain)
        self.moves, self.shape, self.actions = found.moves, found.shape, len(found.moves)
        self._action_of_move = {move: action for action, move in enumerate(found.moves)}
        cells = int(np.prod(self.shape))
        self.step_cost = _COST_OF_A_MOVE + _COST_OF_A_CELL * cells
        self.playout_cost = (_COST_OF_A_MOVE // 2 + _COST_OF_A_CELL * cells) // 2  # it makes no copies
        self.hidden_bytes = 1000 + 16 * cells
        self.max_search = int(np.clip(3e10 / self.step_cost / self.actions, 50, 600))  # a search tries every move
        self.seconds_in_rules = 0.0  # only ever reported

        example = rules.replayed(plain, [(None, 0)])
        self._shares_moves = found.keeps_moves
        self.move_limit = getattr(example, "move_limit", DEFAULT_MOVE_LIMIT)
        self.cell_shape = getattr(example, "cell_shape", "square")
        self.pass_action = next((n for n, move in enumerate(self.moves) if _label(move).lower() == "pass"), None)
        self._spots = [_spot(move, self.shape) for move in self.moves]
        self.move_labels = self._labels()
        if any(spot.cells for spot in self._spots):  # other moves, such as 0 to 6, may count the columns or the cells
            self.move_spots = self._spots
        self.secret_in_position = found.secret
        check_looks(self)

        self._seen_range = found.seen_range
        self._use_numbers(found.board_range, rough=True)  # a run chooses how exact they are, with `with_numbers`
        self.symmetry_names = declared_names(getattr(example, "symmetries", ()))
        self.symmetries = checked_symmetries(self, self.symmetry_names)

    @property
    def name(self) -> str:
        return self.plain.__name__

    def with_numbers(self, board_range: Sequence[int]) -> "PlainGame":
        """Return the game for an agent that tells apart all the numbers in `board_range`, and refuses any other.

        A stored run with no range learned roughly: it took each number for the nearest of those in random games.
        """
        game = copy.copy(self)
        if not board_range:
            game._use_numbers(self._seen_range, rough=True)
        elif 0 < board_range[-1] - board_range[0] < _MOST_NUMBERS:
            game._use_numbers((board_range[0], board_range[1]), rough=False)
        else:
            raise InputError(
                f"the numbers on a board of {self.name} go from {board_range[0]:,} to {board_range[-1]:,}, and an "
                f"agent can tell apart {_MOST_NUMBERS:,} in a row. Use small numbers, or two cells for a large count"
            )
        if not np.array_equal(game._codes, self._codes) or game.board_range != self.board_range:
            vars(game).pop("_statistics", None)
        return game

    def _use_numbers(self, board_range: tuple[int, int], rough: bool) -> None:
        self.board_range, self._is_rough = board_range, rough
        self._reader = (board_range, rough)
        self._codes = _codes(*board_range, _MOST_ROUGH_CODES if rough else _MOST_NUMBERS)
        self.cell_values = max(3, int(self._codes.max()) + 1)

    # The rules

    def start(self, count: int, rng: Rng) -> State:
        games, seeds = rules.with_chance(lambda _: self.plain(), count, rng)
        return self._state([Position(game, (None, -1, seed)) for game, seed in zip(games, seeds, strict=True)])

    def step(self, state: State, actions: Array, rng: Rng) -> State:
        started = time.perf_counter()
        positions, numbers = state.extra[:, 0], actions.tolist()

        def move(n: int) -> Any:
            game = rules.copied(positions[n].game, self._shares_moves)
            game.play(self.moves[numbers[n]])
            return game

        games, seeds = rules.with_chance(move, len(state), rng)
        made = zip(games, positions, numbers, seeds, strict=True)
        after = self._state([Position(game, (old.previous, action, seed)) for game, old, action, seed in made])
        self.seconds_in_rules += time.perf_counter() - started
        return after

    def playouts(self, state: State, rng: Rng) -> Array:
        """One copy serves for a whole game."""
        seeds = rng.integers(2**32, size=len(state)).tolist()

        def winner(n: int) -> int:
            game, choices = rules.copied(state.extra[n, 0].game, self._shares_moves), random.Random(seeds[n])
            for _ in range(self.move_limit or DEFAULT_MOVE_LIMIT):
                if (won := rules.winner_of(game)) or not (legal := rules.legal_actions(game, self._action_of_move)):
                    return won
                game.play(self.moves[choices.choice(sorted(legal))])
            return 0

        winners = np.array(rules.with_chance(winner, len(state), rng)[0], int)
        return np.select([winners == 0, winners == 1 + state.to_move], [0.0, 1.0], -1.0)

    def state_of(self, boards: Array) -> State:
        raise ValueError(f"a position in {self.name} is an object of that class, not a board")

    def _state(self, positions: Sequence[Position]) -> State:
        count = len(positions)
        numbers, seats = np.zeros((count, *self.shape), int), np.zeros(count, int)
        legal, rewards = np.zeros((count, self.actions), bool), np.zeros((count, 2), np.float32)
        for n, (game, _, _) in enumerate(positions):
            board = rules.board_of(game)
            if board.shape != self.shape:
                raise InputError(f"a board of {self.name} has the shape {self.shape}, not {board.shape}")
            numbers[n] = board
            if winner := rules.winner_of(game):
                rewards[n] = (1, -1) if winner == 1 else (-1, 1)
            elif actions := rules.legal_actions(game, self._action_of_move):
                legal[n, actions], seats[n] = True, rules.seat_of(game)
        done = np.asarray(~legal.any(axis=1))
        lowest, highest = self.board_range
        if not self._is_rough:
            self._check_numbers(numbers[~done])  # a finished game is never valued
        boards = self._codes[np.clip(numbers, lowest, highest) - lowest]
        read = (Position(game, previous, self._reader) for game, previous, _ in positions)
        return State(boards, seats, legal, rewards, done, np.fromiter(read, object, count)[:, None])

    def as_own(self, state: State) -> State:
        if not len(state) or state.extra[0, 0].reader == self._reader:
            return state
        return replace(state, board=self._state(list(state.extra[:, 0])).board)

    def _check_numbers(self, numbers: Array) -> None:
        lowest, highest = self.board_range
        least, most = numbers.min(initial=lowest), numbers.max(initial=highest)
        if least < lowest or most > highest:
            wider = (2 * least if least < lowest else lowest, 2 * most if most > highest else highest)
            raise InputError(
                f"a board of {self.name} holds {most if most > highest else least}, and this agent knows only the "
                f"numbers from {lowest} to {highest}. Give the class the lowest and the highest that a board can hold, "
                f"in a line such as `board_range = ({wider[0]}, {wider[1]})`, and train a new agent"
            )

    # Checkpoints

    def pack_state(self, state: State) -> NestedDict:
        """A position is its list of actions, each with the seed of its chance."""
        return {"histories": [_history(position) for position in state.extra[:, 0]]}

    def unpack_state(self, packed: NestedDict) -> State:
        positions = []
        for history in packed["histories"]:
            previous: Any = None
            for action, seed in history:
                previous = (previous, action, seed)
            game = rules.replayed(self.plain, [(self.moves[action], seed) for action, seed in history])
            positions.append(Position(game, previous))
        return self._state(positions)

    # What `act` and the user's players take and give

    def parse(self, boards: Any) -> State:
        games = list(boards) if isinstance(boards, Sequence | np.ndarray) else [None]
        if not all(hasattr(game, name) for game in games for name in rules.MEMBERS):
            raise ValueError(f"give a list of {self.name} objects, such as [{self.name}()]")
        return self._state([Position(game, None) for game in games])

    def unparse(self, state: State) -> "Positions":
        return Positions(self, state.extra[:, 0])

    # Looks

    def cell_numbers(self, state: State) -> Array:
        return rules.board_of(state.extra[0, 0].game).astype(int)

    def position_text(self, state: State) -> str | None:
        return str(_copy_of(state).position_text()) if hasattr(self.plain, "position_text") else None

    def paint_position(self, surface: Any, state: State) -> bool:
        if not hasattr(self.plain, "paint_position"):
            return False
        _copy_of(state).paint_position(surface)
        return True

    def move_at(self, point: tuple[int, int], size: tuple[int, int], state: State) -> int | None:
        if not hasattr(self.plain, "move_at"):
            return None
        return self._action_of_move.get(state.extra[0, 0].game.move_at(point, size))

    @property
    def has_move_at(self) -> bool:
        return hasattr(self.plain, "move_at")

    def _labels(self) -> list[str]:
        """A cell is named as the board labels it, such as d4, and a move between two cells as d4-e5."""
        width, labels = self.shape[-1], []
        letters = column_letters(width)
        for move, spot in zip(self.moves, self._spots, strict=True):
            cells = [f"{letters[cell % width]}{cell // width + 1}" for cell in spot.cells]
            details = [_label(spot.detail)] if spot.detail != () else []
            labels.append("-".join(cells + details) if cells else _label(move))
        counts = Counter(label.lower() for label in labels)
        return [label if counts[label.lower()] == 1 else f"{label}/{n + 1}" for n, label in enumerate(labels)]


class Positions(list[Any]):
    """A user's player is given these copies of the games, which it may change."""

    def __init__(self, game: PlainGame, positions: Iterable[Position]) -> None:
        self._game, self._positions = game, list(positions)
        super().__init__(rules.copied(position.game) for position in self._positions)

    def actions_of(self, answer: Any) -> list[int]:
        """Return the actions for a player's moves. Raises InputError with what the player did instead."""
        if isinstance(answer, str) or not isinstance(answer, Sequence | np.ndarray) or len(answer) != len(self):
            raise InputError(f"returned {shown(answer)}, not a list with one move for each game")
        actions = []
        for move, position in zip(answer, self._positions, strict=True):
            move = tuple(move) if isinstance(move, list | np.ndarray) else move
            if not any(move == legal for legal in position.game.legal_moves()):
                raise InputError(f"made an illegal move: {shown(move)}")
            actions.append(self._game.moves.index(move))
        return actions

    def __deepcopy__(self, memo: dict[int, Any]) -> "Positions":
        return Positions(self._game, self._positions)

    def __reduce__(self) -> tuple[Any, ...]:
        """A player in another process makes the game too, from its file or its class, and plays the moves again."""
        return _positions_from, (self._game.source or self._game.plain, [_history(one) for one in self._positions])


def _positions_from(origin: tuple[Path, str] | type, histories: list[Any]) -> Positions:
    game = _game_from(origin)
    return game.unparse(game.unpack_state({"histories": histories}))


@cache
def _game_from(origin: tuple[Path, str] | type) -> PlainGame:
    if isinstance(origin, type):
        return PlainGame(origin)
    return PlainGame(user_code.member(*origin, "game class"), origin)


def is_plain(thing: object) -> bool:
    """Return whether a class seems meant as a plain game."""
    return isinstance(thing, type) and any(hasattr(thing, name) for name in ("legal_moves", "play", "winner"))


def _copy_of(state: State) -> Any:
    return copy.deepcopy(state.extra[0, 0].game)


def _history(position: Position) -> list[list[int | None]]:
    steps, link = [], position.previous
    while link is not None:
        link, action, seed = link
        steps.append([action, seed])
    return steps[::-1]


def _codes(lowest: int, highest: int, most_codes: int) -> Array:
    """Return the code of each number from `lowest` to `highest`."""
    numbers = np.arange(lowest, highest + 1)
    if lowest < 0 and max(-lowest, highest) <= _MOST_PIECES:  # 1, -1, 2, -2 become 1, 2, 3, 4
        return np.asarray(2 * np.abs(numbers) - (numbers > 0), np.int8)
    codes = (numbers - lowest) * min(len(numbers), most_codes) // len(numbers)
    return codes.astype(np.int8 if codes[-1] < 128 else np.int16)


def _spot(move: Hashable, shape: tuple[int, ...]) -> Spot:
    """Read the cells that a move starts with: (r, c), (r, c, "up"), (r, c, r2, c2) or ((r, c), (r2, c2))."""
    parts, cells = list(_flattened(move)), list[int]()
    while len(shape) == 2 and len(parts) >= 2 and all(map(_is_below, parts[:2], shape)):
        cells.append(int(parts[0] * shape[1] + parts[1]))
        parts = parts[2:]
    return Spot(tuple(cells), tuple(parts))


def _is_below(part: object, size: int) -> bool:
    return isinstance(part, int | np.integer) and not isinstance(part, bool) and 0 <= int(part) < size


def _flattened(move: Hashable) -> Iterator[Any]:
    if isinstance(move, tuple):
        for part in move:
            yield from _flattened(part)
    else:
        yield move


def _label(move: Hashable) -> str:
    """Return one word for a move that is not a cell."""
    if move is None:
        return "pass"
    # An enum has a name. Any other object's text may hold an address, which would differ from one run to the next.
    words = [str(getattr(part, "name", part)) for part in _flattened(move)]
    return re.sub(r"[\s,;#{}]+", "-", re.sub(r" at 0x\w+", "", "-".join(words))) or "move"
