"""Says which environment the user has handed in from Python, since it comes with no name.

An object's *traits* are checksums of its attributes and of one episode. Its code alone would not tell `Maze(size=5)`
from `Maze(size=9)`. An object with the traits of one of Gymnasium's own ids is taken as that id.
"""

import inspect
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle

from dqn_games.environments.actions import Actions
from dqn_games.environments.checks import check_first_move, checksums_in
from dqn_games.environments.copies import Copy, Factory
from dqn_games.environments.makers import as_gymnasium, layers_of, old_layers_of
from dqn_games.environments.names import FROM_PYTHON, arguments_in, brackets_of
from dqn_games.environments.objects import Loan, Template, maker_of, values_read_by
from dqn_games.own.checksums import checksum, checksums_of
from dqn_games.support.errors import InputError

Traits = dict[str, str]

_MOST_MOVES = 300  # of the episode
_ADDED_BY_MAKE = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker")
_NO_TRAITS = (
    "_np_random",
    "_np_random_seed",
    "env",
    "gym_env",
    "spec",
    "_cached_spec",
    "metadata",
    "render_mode",
    "_ezpickle_args",
    "_ezpickle_kwargs",
)


def recognise(given: Any) -> tuple[Factory, Traits]:
    """Return the factory for a name, a class, a function or an object, and the traits that its code does not show."""
    if isinstance(given, str | type):
        return Factory(given), {}
    if not hasattr(given, "step"):
        factory = Factory(given)
        reads_an_object = any(isinstance(value, gymnasium.Env | EnvSpec) for value in values_read_by(given))
        return factory, _traits_of(factory) if reads_an_object else {}

    env = as_gymnasium(given, "it")
    maker = maker_of(given)
    # EzPickle makes a copy afresh from the first arguments. Only the object itself shows whether that is the same.
    is_doubtful = isinstance(maker, Template) and isinstance(given.unwrapped, EzPickle)
    factory = Factory(Loan(given, "a copy of it plays differently") if is_doubtful else maker)
    traits = _traits_of(factory)
    candidates = [_registered_name(env), maker if is_doubtful else None]
    for candidate in filter(None, candidates):
        other = Factory(candidate)
        if _traits_of(other) == traits:
            return other, {} if isinstance(candidate, str) else traits
    return factory, traits


def python_id(given: Any, env: Any) -> str:
    """Return the name that a run stores. A class or a function has the same one as it would have in a file."""
    own_name = getattr(given, "__name__", "")
    if own_name.isidentifier():
        return FROM_PYTHON + own_name
    names = [type(layer).__name__ for layer in reversed(own_layers(env))]
    if spec := env.unwrapped.spec:
        names[0] = f"{spec.id}-object"  # it may differ from what that id makes
    return FROM_PYTHON + "-".join(name for name in names if name not in _ADDED_BY_MAKE)


def own_layers(env: Any) -> list[Any]:
    """Return the layers from the outside in, without those that we add and those that only check."""
    layers = layers_of(env) + old_layers_of(env)
    ours = ("dqn_games.environments.", "shimmy.openai_gym")
    theirs = [layer for layer in layers if not type(layer).__module__.startswith(ours)]
    return [layer for layer in theirs if type(layer).__name__ != "PassiveEnvChecker"]


def _registered_name(env: Any) -> str | None:
    """Return the name that may make this object again, if it is one of Gymnasium's or Atari's with no more wrappers."""
    spec = env.unwrapped.spec
    if not isinstance(spec, EnvSpec) or spec.id not in gymnasium.registry:
        return None
    # An id that the user has registered would be unknown in the next process.
    is_everywhere = spec.id.startswith("ALE/") or f'"{spec.id}"' in inspect.getsource(gymnasium.envs)
    if not is_everywhere or any(type(layer).__name__ not in _ADDED_BY_MAKE for layer in layers_of(env)[:-1]):
        return None
    usual = gymnasium.registry[spec.id]
    arguments = {key: value for key, value in spec.kwargs.items() if repr(value) != repr(usual.kwargs.get(key, ...))}
    if env.spec.max_episode_steps != usual.max_episode_steps:
        arguments["max_episode_steps"] = env.spec.max_episode_steps or -1
    try:
        return spec.id + brackets_of(arguments_in(brackets_of(arguments)))
    except InputError:  # an argument is no literal
        return None


def _traits_of(factory: Factory) -> Traits:
    """Play one episode twice. What differs the second time, such as a counter or a clock, is no trait."""
    copy = factory.make()
    numbering = Actions(copy.env.action_space)
    factory.run(lambda: check_first_move(copy, numbering, None))
    first, second = (factory.run(lambda: _after_an_episode(copy, numbering)) for _ in range(2))
    return {name: value for name, value in first.items() if second.get(name) == value}


def _after_an_episode(copy: Copy, numbering: Actions) -> Traits:
    rng = np.random.default_rng(0)
    observation, info = copy.reset(0)
    episode = [checksums_in(observation)]
    for _ in range(_MOST_MOVES):
        allowed = copy.allowed(numbering, observation, info)
        actions = np.arange(numbering.count) if allowed is None else np.flatnonzero(allowed)
        if not len(actions):
            break
        observation, reward, terminated, truncated, info = copy.step(numbering.move_of(rng.choice(actions)))
        episode.append(checksums_in([observation, reward]))
        if terminated or truncated:
            break

    values: dict[str, list[Any]] = {"how an episode goes": episode}
    if spec := copy.env.unwrapped.spec:
        values["its arguments"] = [{key: value for key, value in spec.kwargs.items() if key != "render_mode"}]
    for layer in own_layers(copy.env):
        for name, value in vars(layer).items():
            is_for_drawing = value is None or type(value).__module__.startswith("pygame")  # it comes with a first frame
            if name not in _NO_TRAITS and not is_for_drawing:
                values.setdefault(f"the value of {name}", []).append(value)
    return {name: checksum(checksums_of(value)) for name, value in values.items()}
