"""Connect Four as a PettingZoo AEC environment, with the conventions of PettingZoo's own board games."""

import operator
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv
from pettingzoo.utils import wrappers

from dqn_games.export.environments import checked_render_mode, observer, picture
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.game import Game
from dqn_games.runs.config import game_of
from dqn_games.support.arrays import Array, NestedDict


def wrapped_env(observation: str, render_mode: str | None, rows: int, columns: int, connect: int) -> Any:
    """Playing a full column ends the game, and costs the mover 1."""
    sizes = {"game.rows": rows, "game.columns": columns, "game.connect": connect}
    game = game_of({"game.name": ConnectFour.name, **{key: operator.index(n) for key, n in sizes.items()}})
    env = wrappers.TerminateIllegalWrapper(ConnectFourEnv(game, observation, render_mode), illegal_reward=-1)
    return wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(env))


class ConnectFourEnv(AECEnv):  # type: ignore[misc]
    metadata = {"name": "dqn_games_connect4_v0", "render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012

    def __init__(self, game: Game, observation: str, render_mode: str | None) -> None:
        super().__init__()
        self._game, self.render_mode = game, checked_render_mode(render_mode)
        self._rng = np.random.default_rng(0)  # the game has no chance in it
        self.possible_agents = ["player_0", "player_1"]
        self.action_spaces, self.observation_spaces = {}, {}
        for agent in self.possible_agents:
            space, self._observe = observer(self._game, observation, np.arange(3, dtype=np.int8))
            mask = spaces.Box(0, 1, (self._game.actions,), np.int8)
            self.action_spaces[agent] = spaces.Discrete(self._game.actions)
            self.observation_spaces[agent] = spaces.Dict({"observation": space, "action_mask": mask})

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: NestedDict | None = None) -> None:
        self._state = self._game.start(1, self._rng)
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[0]
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0.0), dict.fromkeys(self.agents, 0.0)
        self.terminations, self.truncations = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, False)
        self.infos: NestedDict = {agent: {} for agent in self.agents}

    def observe(self, agent: str) -> dict[str, Array]:
        mask = self._state.legal[0] & (agent == self.agent_selection)
        return {"observation": self._observe(self._state.board)[0], "action_mask": mask.astype(np.int8)}

    def step(self, action: Any) -> None:
        if self.terminations[self.agent_selection] or self.truncations[self.agent_selection]:
            self._was_dead_step(action)
            return
        state = self._state = self._game.step(self._state, np.array([int(action)]), self._rng)
        self.rewards = dict(zip(self.agents, state.rewards[0].tolist(), strict=True))
        self.terminations = dict.fromkeys(self.agents, bool(state.done[0]))
        self.agent_selection = self.agents[state.to_move[0]]
        self._accumulate_rewards()

    def render(self) -> Array | None:
        return picture(self._game, self._state) if self.render_mode else None

    def close(self) -> None:
        """There is nothing to release."""
