"""Makes, seeds and closes the copies of a Gymnasium environment.

An episode must depend only on its seed and its actions, since that is all that a checkpoint or a saved game holds. Many
environments draw from `np.random` or `random`, which the whole process shares. So each copy has generators of its own,
and they stand in for the shared ones while that copy runs.
"""

import contextlib
import copy
import functools
import importlib
import importlib.util
import inspect
import random
import sys
import warnings
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import gymnasium
import numpy as np
from numpy.random import get_bit_generator, set_bit_generator  # type: ignore[attr-defined]

from dqn_games.environments.atari import with_quick_reset
from dqn_games.environments.masks import allowed_by, mask_method, masks_in
from dqn_games.environments.offscreen import Screen, offscreen
from dqn_games.environments.spaces import Actions, parts_of
from dqn_games.own import user_code
from dqn_games.own.calls import cause_of
from dqn_games.own.chance import shared_generators
from dqn_games.support.arrays import Array
from dqn_games.support.errors import InputError, RunError, import_extra, notice, unknown

Result = TypeVar("Result")


@contextlib.contextmanager
def blamed(who: str, kind: type[Exception] = RunError) -> Iterator[None]:
    """Turn whatever an environment raises, `sys.exit` included, into one line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError | RunError):
            fault = str(error)
        elif isinstance(error, SystemExit):
            fault = f"it called sys.exit ({cause_of(error)})"
        else:
            fault = user_code.blame(error) or f"{str(error)[:300]} ({type(error).__name__})"
        raise kind(f"{who}: {' '.join(fault.split())[:500]}") from None


@contextlib.contextmanager
def _isolated() -> Iterator[Any]:
    """Keep an environment off the screen, and restore the shared generators after it. Yields the state of `random`."""
    with shared_generators, offscreen():
        bits, state = get_bit_generator(), random.getstate()
        try:
            yield state
        finally:
            set_bit_generator(bits)
            random.setstate(state)


class Source:
    """What follows `gym:`, which is ENV_ID, MODULE:ENV_ID or FILE.py:Name. It makes copies that are all alike."""

    def __init__(self, name: str) -> None:
        self.has_masks = False  # whether a copy has given an action mask
        self.is_checked = False  # by `check_copies`
        self.uses_random = False  # whether an episode has been seen to draw from Python's `random`
        self._copies: Callable[[], Copies | None] = lambda: None
        # A maze may be drawn when the file runs or when a copy is made. Both start from the same chance every time.
        self._first_bits = np.random.MT19937(0)
        with _isolated(), warnings.catch_warnings(action="ignore"):
            set_bit_generator(self._first_bits)
            random.seed(0)
            Screen().enter()
            self._maker, self.named = _find_maker(name)
            self._first_state = random.getstate()

    def wrapped(self, wrapper: Callable[[Any], Any], draws: bool = False) -> "Source":
        """Return a source whose copies are these inside `wrapper`. With `draws`, every one of them can render."""
        always = {"render_mode": "rgb_array"} if draws else {}
        other = copy.copy(self)
        other._copies, other.is_checked = lambda: None, False
        other._maker = lambda **options: wrapper(self._maker(**(options | always)))
        return other

    def make(self, **options: Any) -> "Copy":
        bits, screen = copy.deepcopy(self._first_bits), Screen()
        with _isolated(), warnings.catch_warnings(action="ignore"):
            set_bit_generator(bits)
            random.setstate(self._first_state)
            screen.enter()
            env = self._maker(**options)
        return Copy(env, bits, screen, self)

    def copies(self) -> "Copies":
        """Return the copies that are open. The reference to them is weak, so that only positions keep them open."""
        copies = self._copies()
        if copies is None:
            copies = Copies(self)
            self._copies = weakref.ref(copies)
        return copies

    def run(self, work: Callable[[], Result]) -> Result:
        """Call `work`, which resets or steps copies and can be repeated.

        Swapping the state of `random` takes as long as a step of CartPole, so it starts when that is first drawn from.
        """
        with _isolated() as before:
            result = work()
            if not self.uses_random and random.getstate() != before:
                self.uses_random = True
                del result  # this frees its copies
                result = work()
            return result


class Copy:
    """One environment with its own generators. Call `reset` and `step` inside `Source.run`."""

    def __init__(self, env: Any, bits: np.random.MT19937, screen: Screen, source: Source) -> None:
        self.env, self._bits, self._screen, self._source = env, bits, screen, source
        self._seed = 0
        self._random_state: Any = None  # None until the episode first needs it
        self._generator = np.random.Generator(bits)
        self.layers = _layers(env)
        self.time_limits = [layer for layer in self.layers if isinstance(layer, gymnasium.wrappers.TimeLimit)]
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
        return allowed_by(numbering, masks) if masks else None

    def render(self) -> Any:
        """What a picture draws at random must not change the episode."""
        set_bit_generator(np.random.MT19937(0))
        state = random.getstate()
        self._screen.enter()
        frame = self.env.render()
        random.setstate(state)
        return frame

    def limit(self, moves: int) -> None:
        """Let `moves` replace the environment's own time limits."""
        for wrapper in self.time_limits:
            wrapper._max_episode_steps = moves  # Gymnasium has no public way to change it

    def _call(self, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        self._screen.enter()
        if not self._source.uses_random:
            return method(*arguments, **keywords)
        if self._random_state is None:
            random.seed(self._seed)
        else:
            random.setstate(self._random_state)
        answer = method(*arguments, **keywords)
        self._random_state = random.getstate()
        return answer

    def _own_space(self, space: Any) -> Any:
        own = copy.deepcopy(space)
        for part in parts_of(own):
            part._np_random = self._generator  # `seed` takes no generator, and would have to be called at every reset
        return own


class Copies:
    """The open copies of one environment. Every position refers to this, and they are closed when the last one goes."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._open: list[Any] = []
        self.idle: list[Copy] = []
        self.painter: Any = None  # the episode of the copy that renders
        weakref.finalize(self, _close, self._open)

    def take(self) -> Copy:
        """Return an idle copy, or else a new one."""
        return self.idle.pop() if self.idle else self.add()

    def add(self, **options: Any) -> Copy:
        made = self._source.make(**options)
        if any(made.env.unwrapped is env.unwrapped for env in self._open[-1:]):
            raise InputError("it gives the same environment every time, and each game needs a new one")
        self._open.append(made.env)
        return made


def _close(envs: list[Any]) -> None:
    """An environment often quits pygame as it closes, which would end our own window and fonts. That is held off."""
    faults = []
    with shared_generators, offscreen():
        for env in envs:
            try:
                with blamed("An environment could not be closed"):
                    env.close()
            except RunError as error:
                faults.append(error)
    if faults:
        notice(faults[0])


def _layers(env: Any) -> list[Any]:
    """Return the wrappers from the outside in, and then the environment itself."""
    return [env, *_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _find_maker(name: str) -> tuple[Callable[..., Any], Any]:
    """Return a function that makes one copy, and the user's own class or function if the name is one.

    Copies are made by name, since a spec cannot repeat every wrapper.
    """
    if halves := user_code.split_name(name):
        return _maker_in_file(*halves)
    if name.lower().endswith(".py"):
        raise InputError(f"name the environment's class too: --game gym:{name}:ClassName")
    module, colon, _ = name.rpartition(":")
    if colon and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, where it cannot hide a library
    if colon:
        importlib.import_module(module)
    elif name.startswith("ALE/") or (name not in gymnasium.registry and importlib.util.find_spec("ale_py")):
        atari = import_extra("ale_py", "atari")  # which registers its games
        atari.ALEInterface.setLoggerMode(atari.LoggerMode.Error)
    make = functools.partial(gymnasium.make, name, disable_env_checker=True)
    if name.startswith("ALE/"):
        return lambda **options: with_quick_reset(make(**options)), None
    return make, None


def _maker_in_file(path: Path, name: str) -> tuple[Callable[..., Any], Any]:
    module = user_code.load(path)
    if name not in vars(module):
        if name in gymnasium.registry:  # the file registered it
            return _find_maker(name)
        theirs = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise unknown("environment", name, theirs) if theirs else InputError(f"{path} defines no class or function")
    maker = vars(module)[name]
    if not callable(maker):
        raise InputError(f"{name} is an object; name its class, or a function that makes one")
    parameters = inspect.signature(maker).parameters.values()
    takes_mode = any(parameter.name == "render_mode" for parameter in parameters)

    def make(render_mode: str | None = None) -> Any:
        env = maker(render_mode=render_mode) if takes_mode else maker()
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"{name}() gives a {type(env).__name__}, which is not a subclass of gymnasium.Env")
        if env.render_mode != render_mode:  # the mode "human" would also open a window for every copy
            with contextlib.suppress(AttributeError):  # a property cannot be set
                env.unwrapped.render_mode = render_mode
        return env

    return make, maker
