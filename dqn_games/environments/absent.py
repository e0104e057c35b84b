"""Lets an agent answer `act` without its environment, which was given from Python and cannot be made again.

The run stores the two spaces as JSON. A stand-in with those spaces is all that a network needs. It cannot be played.
"""

import functools
import json
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from dqn_games.environments.game import GymGame
from dqn_games.environments.names import FROM_PYTHON, PREFIX
from dqn_games.games.game import State
from dqn_games.support.arrays import Rng
from dqn_games.support.errors import InputError, UnnamedGameError, flag


class AbsentGame(GymGame):
    """This game has the name and the spaces of a run's environment."""

    is_absent = True

    def __init__(self, gym_id: str, stored_spaces: str) -> None:
        self.gym_id = gym_id
        if not stored_spaces:
            raise self._refusal()
        try:
            observation_space, action_space = map(_space_of, json.loads(stored_spaces))
        except (ValueError, TypeError, AssertionError, RecursionError):
            raise InputError("game.spaces does not describe two spaces") from None
        super().__init__(functools.partial(_StandIn, observation_space, action_space))
        self.gym_id = gym_id

    def made_up_positions(self, count: int) -> State:
        """Return positions that fit the spaces. An export is checked on these, since no real ones can be played."""
        rng = np.random.default_rng(0)
        if self.has_frames:
            return self.state_of(rng.integers(256, size=(count, *self.shape)))
        return self.parse([_example_of(self.observation_space, rng) for _ in range(count)])

    def _check(self, side_by_side: bool) -> None:
        raise self._refusal()

    def _refusal(self) -> UnnamedGameError:
        return UnnamedGameError(
            f"{self.gym_id.removeprefix(FROM_PYTHON)} was given from Python, so it must be given again: as in "
            f"dqn_games.evaluate(run, env) or train(env, resume=run), or from a file with {flag('game')} "
            f"{PREFIX}FILE.py:Name"
        )


def spaces_text(game: GymGame) -> str:
    """Return the value of the setting `game.spaces`."""
    return json.dumps([_described(game.observation_space), _described(game.action_space)])


def _described(space: Any) -> list[Any]:
    match space:
        case spaces.Box():
            bounds = [bound.flat[0] if len(np.unique(bound)) == 1 else bound for bound in (space.low, space.high)]
            return ["Box", bounds[0].tolist(), bounds[1].tolist(), space.shape, str(space.dtype)]
        case spaces.Discrete():
            return ["Discrete", int(space.n), int(space.start)]
        case spaces.MultiDiscrete():
            return ["MultiDiscrete", space.nvec.tolist(), space.start.tolist(), str(space.dtype)]
        case spaces.MultiBinary():
            return ["MultiBinary", space.shape]
        case spaces.Tuple():
            return ["Tuple", [_described(part) for part in space.spaces]]
        case spaces.Dict():
            return ["Dict", [[key, _described(part)] for key, part in space.spaces.items()]]
    return ["Text"]  # no other kind is accepted


def _space_of(described: Any) -> Any:
    match described:
        case ["Box", low, high, shape, dtype]:
            return spaces.Box(np.full(shape, low, dtype), np.full(shape, high, dtype), tuple(shape), dtype)
        case ["Discrete", count, start]:
            return spaces.Discrete(count, start=start)
        case ["MultiDiscrete", counts, starts, dtype]:
            return spaces.MultiDiscrete(counts, dtype, start=starts)
        case ["MultiBinary", shape]:
            return spaces.MultiBinary(shape)
        case ["Tuple", parts]:
            return spaces.Tuple(map(_space_of, parts))
        case ["Dict", parts]:
            return spaces.Dict([(key, _space_of(part)) for key, part in parts])
        case ["Text"]:
            return spaces.Text(1)
    raise ValueError(described)


def _example_of(space: Any, rng: Rng) -> Any:
    """A Box's own `sample` would give huge numbers, where its bounds are the largest floats."""
    match space:
        case spaces.Tuple():
            return tuple(_example_of(part, rng) for part in space.spaces)
        case spaces.Dict():
            return {key: _example_of(part, rng) for key, part in space.spaces.items()}
        case spaces.Text():
            return ""
        case spaces.Box():
            return np.clip(rng.normal(0, 2, space.shape), space.low, space.high).astype(space.dtype)
    space.seed(int(rng.integers(2**31)))
    return space.sample()


class _StandIn(gymnasium.Env[Any, Any]):
    """It shows one made-up observation, from which the shapes of things are taken."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return _example_of(self.observation_space, self.np_random), {}

    def step(self, action: Any) -> Any:
        return _example_of(self.observation_space, self.np_random), 0.0, True, False, {}

    def render(self) -> Any:
        return np.zeros((64, 64, 3), np.uint8)
