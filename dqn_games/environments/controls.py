"""Says how an environment runs in real time: how fast, with which keys, and with actions held for several steps."""

import contextlib
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pygame

from dqn_games.environments.actions import Actions
from dqn_games.environments.atari import FRAMES_A_SECOND, FRAMES_IN_A_MOVE, is_atari
from dqn_games.environments.offscreen import Machine
from dqn_games.support.errors import InputError

# For a game that names no keys, by its number of actions. Holding no key plays action 0, unless () is listed.
_USUAL_KEYS: dict[int, dict[tuple[int, ...], int]] = {
    2: {(pygame.K_LEFT,): 0, (pygame.K_RIGHT,): 1},
    3: {(pygame.K_LEFT,): 0, (): 1, (pygame.K_RIGHT,): 2},
}


class Controls(NamedTuple):
    steps_a_second: float | None  # None if the environment does not say
    keys: dict[frozenset[int], int]  # for a set of pygame's keys that are held together, the action
    meanings: list[str]  # a word for each action, if the environment has them
    takes_taps: bool = False  # whether only the pressing of a key counts, and not how long it is held


def controls_of(env: Any, numbering: Actions) -> Controls:
    """These follow Gymnasium's customs: `render_fps` in `metadata`, `get_keys_to_action` and `get_action_meanings`."""
    keys = {frozenset(held): action for held, action in _USUAL_KEYS.get(numbering.count, {}).items()}
    meanings: list[str] = []
    with contextlib.suppress(AttributeError):  # most environments lack these
        named = env.get_wrapper_attr("get_keys_to_action")()
        keys = {_key_codes(held): _action_of(move, numbering) for held, move in named.items()}
    with contextlib.suppress(AttributeError):
        meanings = [str(word) for word in env.get_wrapper_attr("get_action_meanings")()]
    return Controls(_speed(env), keys, meanings if len(meanings) == numbering.count else [])


def _speed(env: Any) -> float | None:
    if is_atari(env):  # its `render_fps` is the same whatever the frames in a step
        options = env.unwrapped.spec.kwargs if env.unwrapped.spec else {}
        frames_in_a_step = np.mean(options.get("frameskip", FRAMES_IN_A_MOVE))  # it may be a range
        return float(FRAMES_A_SECOND / frames_in_a_step)
    speed = env.metadata.get("render_fps")
    return float(speed) if speed else None


def _key_codes(held: Any) -> frozenset[int]:
    """Keys are given as characters or as pygame's numbers, one or several."""
    keys = [held] if isinstance(held, int) else held
    return frozenset(ord(key) if isinstance(key, str) else int(key) for key in keys)


def _action_of(move: Any, numbering: Actions) -> int:
    matches = (numbering.moves == move).reshape(numbering.count, -1).all(axis=1)
    if not matches.any():
        raise InputError(f"get_keys_to_action gives the action {move}, which is not in the action space")
    return int(matches.argmax())


class _Held(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Gymnasium's `RepeatAction` needs version 1.3, and refuses a reward that is an array of one number."""

    def __init__(self, env: Any, steps: int) -> None:
        super().__init__(env)
        self._steps = steps

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Any]:
        total: Any = 0.0
        for step in range(self._steps):
            if step:
                Machine.current.end_step()
            observation, reward, terminated, truncated, info = self.env.step(action)
            total = total + reward
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


def held(env: Any, steps: int) -> Any:
    """Return the environment with each action held for so many steps, whose rewards are added up."""
    return env if steps == 1 else _Held(env, steps)
