"""Our games as environments: what each one shows, and `gymnasium.make("dqn_games/2048-v0")`.

Connect Four has a file of its own, since only it needs PettingZoo.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from dqn_games.games.game import BoardEncoding, Game, State
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.games.twenty48.slides import TILES
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError, unknown

_PICTURE = (490, 490)


def observer(game: Game, kind: str, cell_values: Array) -> tuple[spaces.Box, BoardEncoding]:
    """Return the observations' space, and a function that makes them. A board is shown as `load_agent` takes it."""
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
    """Return the board as the play window draws it: uint8 [490, 490, 3]."""
    from dqn_games.play.views import board_picture  # which loads pygame

    return board_picture(game, state, _PICTURE)


class Twenty48Env(gymnasium.Env[Array, Any]):
    """The reward is the game's score. A move that `action_mask` rules out changes nothing, and pays 0."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, observation: str = "board", size: int = 4, render_mode: str | None = None) -> None:
        if size not in (2, 3, 4):
            raise InputError(f"size is 2, 3 or 4, not {size}")
        self._game = Twenty48(size)
        self.render_mode = checked_render_mode(render_mode)
        self.observation_space, self._observe = observer(self._game, observation, TILES.astype(np.int32))
        self.action_space = spaces.Discrete(4)

    def reset(self, *, seed: int | None = None, options: NestedDict | None = None) -> tuple[Array, NestedDict]:
        super().reset(seed=seed)
        self._state, self._score = self._game.start(1, self.np_random), 0.0
        return self._observe(self._state.board)[0], self._info()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, NestedDict]:
        state = self._state = self._game.step(self._state, np.array([int(action)]), self.np_random)
        reward = float(state.rewards[0, 0])
        self._score += reward
        return self._observe(state.board)[0], reward, bool(state.done[0]), False, self._info()

    def action_masks(self) -> Array:
        """sb3-contrib's MaskablePPO looks for a method of this name."""
        return np.array(self._state.legal[0])

    def render(self) -> Any:
        return picture(self._game, self._state) if self.render_mode else None

    def _info(self) -> NestedDict:
        return {"action_mask": self.action_masks().astype(np.int8), "score": self._score}
