"""What both environments show: an observation, and a picture."""

import numpy as np
from gymnasium import spaces

from dqn_games.games.contract import BoardEncoding, Game, State
from dqn_games.support.arrays import Array
from dqn_games.support.errors import unknown

_PICTURE = (490, 490)


def observer(game: Game, kind: str, cell_values: Array) -> tuple[spaces.Box, BoardEncoding]:
    """The observation's space, and boards -> observations. A board is shown as `load_agent` takes it."""
    if kind == "pixels":
        return spaces.Box(0, 255, (60, 60, 1), np.uint8), game.encoders()["pixels"]()
    if kind == "board":
        return spaces.Box(0, cell_values.max(), game.shape, cell_values.dtype.type), cell_values.__getitem__
    raise unknown("observation", kind, ["board", "pixels"])


def checked_render_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise unknown("render_mode", render_mode, ["rgb_array"])
    return render_mode


def picture(game: Game, state: State) -> Array:
    """uint8 [490, 490, 3], drawn as the play window draws it."""
    import pygame

    from dqn_games.play import paint
    from dqn_games.play.session import Moment
    from dqn_games.play.views import view_of
    from dqn_games.play.views.view import Marks

    surface = pygame.Surface(_PICTURE, depth=32)
    surface.fill(paint.BACKGROUND)
    view_of(game).draw(surface, surface.get_rect(), Moment(state), Marks())
    return np.frombuffer(pygame.image.tobytes(surface, "RGB"), np.uint8).reshape(*_PICTURE, 3).copy()
