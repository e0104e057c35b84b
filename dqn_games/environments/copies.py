"""Makes, seeds and closes the copies of a Gymnasium environment.

An episode must depend only on its seed and its actions, since that is all that a checkpoint or a saved game holds. Many
environments draw from `np.random` or `random`, which the whole process shares. So each copy has generators of its own,
and they stand in for the shared ones while that copy runs.

A `Factory` makes each `Copy`, and a `Pool` keeps the copies that are open.
"""

import contextlib
import copy
import random
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import gymnasium
import numpy as np
from numpy.random import set_bit_generator  # type: ignore[attr-defined]

from dqn_games.environments.actions import Actions, mask_method, masks_in
from dqn_games.environments.makers import find_maker
from dqn_games.environments.offscreen import Screen, offscreen
from dqn_games.environments.spaces import parts_of
from dqn_games.own.calls import blame, seeded
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError, RunError, notice

Result = TypeVar("Result")


class Factory:
    """A factory makes copies that are all alike. `name` follows `gym:`: ENV_ID, MODULE:ENV_ID or FILE.py:Name."""

    def __init__(self, name: str) -> None:
        self.original = self  # the factory that this one is a `wrapped` version of
        self.has_masks = False  # whether a copy has given an action mask; only the original keeps this
        self.is_checked = False  # by `check_copies`
        self.uses_random = False  # whether an episode has been seen to draw from Python's `random`
        self._pool: weakref.ref[Pool] | None = None
        # A maze may be drawn when the file runs or when a copy is made. Both start from the same chance every time.
        self._first_bits = np.random.MT19937(0)
        with _setting_up(self._first_bits, random.Random(0).getstate(), Screen()):
            self._maker, self.named = find_maker(name)
            self._first_state = random.getstate()

    def wrapped(self, wrapper: Callable[[Any], Any], draws: bool = False) -> "Factory":
        """Return a factory whose copies are these inside `wrapper`. With `draws`, every one of them can render."""

        def make(**options: Any) -> Any:
            if draws:
                options["render_mode"] = "rgb_array"
            return wrapper(self._maker(**options))

        other = copy.copy(self)
        other._maker, other._pool, other.is_checked = make, None, False
        return other

    def make(self, **options: Any) -> "Copy":
        bits, screen = copy.deepcopy(self._first_bits), Screen()
        with _setting_up(bits, self._first_state, screen):
            env = self._maker(**options)
        return Copy(env, bits, screen, self)

    def pool(self) -> "Pool":
        """Return the copies that are open. The reference to them is weak, so that only positions keep them open."""
        pool = self._pool() if self._pool else None
        if pool is None:
            pool = Pool(self)
            self._pool = weakref.ref(pool)
        return pool

    def run(self, work: Callable[[], Result]) -> Result:
        """Call `work`, which resets or steps copies and can be repeated.

        Swapping the state of `random` takes as long as a step of CartPole, so it starts when that is first drawn from.
        """
        with seeded(None), offscreen():
            before = random.getstate()
            result = work()
            if not self.uses_random and random.getstate() != before:
                self.uses_random = True
                del result  # this frees its copies
                result = work()
            return result


@contextlib.contextmanager
def _setting_up(bits: np.random.MT19937, random_state: Any, screen: Screen) -> Iterator[None]:
    """Inside this block, an environment's file or its `__init__` runs with this chance and this screen."""
    with seeded(None), offscreen(), warnings.catch_warnings(action="ignore"):
        set_bit_generator(bits)
        random.setstate(random_state)
        screen.enter()
        yield


class Copy:
    """A copy is one environment with its own generators. Call `reset` and `step` inside `Factory.run`."""

    def __init__(self, env: Any, bits: np.random.MT19937, screen: Screen, factory: Factory) -> None:
        self.env, self.factory = env, factory
        self._bits, self._screen = bits, screen
        self._seed = 0
        self._random_state: Any = None  # None until the episode first needs it
        self._generator = np.random.Generator(bits)
        self.layers = _layers(env)
        self._time_limits = [layer for layer in self.layers if isinstance(layer, gymnasium.wrappers.TimeLimit)]
        self._mask_method: Callable[[], Any] | None = None
        # Some environments draw with `space.sample()`, and their spaces may belong to the class.
        for name in ("observation_space", "action_space"):
            if isinstance(space := getattr(env.unwrapped, name, None), gymnasium.Space):
                with contextlib.suppress(AttributeError):  # a property cannot be set
                    setattr(env.unwrapped, name, self._own_space(space))

    def reset(self, seed: int) -> Any:
        self._seed, self._random_state = seed, None
        set_bit_generator(self._bits)
        np.random.seed(seed)
        self.env.unwrapped.np_random = self._generator  # for a `reset` that does not pass its seed on
        answer = self._call(self.env.reset, seed=seed)
        self._mask_method = mask_method(self.layers)
        return answer

    def step(self, move: Any) -> Any:
        set_bit_generator(self._bits)
        return self._call(self.env.step, move)

    def allowed(self, numbering: Actions, observation: Any, info: Any) -> Array | None:
        """Return the actions that are allowed in the position which `reset` or `step` has just given."""
        asked = self._call(self._mask_method) if self._mask_method else None
        masks = masks_in(observation, info, asked)
        return numbering.allowed_by(masks) if masks else None

    def render(self) -> Any:
        """What a picture draws at random must not change the episode."""
        set_bit_generator(np.random.MT19937(0))
        state = random.getstate()
        self._screen.enter()
        frame = self.env.render()
        random.setstate(state)
        return frame

    # The setting `game.move_limit` replaces a TimeLimit, even one deep among a user's wrappers. Gymnasium has no
    # public way to read or change such a limit, so these two methods use its private attribute.

    def time_limit(self) -> int | None:
        """Return the shortest of the environment's own time limits, if it has any."""
        return min((wrapper._max_episode_steps for wrapper in self._time_limits), default=None)

    def set_time_limit(self, moves: int) -> None:
        for wrapper in self._time_limits:
            wrapper._max_episode_steps = moves

    def _call(self, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        self._screen.enter()
        if not self.factory.uses_random:
            return method(*arguments, **keywords)
        if self._random_state is None:
            random.seed(self._seed)
        else:
            random.setstate(self._random_state)
        answer = method(*arguments, **keywords)
        self._random_state = random.getstate()
        return answer

    def _own_space(self, space: Any) -> Any:
        """Return a copy of a space whose `sample` draws from this copy's generator.

        The public `seed` takes no generator. It would be called at every reset, and give stored runs other episodes.
        """
        own = copy.deepcopy(space)
        for part in parts_of(own):
            part._np_random = self._generator
        return own


class Pool:
    """A pool holds the open copies. Every position refers to it, and the copies are closed when the last one goes."""

    def __init__(self, factory: Factory) -> None:
        self._factory = factory
        self._open: list[Any] = []
        self.idle: list[Copy] = []
        self.painter: Any = None  # the episode of the copy that renders
        weakref.finalize(self, _close, self._open)

    def take(self) -> Copy:
        """Return an idle copy, or else a new one."""
        return self.idle.pop() if self.idle else self.add()

    def add(self, **options: Any) -> Copy:
        made = self._factory.make(**options)
        if any(made.env.unwrapped is env.unwrapped for env in self._open[-1:]):
            raise InputError("it gives the same environment every time, and each game needs a new one")
        self._open.append(made.env)
        return made


def _close(envs: list[Any]) -> None:
    """An environment often quits pygame as it closes, which would end our own window and fonts. That is held off."""
    faults = []
    with seeded(None), offscreen():
        for env in envs:
            try:
                with blame("An environment could not be closed", RunError):
                    env.close()
            except RunError as error:
                faults.append(error)
    if faults:
        notice(faults[0])


def _layers(env: Any) -> list[Any]:
    """Return the wrappers from the outside in, and then the environment itself."""
    return [env, *_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]
