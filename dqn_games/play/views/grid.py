"""This view shows any game's cells, with coordinates. A click plays a cell or a column, or moves a piece."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pygame
from rich.text import Text

from dqn_games.games.board import Place, action_labels, board_of, grid_of
from dqn_games.games.game import Game, State
from dqn_games.games.notation import move_names
from dqn_games.games.statistics import random_positions
from dqn_games.play import paint
from dqn_games.play.paint import Point, figure, value_colours
from dqn_games.play.views.view import ActionAt, Marks, Moment, View
from dqn_games.support.errors import printable

_PIECES = ((".", "dim"), ("X", "bold yellow"), ("O", "bold cyan"))
_LARGEST_CELL = 0.3  # of the area's height
_ROOMY = 30  # the pixels that a cell needs to hold words
_HEXAGON_ROW = math.sqrt(3) / 2  # from one row of six-sided cells to the next, in cells


class Cells(NamedTuple):
    """This says where a board's cells lie on the screen, and draws on them."""

    rect: pygame.Rect
    cell: int
    hexagons: bool = False  # then each row lies half a cell to the right of the one above

    def centre(self, row: float, column: float) -> Point:
        if self.hexagons:
            row, column = row * _HEXAGON_ROW, column + row / 2
        return self.rect.left + (column + 0.5) * self.cell, self.rect.top + (row + 0.5) * self.cell

    def place_at(self, point: Point) -> Place:
        x, y = (point[0] - self.rect.left) / self.cell, (point[1] - self.rect.top) / self.cell
        if not self.hexagons:
            return math.floor(y), math.floor(x)
        above = math.floor((y - 0.5) / _HEXAGON_ROW)
        nearby = [(row, math.floor(x - row / 2)) for row in (above, above + 1)]
        return min(nearby, key=lambda place: math.dist(point, self.centre(*place)))

    def frame(self, surface: pygame.Surface) -> None:
        paint.box(surface, self.rect.inflate(self.cell * 0.16, self.cell * 0.16), paint.BOARD, self.cell * 0.16)

    def hexagon(self, surface: pygame.Surface, place: Place) -> None:
        (x, y), radius = self.centre(*place), self.cell / math.sqrt(3)
        angles = [math.radians(60 * n) for n in range(6)]
        corners = [(x + radius * math.sin(angle), y + radius * math.cos(angle)) for angle in angles]
        pygame.draw.polygon(surface, paint.BOARD, corners)
        pygame.draw.aalines(surface, paint.FAINT, True, corners)

    def ring(self, surface: pygame.Surface, place: Place, colour: paint.Colour, word: str = "") -> None:
        x, y = self.centre(*place)
        paint.disc(surface, (x, y), self.cell * 0.46, colour, ring=0.14 if self.cell >= _ROOMY else 0)
        if word and self.cell >= _ROOMY:
            paint.tag(surface, word, min(15, self.cell * 0.19), (x, y + self.cell * 0.38), colour)

    def arrow(self, surface: pygame.Surface, start: Place, end: Place, colour: paint.Colour) -> None:
        """Draw an arrow between two cells. It keeps clear of their middles, where a number may stand."""
        tail, tip = pygame.Vector2(self.centre(*start)), pygame.Vector2(self.centre(*end))
        along = (tip - tail).normalize() * self.cell
        across = along.rotate(90)
        tail, tip = tail + 0.24 * along, tip - 0.2 * along
        neck = tip - 0.26 * along
        left = [tail + 0.05 * across, neck + 0.05 * across, neck + 0.16 * across]
        right = [neck - 0.16 * across, neck - 0.05 * across, tail - 0.05 * across]
        pygame.draw.polygon(surface, colour, [*left, tip, *right])
        pygame.draw.aalines(surface, paint.BACKGROUND, True, [*left, tip, *right])


def journeys_of(game: Game) -> dict[int, tuple[int, int]]:
    """Return the first and the last cell of each action that leads from one cell to another."""
    grid = grid_of(game)
    paths = [spot.cells for spot in grid.spots] if grid else []
    return {action: (path[0], path[-1]) for action, path in enumerate(paths) if path and path[0] != path[-1]}


def owners_of(game: Game) -> dict[int, int]:
    """Return the seat that owns each kind of piece, by its code on the board.

    A seat owns the pieces that it alone moves in random games. So a wall, or a piece that both may move, has no owner.
    """
    journeys = journeys_of(game)
    if not journeys:
        return {}
    before, actions, _ = random_positions(game)
    movers: dict[int, set[int]] = {}
    for board, seat, action in zip(before.board, before.to_move.tolist(), actions.tolist(), strict=True):
        if action in journeys:
            start, _ = journeys[action]
            movers.setdefault(int(board.flat[start]), set()).add(seat)
    return {code: seats.pop() for code, seats in movers.items() if len(seats) == 1}


class GridView(View):
    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self.layout = board_of(game)
        self._pieces = game.players == 2 and game.cell_values <= len(_PIECES)  # otherwise a cell shows its number
        self._hexagons = game.cell_shape == "hexagon"
        self._journeys = journeys_of(game)
        self._owners = {} if self._pieces else owners_of(game)
        self._actions = {place: action for action, place in self.layout.cells.items()}
        self._drawn: Cells | None = None
        state = game.start(1, np.random.default_rng(0))
        self._own_text = game.position_text(state) is not None
        self._own_picture = game.paint_position(pygame.Surface((400, 400)), state)
        self._clickable = bool(self.layout.cells or self.layout.lanes) and not self._own_picture
        if self._own_text and not self._clickable:  # then its text stands in the window too
            self._own_picture = True
        if not game.move_labels and action_labels(game)[0] == "1":
            self.how_to_type = f"1 to {game.actions}"

    def legend(self, names: Sequence[str], opener: int) -> str:
        return "X: {}, O: {}".format(*names) if self._pieces and not self._own_text else super().legend(names, opener)

    def text(self, moment: Moment, marks: Marks) -> Text:
        """The last move's changes are in brackets. A * marks a legal move, and a ! the hint."""
        if self._own_text:
            return super().text(moment, marks)
        layout = self.layout
        names = move_names(self.game, moment.state) if marks.choosing else {}
        now, before = self._numbers(moment)
        numbers = dict(zip(layout.places, zip(now, before, strict=True), strict=True))
        widest_cell = 1 if self._pieces else _widest(map(str, [self.game.cell_values - 1, *now]))
        width = 2 + max(widest_cell, _widest(layout.column_names))
        shift = 0  # of each row against the one above
        if self._hexagons:
            width += width % 2
            shift = width // 2
        margin = 1 + _widest(layout.row_names) if layout.row_names else 0
        coordinates = layout.coordinates()
        # Where the moves are not named by their coordinates, a second grid beside the board shows their names.
        has_other_names = any(coordinates.get(name.lower()) != a for a, name in names.items() if a in layout.cells)
        name_width = 1 + _widest(names.values())

        text = Text()
        for row in range(layout.rows):
            text.append(" " * shift * row)
            if margin:
                text.append(f"{layout.row_names[row]} ".rjust(margin), "dim")
            actions = [self._actions.get((row, column), -1) for column in range(layout.columns)]
            for column, action in enumerate(actions):
                sign = "!" if action == marks.hint else "*" if action in names else ""
                word, style = self._cell(*numbers[row, column], sign) if (row, column) in numbers else ("", "")
                text.append(f"{word:^{width}}", style)
            if has_other_names:
                row_of_names = "".join(names.get(action, ".").rjust(name_width) for action in actions)
                text.append(f"  {printable(row_of_names)}", "dim")
            text.append("\n")
        if layout.column_names:
            footer = "".join(f"{name:^{width}}" for name in layout.column_names)
            text.append(" " * (shift * layout.rows + margin) + f"{printable(footer)}\n")
        if marks.hint in layout.lanes:
            text.append(" " * width * layout.lanes[marks.hint] + f"{'!':^{width}}\n", "bold green")
        return text

    def advice(self) -> str:
        if self._journeys and not self._own_picture:
            return "Click a piece and then where it should go. Or click a move, or type its name."
        if not self._clickable:
            return super().advice()
        target = "cell" if self.layout.cells else "column"
        return f"Click a marked {target}, type its name, or use the arrows and Enter."

    def off_board(self) -> set[int]:
        on_board = {*self.layout.cells, *self.layout.lanes} if self._clickable else set()
        return super().off_board() - on_board

    def piece_at(self, point: Point, state: State) -> int | None:
        place = self._drawn.place_at(point) if self._drawn else None
        starts = (start for action, (start, _) in self._journeys.items() if state.legal[0, action])
        return next((start for start in starts if self.layout.places[start] == place), None)

    def _destinations(self, state: State, picked: int | None) -> dict[Place, int]:
        """Return the picked piece's moves, by where they end. Two that end in the same cell need their buttons."""
        moves: dict[Place, list[int]] = {}
        for action, (start, end) in self._journeys.items():
            if start == picked and state.legal[0, action]:
                moves.setdefault(self.layout.places[end], []).append(action)
        return {place: actions[0] for place, actions in moves.items() if len(actions) == 1}

    def beside(self, action: int | None, state: State, down: int, right: int) -> int:
        cells = {a: place for a, place in self.layout.cells.items() if state.legal[0, a]}
        if not down or action not in cells or self._own_picture:
            return super().beside(action, state, down, right)
        row, column = cells[action]
        ahead = [(abs(r - row) + 2 * abs(c - column), a) for a, (r, c) in cells.items() if (r - row) * down > 0]
        return min(ahead)[1] if ahead else action

    def grid(self, area: pygame.Rect, above: float = 0) -> Cells:
        """Return the largest cells that fit, with room for the coordinates and for so many rows `above`."""
        layout, edge = self.layout, area.height * 0.055
        left, below = edge * bool(layout.row_names), edge * bool(layout.column_names)
        across, down = float(layout.columns), float(layout.rows)
        if self._hexagons:
            across, down = across + (down - 1) / 2, 1 + (down - 1) * _HEXAGON_ROW
        fits = (area.width - left) / (across + 0.2), (area.height - below) / (down + above + 0.2)
        cell = max(1, int(min(*fits, _LARGEST_CELL * area.height)))
        rect = pygame.Rect(0, 0, across * cell, down * cell)
        rect.center = (round(area.centerx + left / 2), round(area.centery + (above * cell - below) / 2))
        return Cells(rect, cell, self._hexagons)

    def draw(self, surface: pygame.Surface, area: pygame.Rect, moment: Moment, marks: Marks) -> ActionAt:
        if self._own_picture:
            return super().draw(surface, area, moment, marks)
        layout, state, grid = self.layout, moment.state, self.grid(area, above=bool(self.layout.lanes))
        if not self._hexagons:
            grid.frame(surface)
        self.coordinates(surface, area, grid)
        now, before = self._numbers(moment)
        owners = [self._owners.get(code) for code in state.board.flat]
        for place, value, old, owner in zip(layout.places, now, before, owners, strict=True):
            centre = grid.centre(*place)
            if self._hexagons:
                if layout.cells and place not in self._actions and not value:
                    continue  # it only fills up the rows of a board with another outline
                grid.hexagon(surface, place)
            paint.disc(surface, centre, grid.cell * 0.42, paint.BACKGROUND)
            if value and self._pieces:
                paint.piece(surface, centre, grid.cell * 0.39, value - 1)
                if value != old:
                    paint.disc(surface, centre, grid.cell * (0.04 if old else 0.09), paint.INK)
            elif value and owner is not None:
                paint.piece(surface, centre, grid.cell * 0.39, owner)
                paint.write(surface, str(value), grid.cell * 0.3, centre, "center", paint.BACKGROUND, bold=True)
            elif value:
                paint.write(surface, str(value), grid.cell * 0.36, centre, "center", bold=value != old)
        above_lanes = {action: (-1, column) for action, column in layout.lanes.items()}
        places = above_lanes | layout.cells
        self._moves(surface, grid, state, marks, places)
        self._drawn, destinations = grid, self._destinations(state, marks.picked)
        if marks.picked is not None:
            grid.ring(surface, layout.places[marks.picked], paint.INK)
        for place in destinations:
            grid.ring(surface, place, paint.FAINT)
        self._arrows(surface, grid, moment, marks)
        lanes = {column: action for action, column in layout.lanes.items()}

        def action_at(point: Point) -> int | None:
            row, column = grid.place_at(point)
            if (row, column) in destinations:
                return destinations[row, column]
            return lanes.get(column) if lanes and -1 <= row < layout.rows else self._actions.get((row, column))

        return action_at

    def coordinates(self, surface: pygame.Surface, area: pygame.Rect, grid: Cells) -> None:
        size, gap = min(area.height * 0.036, grid.cell * 0.6), grid.cell * 0.08 + area.height * 0.028
        every = 1 + int(13 / grid.cell)  # on a crowded board, only some
        for column, name in list(enumerate(self.layout.column_names))[::every]:
            x = grid.centre(self.layout.rows - 1, column)[0]
            paint.write(surface, name, size, (x, grid.rect.bottom + gap), "center", paint.FAINT)
        for row, name in list(enumerate(self.layout.row_names))[::every]:
            x, y = grid.centre(row, 0)
            paint.write(surface, name, size, (x - grid.cell / 2 - gap, y), "center", paint.FAINT)

    def _moves(
        self, surface: pygame.Surface, grid: Cells, state: State, marks: Marks, places: dict[int, Place]
    ) -> None:
        """Write each legal move's name and value on its cell. Beside a piece or a number, they keep to the rim."""
        names = {action: name for action, name in move_names(self.game, state).items() if action in places}
        colours = {} if marks.values is None else value_colours(self.game, marks.values)
        taken = {place for place, value in zip(self.layout.places, state.board.flat, strict=True) if value}
        marked_names = names if marks.choosing or colours else {}
        for action, name in marked_names.items():
            (x, y), colour = grid.centre(*places[action]), colours.get(action, paint.FAINT)
            if grid.cell < _ROOMY:
                paint.disc(surface, (x, y), grid.cell * 0.13, colour)
            else:
                paint.disc(surface, (x, y), grid.cell * 0.42, colour, ring=0.07)
                rise = grid.cell * 0.13 if colours else 0
                if places[action] in taken:
                    rise = grid.cell * 0.3
                paint.write(surface, name, grid.cell * 0.2, (x, y - rise), "center", width=grid.cell * 0.8)
                if marks.values is not None and places[action] not in taken:
                    at = (x, y + grid.cell * 0.1)
                    paint.write(surface, figure(marks.values[action]), grid.cell * 0.19, at, "center", colour, True)
        for marked, colour, word in marks.moves():
            if marked in names:
                grid.ring(surface, places[marked], colour, word)

    def _arrows(self, surface: pygame.Surface, grid: Cells, moment: Moment, marks: Marks) -> None:
        """Where pieces move, show the last move and the marked ones as arrows."""
        for action, colour, _ in [(moment.action, paint.FAINT, ""), *marks.moves()]:
            if action is not None and action in self._journeys:
                start, end = self._journeys[action]
                grid.arrow(surface, self.layout.places[start], self.layout.places[end], colour)

    def _numbers(self, moment: Moment) -> tuple[list[int], list[int]]:
        """Return what each cell shows now, and what it showed before the last move."""
        states = (moment.state, moment.before or moment.state)
        now, before = (state.board[0] if self._pieces else self.game.cell_numbers(state) for state in states)
        return now.ravel().tolist(), before.ravel().tolist()

    def _cell(self, value: int, old: int, sign: str) -> tuple[str, str]:
        word, style = _PIECES[value] if self._pieces else (str(value), "")
        if sign:
            return sign if self._pieces and not value else word + sign, "bold green" if sign == "!" else "green"
        return f"[{word}]" if value != old else word, style


def _widest(words: Iterable[str]) -> int:
    return max(map(len, words), default=0)
