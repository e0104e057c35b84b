"""A view answers all that the window and the terminal ask about a game's looks. This one shows what the game draws."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cache, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import pygame
from rich.text import Text

from dqn_games.games.encoders import encoder_of
from dqn_games.games.game import Game, State
from dqn_games.games.notation import fixed_names, move_names, spellings
from dqn_games.games.record import Record
from dqn_games.play import paint
from dqn_games.play.paint import Point
from dqn_games.support.arrays import Array
from dqn_games.support.errors import printable

if TYPE_CHECKING:
    from dqn_games.environments.game import GymGame

ActionAt = Callable[[Point], int | None]
"""The move that a click on a drawn board would make."""

_MOST_LISTED = 200
_USUAL_FRAMES_A_SECOND = 30


class Moment(NamedTuple):
    """A moment is one game's state, and how it came about."""

    state: State
    action: int | None = None
    before: State | None = None
    score: float = 0.0  # the rewards so far of the player whose `to_move` is 0

    @classmethod
    def of(cls, record: Record, moves: int | None = None) -> "Moment":
        """Return the moment after so many moves, or after all of them."""
        n = len(record.actions) if moves is None else moves
        if n == 0:
            return cls(record.states[0])
        return cls(record.states[n], record.actions[n - 1], record.states[n - 1], round(float(record.totals[n][0]), 6))


@dataclass(frozen=True)
class Marks:
    """Marks are what is drawn on a board besides its pieces."""

    progress: float = 1.0  # of the last move's animation
    choosing: bool = False  # a person is to move, so the legal moves are marked
    hover: int | None = None
    picked: int | None = None  # the cell of a piece that was clicked, and waits for a click on where it should go
    hint: int | None = None
    hint_word: str = "hint"
    played: int | None = None  # in a review: the move that was made here
    values: Array | None = field(default=None, compare=False)  # [A], NaN for an illegal move
    value_room: bool = False  # keep the place of the values free, even while there are none
    saliency: Array | None = field(default=None, compare=False)  # where the network looks, in a video game

    def moves(self) -> list[tuple[int, paint.Colour, str]]:
        """Return each marked move with its colour and word. The move played is a mistake if a better one is marked."""
        marked = [
            (self.hover, paint.INK, ""),
            (self.played, paint.INK if self.hint is None else paint.BAD, "played"),
            (self.hint, paint.GOOD, self.hint_word),
        ]
        return [(action, colour, word) for action, colour, word in marked if action is not None]


def _own_speed(game: Game) -> float | None:
    """Return the moves a second of a video game, or of another environment that has a `render_fps`."""
    if not game.is_environment:
        return None
    environment = cast("GymGame", game)
    steps_a_second = environment.controls.steps_a_second
    if not steps_a_second and not game.has_frames:
        return None
    return (steps_a_second or _USUAL_FRAMES_A_SECOND) / environment.hold


class View:
    keys: Mapping[int, int] = MappingProxyType({})  # pygame's keys that make a move at once, instead of typed names
    aliases: Mapping[str, int] = MappingProxyType({})  # further spellings of moves
    how_to_type = "a move"  # for the terminal's prompt
    in_a_sentence = "{}"  # these two are formats for a move's name
    refusal = "{} cannot be played now."
    has_obvious_moves = False  # whether the moves need no list while all of them are legal
    shows_values = False  # whether `draw` shows `Marks.values` so fully that they need no list
    drops = False  # whether the down arrow plays the chosen move
    animation_seconds = 0.0
    real_time = False  # whether the game goes on by itself while a person plays it
    held_keys: Set[int] = frozenset()  # pygame's keys that play such a game
    takes_taps = False  # whether each press of such a key makes only one move
    shows_saliency = False  # the user switches this

    def __init__(self, game: Game) -> None:
        self.game = game
        self.own_speed = _own_speed(game)
        self.moves_a_second = self.own_speed or (2 if game.players == 2 else 16)  # when watched
        self.encoder = cache(partial(encoder_of, game))  # by encoder

    def spellings(self, state: State) -> dict[str, int]:
        return spellings(self.game, state, self.aliases)

    # The terminal

    def text(self, moment: Moment, marks: Marks) -> Text:
        """Return the board as whole lines."""
        return Text("".join(f"{printable(line)}\n" for line in self._lines(moment.state)))

    def choices(self, state: State) -> str:
        """List the legal moves, with the numbers that stand for long names."""
        if self.has_obvious_moves and state.legal.all():
            return ""
        words, names = self.spellings(state), list(move_names(self.game, state).items())
        numbered = not fixed_names(self.game, state) and any(len(name) > 5 for _, name in names)
        shown = [f"[{a + 1}] {name}" if numbered and words.get(str(a + 1)) == a else name for a, name in names]
        more = f", and {len(shown) - _MOST_LISTED:,} more" if len(shown) > _MOST_LISTED else ""
        return f"Legal: {', '.join(shown[:_MOST_LISTED])}{more}"

    def legend(self, names: Sequence[str], opener: int) -> str:
        """Say who is who. `to_move` indexes the names."""
        return f"First: {names[opener]}, second: {names[1 - opener]}"

    # The window

    def advice(self) -> str:
        if self.game.has_move_at:
            return "Click the board or a move, type its name, or use ← → and Enter."
        return "Click a move, type its name, or use ← → and Enter."

    def held_action(self, keys: Set[int], state: State) -> int:
        """In real time, return the legal action that a person makes by holding these keys."""
        raise NotImplementedError

    def bar_names(self, state: State) -> Mapping[int, str]:
        """Return what stands beside each legal move's value."""
        return move_names(self.game, state)

    def off_board(self) -> set[int]:
        """Return the actions that need a button, since no click on the board makes them."""
        return set(range(self.game.actions))

    def piece_at(self, point: Point, state: State) -> int | None:
        """Return the cell at this point of the board last drawn, if a legal move leads from it to another cell."""
        return None

    def beside(self, action: int | None, state: State, down: int, right: int) -> int:
        """Return the legal move that an arrow key goes to from `action`."""
        legal = np.flatnonzero(state.legal[0]).tolist()
        place = legal.index(action) + down + right if action in legal else len(legal) // 2
        return int(legal[place % len(legal)])

    def draw(self, surface: pygame.Surface, area: pygame.Rect, moment: Moment, marks: Marks) -> ActionAt:
        paint.box(surface, area, paint.CARD, area.height * 0.025)
        inner = area.inflate(-area.height * 0.06, -area.height * 0.06).clip(surface.get_rect())
        if not self.game.paint_position(surface.subsurface(inner), moment.state):
            paint.block(surface, self._lines(moment.state), inner)
            return lambda point: None

        def action_at(point: Point) -> int | None:
            if not inner.collidepoint(point):
                return None
            on_picture = (int(point[0] - inner.left), int(point[1] - inner.top))
            action = self.game.move_at(on_picture, inner.size, moment.state)
            return int(action) if action is not None and action in range(self.game.actions) else None

        return action_at

    def _lines(self, state: State) -> list[str]:
        text = self.game.position_text(state)
        if text is None:
            text = np.array2string(state.board[0], max_line_width=80, precision=3, suppress_small=True, threshold=100)
        return text.expandtabs().rstrip().splitlines()
