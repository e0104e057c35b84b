"""Finds the function that makes an environment, from the name that follows `gym:` or from a class or a function."""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from typing import Any

import gymnasium

from dqn_games.environments import registry
from dqn_games.environments.atari import is_atari, with_quick_reset
from dqn_games.environments.names import PREFIX, arguments_in, split_brackets
from dqn_games.own import user_code
from dqn_games.own.calls import place_of
from dqn_games.support.errors import InputError

Maker = Callable[[str | None], Any]
"""It takes a render mode, and returns an environment."""

_VIEWERS = (gymnasium.wrappers.HumanRendering, gymnasium.wrappers.RenderCollection)


def find_maker(given: Any) -> tuple[Maker, Any]:
    """Return a function that makes one copy, and the user's own class or function if there is one."""
    if not isinstance(given, str):
        return _users_maker(given, getattr(given, "__name__", "the function"), {}), given
    name, brackets = split_brackets(given)
    arguments = arguments_in(brackets)
    if name.lower().endswith(".py"):
        raise InputError(f"name the environment's class too: --game gym:{name}:ClassName")
    halves = user_code.split_name(name)
    if halves is None:
        return _registered_maker(name, arguments), None
    path, member_name = halves
    module = user_code.load(path)
    if member_name not in vars(module) and (member_name in gymnasium.registry or _is_old_id(member_name)):
        return _registered_maker(member_name, arguments), None  # the file has registered it
    named = user_code.member_of(module, member_name, "environment")
    if not callable(named):
        raise InputError(f"{member_name} is an object; name its class, or a function that makes one")
    return _users_maker(named, member_name, arguments), named


def _registered_maker(name: str, arguments: dict[str, Any]) -> Maker:
    """The name is ENV_ID or MODULE:ENV_ID."""
    registry.register(name)
    env_id = name.rpartition(":")[2]
    if env_id.endswith(("-v0", "-v4")):  # only Atari's newest ids begin so, but people write it before the others too
        env_id = env_id.removeprefix("ALE/")
    library: Any = gymnasium
    if not registry.is_registered(env_id):
        if not _is_old_id(env_id):
            raise registry.unknown_id(name)
        library = sys.modules["gym"]

    def make(render_mode: str | None) -> Any:
        options = {"disable_env_checker": True, **arguments}
        if render_mode:
            options["render_mode"] = render_mode
        try:
            env = library.make(env_id, **options)
        except gymnasium.error.Error as error:  # such as a missing Box2D; Gymnasium words these for users
            raise InputError(" ".join(str(error).split())[:300]) from None
        except TypeError as error:
            if not arguments or place_of(error):
                raise
            raise InputError(str(error.__cause__ or error)) from None  # such as an argument that it does not have
        except ImportError as error:
            newest = registry.newest_version(env_id)
            if error.name is None and newest not in (None, env_id):  # Gymnasium keeps retired ids only to say so
                raise InputError(f"this version is no longer in Gymnasium. Did you mean {PREFIX}{newest}?") from None
            if isinstance(error, ModuleNotFoundError) and error.name and not place_of(error):
                package = error.name.partition(".")[0]
                raise InputError(f"it needs the module {error.name}; try: pip install {package}") from None
            raise
        return with_quick_reset(env) if is_atari(env) else as_gymnasium(env, env_id)

    return make


def _users_maker(named: Any, name: str, arguments: dict[str, Any]) -> Maker:
    """`named` is a user's class or function. It is given `render_mode` only if it has that parameter."""
    signature = inspect.signature(named)
    takes_mode = "render_mode" in signature.parameters
    try:
        signature.bind(**arguments, **({"render_mode": None} if takes_mode else {}))
    except TypeError as error:
        raise InputError(
            f"{name}{signature} cannot be called: {error}. Give arguments as in "
            f'"{PREFIX}FILE.py:{name}(key=value)", or from Python as in `lambda: {name}(key=value)`'
        ) from None

    def make(render_mode: str | None) -> Any:
        made = named(render_mode=render_mode, **arguments) if takes_mode else named(**arguments)
        return as_gymnasium(made, f"{name}()")

    return make


def as_gymnasium(made: Any, maker_name: str) -> Any:
    """Return what a maker gave as one environment of Gymnasium's, without the wrappers that only show it."""
    refuse_vector(made)
    if "gym" in sys.modules and isinstance(made, getattr(sys.modules["gym"], "Env", ())):
        return _through_shimmy(made)
    if not isinstance(made, gymnasium.Env):
        raise InputError(f"{maker_name} gives a {type(made).__name__}, which is not a subclass of gymnasium.Env")
    while isinstance(made, _VIEWERS):
        made = made.env
    return made


def refuse_vector(made: Any) -> None:
    """Gymnasium's vector environments and those of Stable-Baselines3 both count their copies in `num_envs`."""
    if hasattr(made, "num_envs") and not isinstance(made, gymnasium.Env):
        raise InputError(
            f"a {type(made).__name__} is a vector environment. Give one environment, or the function that makes one; "
            "the setting parallel_games says how many copies play side by side"
        )


def layers_of(env: Any) -> list[Any]:
    """Return the wrappers from the outside in, and then the environment itself."""
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def old_layers_of(env: Any) -> list[Any]:
    """Return the layers of the old `gym` that Shimmy holds inside this environment, if there are any."""
    layers, layer = [], vars(env.unwrapped).get("gym_env")
    while layer is not None:
        layers.append(layer)
        layer = None if layer.unwrapped is layer else layer.env
    return layers


def _is_old_id(env_id: str) -> bool:
    """Return whether the user's code has registered this id with the old `gym`."""
    old_envs = sys.modules.get("gym.envs")
    return old_envs is not None and isinstance(old_envs.registry, dict) and env_id in old_envs.registry


def _through_shimmy(old: Any) -> Any:
    """Shimmy has one adapter for the API of gym 0.26, whose `reset` takes a seed, and one for the API before it."""
    if importlib.util.find_spec("shimmy") is None:
        raise InputError("it is written for the old `gym`, which needs an adapter; run: pip install shimmy")
    shimmy = importlib.import_module("shimmy.openai_gym_compatibility")
    if "seed" in inspect.signature(old.unwrapped.reset).parameters:
        env = shimmy.GymV26CompatibilityV0(env=old)
    else:
        if not hasattr(old, "seed"):  # Shimmy calls this, and gym 0.26 no longer gives it to every environment
            old.seed = _no_seed
        env = shimmy.GymV21CompatibilityV0(env=old)
        env.metadata = {"render_modes": []}  # this adapter would draw after every step
    env.spec = None  # Gymnasium's wrappers cannot read the old kind
    for layer in old_layers_of(env):
        if type(layer).__name__ == "PassiveEnvChecker":
            layer.checked_step = True  # its check fails under NumPy 2
    return env


def _no_seed(seed: int) -> None:
    """An environment that has no `seed` takes its chance from `random` or `np.random`, and those are seeded."""
