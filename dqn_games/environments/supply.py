"""Opens and closes the objects of one environment, and finds out whether two can be open at once.

A second object is tried only when two games are wanted side by side. Until then, and for good if that fails, all games
take turns on the first one.
"""

import contextlib
import copy
import random
import warnings
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.random import set_bit_generator  # type: ignore[attr-defined]

from dqn_games.environments.makers import find_maker, layers_of, old_layers_of
from dqn_games.environments.objects import is_held_by, opens_a_window
from dqn_games.environments.offscreen import Machine, offscreen
from dqn_games.environments.spaces import parts_of
from dqn_games.own.calls import blame, cause_of, seeded
from dqn_games.support.errors import RunError, notice

# We set these attributes of an environment's layers. An object of the user's gets its own values back.
_CHANGED = ("observation_space", "action_space", "render_mode", "_max_episode_steps", "_np_random", "_np_random_seed")

_supplies: "weakref.WeakSet[Supply]" = weakref.WeakSet()


class Instance:
    """An instance is one open environment, with its own generator and machine. It is closed when nothing holds it."""

    def __init__(self, env: Any, bits: np.random.MT19937, machine: Machine, told: set[str]) -> None:
        """`told` has the faults in closing that the user knows of."""
        self.env, self.bits, self.machine = env, bits, machine
        machine.steps_a_second = float(env.metadata.get("render_fps") or machine.steps_a_second)
        self.generator = np.random.Generator(bits)
        self.user: object = None  # stands for the copy whose episode the environment is in
        self.is_lent = False
        self._ending: Any = weakref.finalize(self, _close, env, told)
        layers = layers_of(env) + old_layers_of(env)
        self._as_found = [(layer, {key: vars(layer)[key] for key in _CHANGED & vars(layer).keys()}) for layer in layers]
        self._innermost = [env.unwrapped, *old_layers_of(env)[-1:]]
        own_mode = env.unwrapped.render_mode
        self._usual_mode = None if own_mode == "human" else own_mode  # a window would slow every step
        self.set_render_mode(None)
        # Some environments draw with `space.sample()`, and their spaces may belong to the class.
        for name in ("observation_space", "action_space"):
            if isinstance(space := getattr(env.unwrapped, name, None), gymnasium.Space):
                with contextlib.suppress(AttributeError):  # a property cannot be set
                    setattr(env.unwrapped, name, self._own_space(space))

    def mark_as_lent(self) -> None:
        """The environment is the user's own object. So in the end it is given back, and not closed."""
        self.is_lent = True
        self._ending.detach()
        self._ending = weakref.finalize(self, _give_back, self._as_found)

    def set_render_mode(self, render_mode: str | None) -> None:
        wanted = render_mode or self._usual_mode
        for env in self._innermost:
            if getattr(env, "render_mode", None) != wanted:
                with contextlib.suppress(AttributeError):  # a property cannot be set
                    env.render_mode = wanted

    def _own_space(self, space: Any) -> Any:
        """Return a copy of a space whose `sample` draws from this instance's generator.

        The public `seed` takes no generator. It would be called at every reset, and give stored runs other episodes.
        """
        own = copy.deepcopy(space)
        for part in parts_of(own):
            part._np_random = self.generator
        return own


class Supply:
    """A supply opens instances that are all alike. `given` is what follows `gym:`, or a class or a function."""

    def __init__(self, given: Any) -> None:
        self.given, self.folder = given, Path.cwd()
        self.has_many: bool | None = None  # whether instances can play side by side; None until that is tried
        self.why_one = ""  # why they cannot
        self.plays_apart = False  # whether instances that share their state are sound in separate processes
        self.has_masks = False  # whether an instance has given an action mask
        self._first: weakref.ref[Instance] | None = None
        self._kept: Instance | None = None  # the first, so that it is not opened again for each piece of work
        self.workers: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()  # kept likewise, by factory
        self._told: set[str] = set()
        # A maze may be drawn when the file runs or when a copy is made. Both start from the same chance every time.
        self._first_bits = np.random.MT19937(0)
        self._first_machine = Machine()
        with _setting_up(self._first_bits, random.Random(0).getstate(), self._first_machine):
            self._maker, self.named = find_maker(given)
            self._first_state = random.getstate()
        _supplies.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process finds the environment afresh."""
        return Supply, (self.given,)

    def open(self, render_mode: str | None = None, tries_another: bool = False) -> Instance:
        """Return a new instance if there can be many, and else the first. `tries_another` finds out which."""
        if self.has_many:
            return self._new(render_mode)
        first = self._open_first() or self._new_first(render_mode)
        if not tries_another or self.has_many is False:
            return first
        try:
            second = self._new(render_mode)
        except (Exception, SystemExit) as error:
            self.keep_to_one(f"a second one cannot be made ({cause_of(error)})")
            return first
        if second is first:
            self.keep_to_one(getattr(self.given, "why_one", "its function gives the same object every time"))
            return first
        self.has_many, self._kept = True, None
        return second

    def allows_many(self) -> bool:
        if self.has_many is None:
            self.open(tries_another=True)
        return bool(self.has_many)

    def keep_to_one(self, reason: str) -> None:
        self.has_many, self.why_one = False, reason

    def let_go(self) -> None:
        """Let the workers and the first instance end once no game needs them, so that a simulator is free for others.

        An instance that has no `close` stays, since closing would free nothing, and it might not open again.
        """
        self.workers.clear()
        if self._kept and type(self._kept.env.unwrapped).close is not gymnasium.Env.close:
            self._kept = None

    def _open_first(self) -> Instance | None:
        return self._first() if self._first else None

    def _new_first(self, render_mode: str | None) -> Instance:
        for supply in list(_supplies):
            supply.let_go()
        try:
            first = self._new(render_mode)
        except Exception as error:
            # A simulator that allows one copy may still be open for an earlier agent.
            earlier = [supply._open_first() for supply in list(_supplies) if supply.named is self.named]
            if self.named is None or not any(earlier):
                raise
            first = next(filter(None, earlier))
            self.keep_to_one(f"a second one cannot be made ({cause_of(error)})")
        if not first.is_lent:
            self._kept = first
        self._first = weakref.ref(first)
        return first

    def _new(self, render_mode: str | None) -> Instance:
        """Call the maker. If it gives an object that is open already, return that instance."""
        bits, machine = copy.deepcopy(self._first_bits), Machine(self._first_machine)
        with _setting_up(bits, self._first_state, machine):
            env = self._maker(render_mode)
        for supply in list(_supplies):
            other = supply._open_first()
            if other and (other.env is env or (supply is self and other.env.unwrapped is env.unwrapped)):
                other.mark_as_lent()
                self._kept = None
                return other
        if opens_a_window(env):
            self.keep_to_one('each copy would open a window, since its render_mode is "human"')
        instance = Instance(env, bits, machine, self._told)
        if is_held_by(self.named, env):
            instance.mark_as_lent()
        return instance


@contextlib.contextmanager
def _setting_up(bits: np.random.MT19937, random_state: Any, machine: Machine) -> Iterator[None]:
    """Inside this block, an environment's file or its `__init__` runs with this chance and this machine."""
    with seeded(None), offscreen(), warnings.catch_warnings(action="ignore"):
        set_bit_generator(bits)
        random.setstate(random_state)
        machine.enter()
        yield


def _close(env: Any, told: set[str]) -> None:
    """An environment often quits pygame as it closes, which would end our own window and fonts. That is held off."""
    try:
        with seeded(None), offscreen(), blame("An environment could not be closed", RunError):
            env.close()
    except RunError as error:
        if str(error) not in told:
            told.add(str(error))
            notice(error)


def _give_back(as_found: list[tuple[Any, dict[str, Any]]]) -> None:
    for layer, values in as_found:
        for key in _CHANGED:
            vars(layer).pop(key, None)
        vars(layer).update(values)
