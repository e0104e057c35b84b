"""Finds an id in Gymnasium's registry, and says what to type if it is not there."""

import difflib
import importlib
import importlib.util
import re
import sys
from importlib import metadata
from pathlib import Path

import gymnasium

from dqn_games.environments.names import PREFIX
from dqn_games.support.errors import InputError, import_extra

# These packages register their ids only when they are imported. Each has its ids, its module and its name for pip.
_PACKAGES = [
    (r"(MiniGrid|BabyAI)-.*", "minigrid", "minigrid"),
    (r"MinAtar/.*", "minatar", "minatar"),
    (r"(highway|merge|roundabout|intersection|parking|racetrack)(-\w+)*-v\d", "highway_env", "highway-env"),
    (r"FlappyBird-v\d", "flappy_bird_gymnasium", "flappy-bird-gymnasium"),
]
_ATARI_IDS = r"ALE/.*|\w+NoFrameskip-v\d|(Pong|Breakout|SpaceInvaders|Seaquest|MsPacman|Qbert|Enduro|Freeway)\w*(-v\d)?"
_LIKENESS = 0.75  # of an id that is worth suggesting


def register(name: str) -> None:
    """Import what registers ENV_ID or MODULE:ENV_ID. Only a MODULE that was typed can be the user's own code."""
    module, colon, env_id = name.rpartition(":")
    if colon:
        _import_typed(module)
        _run_plugins(module, env_id)
        return
    if env_id in gymnasium.registry and not env_id.startswith("ALE/"):
        return
    for pattern, module, package in _PACKAGES:
        if re.fullmatch(pattern, env_id, re.IGNORECASE):
            if importlib.util.find_spec(module) is None:
                raise InputError(f"its package is not installed; run: pip install {package}")
            importlib.import_module(module)
            _run_plugins(module, env_id)
            return
    if re.fullmatch(_ATARI_IDS, env_id) or importlib.util.find_spec("ale_py"):
        atari = import_extra("ale_py", "atari")
        atari.ALEInterface.setLoggerMode(atari.LoggerMode.Error)


def _import_typed(module: str) -> None:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, where it cannot hide a library
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not (error.name and module.startswith(error.name)):
            raise  # the module was found, and one of its own imports failed
        advice = "".join(f"; run: pip install {package}" for _, known, package in _PACKAGES if known == error.name)
        raise InputError(f"there is no module named '{module}'{advice}") from None


def _run_plugins(module: str, env_id: str) -> None:
    """Call the functions that a package lists for registering its ids. Gymnasium did so itself before version 1."""
    if env_id in gymnasium.registry:
        return
    for group in ("gymnasium.envs", "gymnasium.envs.__root__"):
        for plugin in metadata.entry_points(group=group):
            if plugin.module.partition(".")[0] == module.partition(".")[0]:
                plugin.load()()


def is_registered(env_id: str) -> bool:
    """An id without a version stands for the newest one."""
    return any(env_id in (known, _without_version(known)) for known in gymnasium.registry)


def unknown_id(name: str) -> InputError:
    """Return the error for an id that is not registered, with the most likely thing to type."""
    module, colon, env_id = name.rpartition(":")
    prefix = PREFIX + module + colon
    newest = newest_version(env_id)
    if newest and _without_version(newest).lower() == _without_version(env_id).lower():
        return InputError(f"there is no such id. Did you mean {prefix}{newest}?")
    if package := _package_that_mentions(env_id):  # this comes before an id that is alike in another namespace
        return InputError(
            f"that id is not registered until its package loads. Did you mean {PREFIX}{package}:{env_id}?"
        )
    known = {_short(one): one for one in gymnasium.registry}
    if nearest := difflib.get_close_matches(_short(env_id[:80]), known, n=1, cutoff=_LIKENESS):
        return InputError(f"there is no such id. Did you mean {prefix}{newest_version(known[nearest[0]])}?")
    return InputError(
        f"there is no such id. If a package registers it, install that and write {PREFIX}MODULE:{env_id[:80]}. "
        f"For a class of your own, write {PREFIX}FILE.py:ClassName"
    )


def newest_version(env_id: str) -> str | None:
    """Return the newest id that differs from this one at most in its version, its namespace and its capitals."""
    namespace = env_id.rpartition("/")[0].lower()

    def merit(known: str) -> tuple[bool, int]:
        spec = gymnasium.registry[known]
        has_that_namespace = bool(namespace) and (spec.namespace or "").lower() == namespace
        return has_that_namespace, spec.version or 0

    alike = [known for known in gymnasium.registry if _short(known) == _short(env_id)]
    return max(alike, key=merit, default=None)


def _package_that_mentions(env_id: str) -> str | None:
    """Look for the id in the files of each installed package that needs Gymnasium. Nothing is imported."""
    in_quotes = re.compile(rf"""["']{re.escape(env_id)}["']""")
    for package in metadata.distributions():
        if not any(re.match(r"gym(nasium)?\b(?!.*extra)", needed) for needed in package.requires or ()):
            continue
        for file in package.files or ():
            path = Path(str(file.locate()))
            text = path.read_text("utf-8", "replace") if path.suffix == ".py" and path.is_file() else ""
            if "register(" in text and in_quotes.search(text):
                return ".".join(file.with_suffix("").parts).removesuffix(".__init__")
    return None


def _without_version(env_id: str) -> str:
    return re.sub(r"[-_]?[vV]\d+$", "", env_id)


def _short(env_id: str) -> str:
    return _without_version(env_id).rpartition("/")[2].lower()
