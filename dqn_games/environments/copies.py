"""Makes and seeds the copies of a Gymnasium environment.

An episode must depend only on its seed and its actions, since that is all that a checkpoint or a saved game holds. Many
environments draw from `np.random` or `random`, which the whole process shares. So each copy has generators of its own,
and they stand in for the shared ones while that copy runs.

A `Factory` makes each `Copy`, and a `Pool` keeps the copies that are idle. Where the environment allows only one
object, its copies take turns on that one.
"""

import copy
import itertools
import random
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import gymnasium
import numpy as np
from numpy.random import set_bit_generator  # type: ignore[attr-defined]

from dqn_games.environments.actions import Actions, mask_method, masks_in
from dqn_games.environments.atari import is_atari
from dqn_games.environments.makers import layers_of
from dqn_games.environments.offscreen import offscreen
from dqn_games.environments.processes import Worker, Workers
from dqn_games.environments.supply import Instance, Supply
from dqn_games.own.calls import seeded
from dqn_games.support.arrays import Array

Result = TypeVar("Result")

_pool_numbers = itertools.count()


class Factory:
    """A factory makes copies that are all alike. `given` is what follows `gym:`, or a class or a function."""

    def __init__(self, given: Any) -> None:
        self.supply = Supply(given)
        self.uses_random = False  # whether an episode has been seen to draw from Python's `random`
        self.wrappers_are_checked = self.copies_are_checked = False
        self.is_slow: bool | None = None  # whether its copies are worth processes; None until they are timed
        self._wrapper: Callable[[Any], Any] | None = None
        self._render_mode: str | None = None
        self._pool: weakref.ref[Pool] | None = None

    def wrapped(self, wrapper: Callable[[Any], Any], draws: bool = False) -> "Factory":
        """Return a factory whose copies are the environment inside `wrapper`. With `draws`, all of them can render."""
        other = self.with_new_pool()
        other._wrapper, other._render_mode = wrapper, "rgb_array" if draws else None
        other.wrappers_are_checked = other.copies_are_checked = False
        other.is_slow = None
        return other

    def with_new_pool(self) -> "Factory":
        other = copy.copy(self)
        other._pool = None
        return other

    def make(self, render_mode: str | None = None, tries_another: bool = False) -> "Copy":
        render_mode = render_mode or self._render_mode
        instance = self.supply.open(render_mode, tries_another)
        env = self._wrapper(instance.env) if self._wrapper else instance.env
        return Copy(env, instance, render_mode, self)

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
        with seeded(None) as before, offscreen():
            result = work()
            if not self.uses_random and random.getstate() != before:
                self.uses_random = True
                del result  # this frees its copies
                result = work()
            return result


class Copy:
    """A copy plays one episode at a time on an instance. Call `reset` and `step` inside `Factory.run`."""

    def __init__(self, env: Any, instance: Instance, render_mode: str | None, factory: Factory) -> None:
        self.env, self.render_mode, self.factory = env, render_mode, factory
        self.takes_turns = not factory.supply.has_many  # with other copies, on the one instance
        self._instance, self._token = instance, object()
        self._seed = 0
        self._random_state: Any = None  # None until the episode first needs it
        self.layers = layers_of(env)
        self._time_limits = [layer for layer in self.layers if isinstance(layer, gymnasium.wrappers.TimeLimit)]
        self._mask_method: Callable[[], Any] | None = None
        self._emulator = env.unwrapped.ale if is_atari(env) else None

    def is_in_its_episode(self) -> bool:
        """Return False if another copy has had a turn since this one's `reset`."""
        return self._instance.user is self._token

    def is_outdated(self) -> bool:
        """Return whether this was made before we knew how many instances there can be, and is of the wrong kind."""
        return self.takes_turns == bool(self.factory.supply.has_many)

    def reset(self, seed: int) -> Any:
        self._seed, self._random_state = seed, None
        self._instance.user = self._token
        self._instance.set_render_mode(self.render_mode)
        set_bit_generator(self._instance.bits)
        np.random.seed(seed)
        self.env.unwrapped.np_random = self._instance.generator  # for a `reset` that does not pass its seed on
        self._instance.machine.start_episode()
        answer = self._call(self.env.reset, seed=seed)
        self._mask_method = mask_method(self.layers)
        return answer

    def step(self, move: Any) -> Any:
        set_bit_generator(self._instance.bits)
        answer = self._call(self.env.step, move)
        self._instance.machine.end_step()
        return answer

    def allowed(self, numbering: Actions, observation: Any, info: Any) -> Array | None:
        """Return the actions that are allowed in the position which `reset` or `step` has just given."""
        asked = self._call(self._mask_method) if self._mask_method else None
        masks = masks_in(observation, info, asked)
        return numbering.allowed_by(masks) if masks else None

    def lives(self) -> int:
        return int(self._emulator.lives()) if self._emulator else 0

    def render(self) -> Any:
        """What a picture draws at random, and the time that it waits, must not change the episode."""
        set_bit_generator(np.random.MT19937(0))
        state = random.getstate()
        self._instance.set_render_mode(self.render_mode)
        with self._instance.machine.paused():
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
        self._instance.machine.enter()
        if not self.factory.uses_random:
            return method(*arguments, **keywords)
        if self._random_state is None:
            random.seed(self._seed)
        else:
            random.setstate(self._random_state)
        answer = method(*arguments, **keywords)
        self._random_state = random.getstate()
        return answer


class RemoteCopy:
    """This stands for a copy in a worker's process, which knows it by its pool's number and its own."""

    def __init__(self, worker: Worker, pool_number: int, number: int, takes_turns: bool) -> None:
        self.worker, self.pool_number, self.number = worker, pool_number, number
        self._takes_turns = takes_turns

    def is_in_its_episode(self) -> bool:
        return not self._takes_turns or self.worker.user == self.number


class Pool:
    """A pool holds the idle copies. Every position refers to it, and the copies are closed when the last one goes."""

    def __init__(self, factory: Factory) -> None:
        self._factory = factory
        self._number, self._remote_copies = next(_pool_numbers), 0
        self.idle: list[Copy | RemoteCopy] = []
        self.workers: Workers | None = None  # if there are any, new copies are made there
        self.painter: Any = None  # the episode of the copy that renders
        self.latest: Any = None  # the episode that last began on a copy which takes turns

    def take(self) -> Copy | RemoteCopy:
        """Return an idle copy, or else a new one."""
        while self.idle:
            idle = self.idle.pop()
            if isinstance(idle, RemoteCopy) or not (idle.is_outdated() or (idle.takes_turns and self.workers)):
                return idle
        if not self.workers:
            return self._factory.make()
        self._remote_copies += 1
        worker = self.workers[self._remote_copies % len(self.workers)]
        return RemoteCopy(worker, self._number, self._remote_copies, takes_turns=not self._factory.supply.has_many)
