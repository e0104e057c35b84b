"""Copies an environment that was given as an object, or lends it if it cannot be copied.

`gymnasium.make(env.spec)` forgets what was changed after the object was made. `copy.deepcopy` leaves a wrapper's lambda
reading the original. So the object is pickled with its lambdas, while its classes stay the very same ones.
"""

import contextlib
import dis
import functools
import inspect
import io
import pickle
import random
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from dqn_games.environments.makers import as_gymnasium, layers_of, old_layers_of
from dqn_games.own.calls import cause_of, is_library_file


class Loan:
    """A loan is a maker that gives the user's own object every time."""

    def __init__(self, env: Any, reason: str) -> None:
        self.env = env
        self.why_one = (
            f"this object cannot be copied ({reason}); its class, or a function that makes one, may allow more"
        )

    def __call__(self) -> Any:
        return self.env


class Template:
    """A template is a maker that gives copies of an object, as it was when the template was made."""

    def __init__(self, env: Any) -> None:
        self._env, _ = _copy_of(env)

    def __call__(self) -> Any:
        env, generators = _copy_of(self._env)
        return _Reseeded(as_gymnasium(env, "a copy"), generators)


def maker_of(env: Any) -> Template | Loan:
    if opens_a_window(env):
        return Loan(env, 'its render_mode is "human"')
    for layer in _all_layers(env):
        for base in type(layer).__mro__:
            if any(is_held_by(method, env) for method in vars(base).values() if _is_users_function(method)):
                return Loan(env, f"a method of {base.__name__} reads it from a variable, and not from `self`")
    try:
        return Template(env)
    except Exception as error:
        return Loan(env, cause_of(error))


def opens_a_window(env: Any) -> bool:
    """Atari's emulator opens its window as it is made. Other environments wait until they draw."""
    return env.unwrapped.render_mode == "human" and hasattr(env.unwrapped, "ale")


def is_held_by(function: Any, env: Any) -> bool:
    """Return whether a function reads a layer of this environment from a variable outside itself."""
    layers = {id(layer) for layer in _all_layers(env)}
    return any(id(value) in layers for value in values_read_by(function))


def values_read_by(function: Any) -> Iterator[Any]:
    """Yield the values of the variables that a function reads from outside itself."""
    if isinstance(function, Loan):
        yield function.env
    if isinstance(function, functools.partial):
        yield from (*function.args, *function.keywords.values())
    if not inspect.isfunction(function):
        return
    yield from function.__defaults__ or ()
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it has no value yet
            yield cell.cell_contents
    for step in dis.get_instructions(function):
        if step.opname == "LOAD_GLOBAL":
            yield function.__globals__.get(step.argval)


def _is_users_function(member: Any) -> bool:
    return inspect.isfunction(member) and not is_library_file(member.__code__.co_filename)


def _all_layers(env: Any) -> list[Any]:
    return [*layers_of(env), *old_layers_of(env), env.unwrapped]


class _Reseeded(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Copied generators would all draw the same numbers, so each episode starts them from its own seed."""

    def __init__(self, env: Any, generators: list[Any]) -> None:
        super().__init__(env)
        self._generators = generators

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        seeds = np.random.SeedSequence(seed).generate_state(len(self._generators)).tolist()
        for generator, its_seed in zip(self._generators, seeds, strict=True):
            if isinstance(generator, np.random.BitGenerator):
                generator.state = type(generator)(its_seed).state
            else:
                generator.seed(its_seed)
        return self.env.reset(seed=seed)


def _copy_of(env: Any) -> tuple[Any, list[Any]]:
    """Return a copy, and the random generators in it."""
    shared: list[Any] = []
    generators: dict[int, Any] = {}

    class Writer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, thing: Any) -> int | None:
            if isinstance(thing, np.random.BitGenerator | np.random.RandomState) or type(thing) is random.Random:
                generators[id(thing)] = thing
            if not isinstance(thing, type | ModuleType):
                return None
            shared.append(thing)
            return len(shared) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return shared[place]

    file = io.BytesIO()
    writer = Writer(file)
    writer.dump(env)
    writer.dump(list(generators.values()))  # one pickler remembers what it has written, so these are the same ones
    file.seek(0)
    reader = Reader(file)
    copy = reader.load()
    copy.unwrapped.spec = env.unwrapped.spec  # EzPickle leaves this out
    return copy, reader.load()
