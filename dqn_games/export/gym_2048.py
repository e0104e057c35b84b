"""`gymnasium.make("dqn_games/2048-v0")`"""

from typing import Any

import gymnasium
import numpy as np

from dqn_games.export import env_views as views
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.games.twenty48.tiles import TILES
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError


class Twenty48Env(gymnasium.Env[Array, Any]):
    """The reward is the game's score. A move that `action_mask` rules out changes nothing, and pays 0."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, observation: str = "board", size: int = 4, render_mode: str | None = None) -> None:
        if size not in (2, 3, 4):
            raise InputError(f"size is 2, 3 or 4, not {size}")
        self._game, self.render_mode = Twenty48(size), views.checked_render_mode(render_mode)
        self.observation_space, self._observe = views.observer(self._game, observation, TILES.astype(np.int32))
        self.action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed: int | None = None, options: NestedDict | None = None) -> tuple[Array, NestedDict]:
        super().reset(seed=seed)
        self._state, self._score = self._game.start(1, self.np_random), 0.0
        return self._observe(self._state.board)[0], self._info()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, NestedDict]:
        state = self._state = self._game.step(self._state, np.array([int(action)]), self.np_random)
        self._score += (reward := float(state.rewards[0, 0]))
        return self._observe(state.board)[0], reward, bool(state.done[0]), False, self._info()

    def action_masks(self) -> Array:
        """The name that sb3-contrib's MaskablePPO looks for."""
        return np.array(self._state.legal[0])

    def render(self) -> Any:
        return views.picture(self._game, self._state) if self.render_mode else None

    def _info(self) -> NestedDict:
        return {"action_mask": self.action_masks().astype(np.int8), "score": self._score}
