"""Finds the function that makes an environment, from the name that follows `gym:`."""

import contextlib
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium

from dqn_games.environments.atari import with_quick_reset
from dqn_games.environments.names import arguments_in, split_brackets
from dqn_games.own import user_code
from dqn_games.support.errors import InputError, import_extra

Maker = Callable[..., Any]
"""It returns a new environment. It is called with no arguments, or with `render_mode`."""


def find_maker(name: str) -> tuple[Maker, Any]:
    """Return a function that makes one copy, and the user's own class or function if the name is one.

    Copies are made by name, since a spec cannot repeat every wrapper.
    """
    name, brackets = split_brackets(name)
    arguments = arguments_in(brackets)
    if name.lower().endswith(".py"):
        raise InputError(f"name the environment's class too: --game gym:{name}:ClassName")
    halves = user_code.split_name(name)
    if halves is None:
        return _registered_maker(name, arguments), None
    path, member_name = halves
    module = user_code.load(path)
    if member_name not in vars(module) and member_name in gymnasium.registry:  # the file has registered it
        return _registered_maker(member_name, arguments), None
    named = user_code.member_of(module, member_name, "environment")
    return _users_maker(named, member_name, arguments), named


def _registered_maker(name: str, arguments: dict[str, Any]) -> Maker:
    """The name is ENV_ID or MODULE:ENV_ID."""
    module, colon, _ = name.rpartition(":")
    is_atari = name.startswith("ALE/")
    if colon:
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))  # last, where it cannot hide a library
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            if error.name and module.startswith(error.name):
                raise InputError(f"there is no module named '{module}'") from None
            raise  # the module was found, and one of its own imports failed
    elif is_atari or (name not in gymnasium.registry and importlib.util.find_spec("ale_py")):
        atari = import_extra("ale_py", "atari")  # which registers its games
        atari.ALEInterface.setLoggerMode(atari.LoggerMode.Error)

    def make(**options: Any) -> Any:
        try:
            env = gymnasium.make(name, **{"disable_env_checker": True, **arguments, **options})
        except gymnasium.error.Error as error:  # such as an unknown id; Gymnasium words these for users
            raise InputError(" ".join(str(error).split())[:300]) from None
        return with_quick_reset(env) if is_atari else env

    return make


def _users_maker(named: Any, name: str, arguments: dict[str, Any]) -> Maker:
    """`named` is a user's class or function. It is given `render_mode` only if it has that parameter."""
    if not callable(named):
        raise InputError(f"{name} is an object; name its class, or a function that makes one")
    takes_mode = "render_mode" in inspect.signature(named).parameters

    def make(render_mode: str | None = None) -> Any:
        env = named(render_mode=render_mode, **arguments) if takes_mode else named(**arguments)
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"{name}() gives a {type(env).__name__}, which is not a subclass of gymnasium.Env")
        if env.render_mode != render_mode:  # the mode "human" would also open a window for every copy
            with contextlib.suppress(AttributeError):  # a property cannot be set
                env.unwrapped.render_mode = render_mode
        return env

    return make
