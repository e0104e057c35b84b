"""Decides whether an agent can play a game: its own game after a change, or a *variant*, which is another game.

A run keeps a fingerprint of its game: its sizes, its moves, and the versions of the libraries that hold its rules.
Weights mean nothing with other sizes or moves, so those are refused. Other rules may or may not matter, so they get a
notice.
"""

import contextlib
import zlib
from collections.abc import Iterator
from importlib import metadata

import numpy as np

from dqn_games.games.game import Game
from dqn_games.networks.neural import input_shape
from dqn_games.networks.settings import NeuralSettings
from dqn_games.runs.build import make_game
from dqn_games.runs.games import BUILT_IN_NAMES, keys_of, with_stored_arguments
from dqn_games.runs.identity import changed_code, game_code_of
from dqn_games.runs.settings import Config
from dqn_games.runs.validation import validate_game
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, UnnamedGameError, notice

_BOUNDS = "range of observations"


def take_fingerprint(config: Config, game: Game) -> NestedDict | None:
    """Return the fingerprint for a checkpoint. The built-in games never change, so they need none."""
    return None if config.game.name in BUILT_IN_NAMES else _fingerprint(config, game)


def game_for_agent(name: str, state: NestedDict, config: Config, named: Game | None) -> Game:
    """Return the game that the agent `name` is to play: its own, or the variant that the user has `named`.

    `state` holds the agent's `fingerprint` and `origin`.
    """
    named = with_stored_arguments(config.game, named)
    if named is None or _is_its_own(config, named):
        game = make_game(config, named)
        check_fingerprint(name, state, config, game)
        return game

    refusal = f"{name} is for {config.game.title}, not {named.name}"
    try:
        then = state["fingerprint"] or _fingerprint(config, make_game(config))
        game = _as_the_agent_sees_it(config, named)
        _require_same_spaces(then, config, game, is_variant=True)
    except UnnamedGameError:
        raise InputError(f"{refusal}, and its run does not record its spaces") from None
    except InputError as error:
        raise InputError(f"{refusal}: {error}") from None
    notice(f"{name} was trained on {config.game.title}, and {game.name} is another game. It may play badly.")
    return game


def check_fingerprint(name: str, state: NestedDict, config: Config, game: Game) -> None:
    """Compare `game` with the game of the same name that the agent `name` learned."""
    then = state["fingerprint"]
    if then is None:
        return
    try:
        _require_same_spaces(then, config, game, is_variant=False)
    except InputError as error:
        raise InputError(
            f"{game.name} has changed since {name} was trained: {error}. "
            "Go back to the file or the library's version that it was trained with, or train a new agent"
        ) from None

    versions = _libraries(config, game)
    changes = [
        f"{library} was version {version} and is now {versions[library]}"
        for library, version in then["libraries"].items()
        if versions.get(library, version) != version
    ]
    origin = state["origin"]
    if names := changed_code(origin, game_code_of(config, game, origin)).get("game"):
        changes.append(f"its code differs in {names}")
    if changes:
        notice(
            f"{game.name} has changed since {name} was trained: {'; '.join(changes)}. "
            "If the rules or the meaning of an observation have changed, the agent may play badly."
        )


def has_same_rules(config: Config, game: Game, other: Game) -> bool:
    """Return whether two games have one name and, if the user wrote them, the same code."""
    return game.name == other.name and game_code_of(config, game, {}) == game_code_of(config, other, {})


def _is_its_own(config: Config, named: Game) -> bool:
    """A script with another score or ending is another game."""
    rules = {key: value for key, value in keys_of(named).items() if key in ("game.score", "game.over")}
    return named.name == config.game.title and rules.items() <= config.flat().items()


def _as_the_agent_sees_it(config: Config, named: Game) -> Game:
    """Return another game with the agent's own settings, such as its camera, its `hold` and its move limit."""
    chosen = keys_of(named)
    if chosen["game.name"] != config.game.name:
        if "pygame" in (chosen["game.name"], config.game.name):
            raise InputError("one is a pygame script, and the other is not")
        if named.is_environment or config.game.name == "gym":
            raise InputError("one is an environment, and the other is not")
        return named  # no setting of one family of games means anything in another
    settings = config.flat() | chosen
    if "game.symmetries" in settings:  # these belong to the rules, so the other game's own are used
        settings["game.symmetries"] = named.symmetry_names
    variant = config.model_copy(update={"game": validate_game(settings)})
    return make_game(variant, named)


def _require_same_spaces(then: NestedDict, config: Config, game: Game, is_variant: bool) -> None:
    """Raise InputError with the first way in which `game` does not fit the fingerprint `then`."""
    for what, size in _sizes(config, game):
        if what == _BOUNDS and not is_variant:  # a user may correct the bounds of their own game
            continue
        if then["sizes"].get(what, size) != size:
            raise InputError(f"its {what} was {then['sizes'][what]} and is now {size}")
    moves = _moves(game)
    if then["moves"]["set"] != moves["set"]:
        if then["exact_names"]:
            raise InputError("it has other moves, or other names for them")
    elif then["moves"]["order"] != moves["order"]:
        raise InputError("its moves are listed in another order, so the agent would choose the wrong ones")


def _fingerprint(config: Config, game: Game) -> NestedDict:
    sizes = dict(_sizes(config, game))
    return {"sizes": sizes, "moves": _moves(game), "exact_names": True, "libraries": _libraries(config, game)}


def _moves(game: Game) -> dict[str, int]:
    names = [str(label) for label in game.move_labels]
    return {"order": zlib.crc32(ascii(names).encode()), "set": zlib.crc32(ascii(sorted(names)).encode())}


def _sizes(config: Config, game: Game) -> Iterator[tuple[str, str]]:
    """Yield each size with its name. The network's comes last, since a game of other sizes may have no such input."""
    yield "number of players", str(game.players)
    yield "number of actions", str(game.actions)
    if game.is_environment and not game.has_frames:
        space = game.observation_space
        yield "observation space", _layout(space)
        if isinstance(config.network, NeuralSettings) and config.network.encoder != "flat":
            yield _BOUNDS, _bounds(space)  # this encoder reads each number by its bounds
    yield "board's shape", "x".join(map(str, game.shape))
    if isinstance(config.network, NeuralSettings):
        yield "input's shape", "x".join(map(str, input_shape(config.network, game)))


def _bounds(space: object) -> str:
    """Describe the bounds of each Box in a space. A checksum stands for those that differ from number to number."""
    if parts := getattr(space, "spaces", None):
        texts = map(_bounds, parts.values() if isinstance(parts, dict) else parts)
        return ", ".join(filter(None, texts))
    if not (hasattr(space, "low") and hasattr(space, "high")):
        return ""
    low, high = np.asarray(space.low, np.float64), np.asarray(space.high, np.float64)
    text = f"{low.min():g} to {high.max():g}"
    is_uniform = low.min() == low.max() and high.min() == high.max()
    return text if is_uniform else f"{text} (checksum {zlib.crc32(low.tobytes() + high.tobytes()):08x})"


def _layout(space: object) -> str:
    """Describe where each number of an observation is. A Box's bounds are left out."""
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
