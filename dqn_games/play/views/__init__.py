"""Boards as people see them, which has nothing to do with the frame that a pixel agent sees."""

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.contract import Game
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.play.views.connect4 import ConnectFourView
from dqn_games.play.views.grid import GridView
from dqn_games.play.views.twenty48 import Twenty48View
from dqn_games.play.views.video import VideoView
from dqn_games.play.views.view import View

_OWN_VIEWS: dict[type[Game], type[View]] = {ConnectFour: ConnectFourView, Twenty48: Twenty48View}


def view_of(game: Game) -> View:
    if game.has_frames:
        return VideoView(game)
    return _OWN_VIEWS.get(type(game), GridView if game.has_cells else View)(game)
