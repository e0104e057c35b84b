"""A view shows a board to people. It has nothing to do with the frame that a pixel agent sees."""

import numpy as np
import pygame

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.game import Game, State
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.play import paint
from dqn_games.play.views.connect4 import ConnectFourView
from dqn_games.play.views.grid import GridView
from dqn_games.play.views.twenty48 import Twenty48View
from dqn_games.play.views.video import VideoView
from dqn_games.play.views.view import Marks, Moment, View
from dqn_games.support.arrays import Array

_OWN_VIEWS: dict[type[Game], type[View]] = {ConnectFour: ConnectFourView, Twenty48: Twenty48View}


def view_of(game: Game) -> View:
    if game.has_frames:
        return VideoView(game)
    return _OWN_VIEWS.get(type(game), GridView if game.has_cells else View)(game)


def board_picture(game: Game, state: State, size: tuple[int, int]) -> Array:
    """Return one board and nothing else, as uint8 [height, width, 3]."""
    surface = pygame.Surface(size, depth=32)
    surface.fill(paint.BACKGROUND)
    view_of(game).draw(surface, surface.get_rect(), Moment(state), Marks())
    return np.asarray(pygame.surfarray.array3d(surface).transpose(1, 0, 2).copy())
