"""A run keeps a fingerprint of its game: its sizes, its moves, and the versions of the libraries that hold its rules.

Weights mean nothing with other sizes or moves, so those are refused. Another version may or may not matter, so it gets
a notice.
"""

import contextlib
import zlib
from importlib import metadata

import numpy as np

from dqn_games.games.game import Game
from dqn_games.networks.neural import input_shape
from dqn_games.networks.settings import NeuralSettings
from dqn_games.runs.games import BUILT_IN_NAMES
from dqn_games.runs.identity import changed_code, game_code_of
from dqn_games.runs.settings import Config
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, notice


def take_fingerprint(config: Config, game: Game) -> NestedDict | None:
    """Return the fingerprint for a checkpoint. The built-in games never change, so they need none."""
    if config.game.name in BUILT_IN_NAMES:
        return None
    names = [str(label) for label in game.move_labels]
    moves = {"order": zlib.crc32(ascii(names).encode()), "set": zlib.crc32(ascii(sorted(names)).encode())}
    return {"sizes": _sizes(config, game), "moves": moves, "exact_names": True, "libraries": _libraries(config, game)}


def check_fingerprint(name: str, state: NestedDict, config: Config, game: Game) -> None:
    """Compare `game` with the one that the agent `name` learned."""
    then, now = state["fingerprint"], take_fingerprint(config, game)
    if then is None or now is None:
        return

    def refusal(change: str) -> InputError:
        return InputError(
            f"{game.name} has changed since {name} was trained: {change}. "
            "Go back to the file or the library's version that it was trained with, or train a new agent"
        )

    for what, size in then["sizes"].items():
        if now["sizes"].get(what, size) != size:
            raise refusal(f"its {what} was {size} and is now {now['sizes'][what]}")
    if then["moves"]["set"] != now["moves"]["set"]:
        if then["exact_names"]:
            raise refusal("it has other moves, or other names for them")
    elif then["moves"]["order"] != now["moves"]["order"]:
        raise refusal("its moves are listed in another order, so the agent would choose the wrong ones")

    changes = [
        f"{library} was version {version} and is now {now['libraries'][library]}"
        for library, version in then["libraries"].items()
        if now["libraries"].get(library, version) != version
    ]
    origin = state["origin"]
    if names := changed_code(origin, game_code_of(config, game, origin)).get("game"):
        changes.append(f"its code differs in {names}")
    if changes:
        notice(
            f"{game.name} has changed since {name} was trained: {'; '.join(changes)}. "
            "If the rules or the meaning of an observation have changed, the agent may play badly."
        )


def _sizes(config: Config, game: Game) -> dict[str, str]:
    sizes = {"number of players": (game.players,), "number of actions": (game.actions,), "board's shape": game.shape}
    if isinstance(config.network, NeuralSettings):
        sizes["input's shape"] = input_shape(config.network, game)
    texts = {what: "x".join(map(str, size)) for what, size in sizes.items()}
    if game.is_environment and not game.has_frames:
        texts["observation space"] = _layout(game.observation_space)
    return texts


def _layout(space: object) -> str:
    """Describe where each number of an observation is. A Box's bounds are left out, since they may be corrected."""
    parts = getattr(space, "spaces", None)
    if isinstance(parts, dict):
        return "{" + ", ".join(f"{key}: {_layout(part)}" for key, part in parts.items()) + "}"
    if parts is not None:
        return "(" + ", ".join(map(_layout, parts)) + ")"
    described = [name for name in ("shape", "n", "nvec", "start") if hasattr(space, name)]
    return " ".join(f"{name} {np.ravel(getattr(space, name)).tolist()}" for name in described)


def _libraries(config: Config, game: Game) -> dict[str, str]:
    """OpenSpiel's tensors, for one, change their meaning between versions while they keep their size."""
    names = ["open_spiel"] if config.game.name == "openspiel" else []
    if game.is_environment:
        names = ["gymnasium", game.code[-1].__module__.partition(".")[0]]  # type: ignore[attr-defined]
    versions = {}
    for name in names:
        with contextlib.suppress(metadata.PackageNotFoundError):  # it is the user's own file
            versions[name] = metadata.version(name)
    return versions
