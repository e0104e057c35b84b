"""Loads the game that `--game` names, and makes a game from a config's `[game]` section."""

import copy
from pathlib import Path
from typing import Any

from dqn_games.environments.names import (
    FROM_PYTHON,
    SCRIPT_FLAGS,
    SCRIPT_PREFIX,
    is_users_code,
    refuse_a_script,
    split_brackets,
    title_of,
)
from dqn_games.environments.names import PREFIX as GYM_PREFIX
from dqn_games.games.checker import check_game
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.game import Game, with_move_limit
from dqn_games.games.openspiel import PREFIX as OPENSPIEL_PREFIX
from dqn_games.games.openspiel import OpenSpielGame
from dqn_games.games.plain.game import PlainGame, is_plain
from dqn_games.games.symmetries import with_symmetries
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.own import user_code
from dqn_games.own.calls import blame
from dqn_games.runs.settings import (
    ConnectFourSettings,
    GameSettings,
    GymSettings,
    OpenSpielSettings,
    OwnGameSettings,
    ScriptSettings,
    Twenty48Settings,
)
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, UnnamedGameError, flag, import_extra, notice, unknown

_BUILT_IN: dict[str, type[Game]] = {"connect4": ConnectFour, "2048": Twenty48}
BUILT_IN_NAMES = tuple(_BUILT_IN)
DEFAULT_GAME = "connect4"
_USAGES = (
    *BUILT_IN_NAMES,
    f"{GYM_PREFIX}ENV_ID",
    f"{OPENSPIEL_PREFIX}GAME_STRING",
    f"{SCRIPT_PREFIX}FILE.py",
    "FILE.py:Class",
)


def is_environment_like(thing: object) -> bool:
    """Return whether the user means this as an environment: an object, its class, or a function that makes one."""
    if isinstance(thing, Game) or hasattr(thing, "legal_moves"):
        return False
    if isinstance(thing, type):
        return not issubclass(thing, Game) and hasattr(thing, "step")
    return hasattr(thing, "step") or callable(thing)


def load_game(game: object) -> Game:
    """Return the game that the user typed the name of, or check one of their own."""
    if is_environment_like(game):
        return _open_environment(game)
    loaded = game if isinstance(game, Game) else _named_game(str(game).strip())
    is_plain_class = isinstance(loaded, PlainGame)
    is_subclass = not type(loaded).__module__.startswith("dqn_games.")
    if is_subclass and not is_plain_class and loaded is game:  # one from a file has been checked already
        check_game(loaded)
    if (is_plain_class or is_subclass) and loaded.name in BUILT_IN_NAMES:
        raise InputError(f"the name '{loaded.name}' belongs to a built-in game; give the class another `name`")
    return loaded


def is_script(game: Game) -> bool:
    return game.is_environment and hasattr(game, "flags")


def require_flags(game: Game) -> None:
    """Call this for a game that is played as it was named. No run gives such a script the flags that it lacks."""
    if is_script(game):
        game.require_flags()  # type: ignore[attr-defined]


def keys_of(game: Game) -> NestedDict:
    """Return the dotted keys that choose `game` in a config, with its default preset if that is not `classic`."""
    if game.name in BUILT_IN_NAMES:
        return {"game.name": game.name}
    if is_script(game):
        script: Any = game
        rules = {f"game.{name}": text for name, text in script.flags.items() if name != "keys"}
        return {"game.name": "pygame", "game.id": script.source.path.name, **rules, "preset": "pixels"}
    if game.is_environment:
        return {"game.name": "gym", "game.id": game.gym_id, "preset": "pixels" if game.has_frames else "dqn"}
    if isinstance(game, OpenSpielGame):
        preset = "dqn" if game.players == 1 else "strong"
        return {"game.name": "openspiel", "game.string": game.string, "preset": preset}
    if isinstance(game, PlainGame):
        return {"game.name": "custom", "game.class_name": game.name, "preset": "strong"}
    return {"game.name": "custom", "game.class_name": game.name}


def declared_by(game: Game) -> NestedDict:
    """Return the dotted keys in which a new run keeps what a user's class declares, since its file may change."""
    if is_script(game):
        return {f"game.{name}": text for name, text in game.flags.items()}  # type: ignore[attr-defined]
    if game.is_environment and game.gym_id.startswith(FROM_PYTHON):
        from dqn_games.environments.absent import spaces_text

        return {"game.spaces": spaces_text(game)}  # type: ignore[arg-type]
    if keys_of(game)["game.name"] != "custom":
        return {}
    declared: NestedDict = {"game.symmetries": game.symmetry_names}
    if isinstance(game, PlainGame):
        declared["game.board_range"] = list(game.board_range)
    return declared


def game_from(settings: GameSettings, named: Game | None = None) -> Game:
    """Make a config's game, which must be the one that the user has `named`, if any.

    Code is never imported because a config says so. A game that is the user's code must therefore be named.
    """
    named = with_stored_arguments(settings, named)
    if named is not None and named.name != settings.title:
        raise InputError(f"that run or agent is for {settings.title}, not {named.name}")
    match settings:
        case ConnectFourSettings(rows=rows, columns=columns, connect=connect):
            if connect > max(rows, columns):
                raise InputError(f"game: no line of {connect} fits a {rows}x{columns} board")
            return ConnectFour(rows, columns, connect)
        case Twenty48Settings():
            return Twenty48(settings.size)
        case ScriptSettings():
            game = _script_from(settings, named)
        case GymSettings():
            game = _environment_from(settings, named)
        case OpenSpielSettings():
            game = with_symmetries(named or OpenSpielGame(settings.string), settings.symmetries)
        case OwnGameSettings():
            game = _own_game_from(settings, named)
    return with_move_limit(game, settings.move_limit)


def with_stored_arguments(settings: GameSettings, named: Game | None) -> Game | None:
    """The user's code must be named again, but its arguments need not be. Return it with those of the config."""
    environment: Any = named
    if not (isinstance(settings, GymSettings) and named and named.is_environment and environment.lacks_arguments):
        return named
    name, brackets = split_brackets(settings.id)
    if not brackets or title_of(name) != named.name:
        return named
    if brackets not in environment.with_arguments:
        notice(f"{named.gym_id} gets the run's arguments, {brackets}. To give it none, write {named.gym_id}().")
        environment.with_arguments[brackets] = _open_environment(environment.given + brackets)
    game: Game = environment.with_arguments[brackets]
    return game


def let_go(game: Game) -> None:
    """Call this when the work ends. An environment closes what it has kept open, and opens it if it plays again."""
    if game.is_environment:
        game.let_go()  # type: ignore[attr-defined]


def _environment_from(settings: GymSettings, named: Game | None) -> Game:
    if named is None and settings.id.startswith(FROM_PYTHON):
        import_extra("gymnasium", "gym")
        from dqn_games.environments.absent import AbsentGame

        named = AbsentGame(settings.id, settings.spaces)
    if named is None and is_users_code(settings.id):
        name = f'"{GYM_PREFIX}{settings.id}"' if "(" in settings.id else GYM_PREFIX + settings.id
        raise UnnamedGameError(f"{settings.id} runs code of yours, so it must be named again: {flag('game')} {name}")
    environment: Any = copy.copy(named) or _open_environment(settings.id)
    environment.lacks_arguments = False  # this is now one config's game, and no other config may change it
    from dqn_games.environments.frames import Camera

    camera = Camera(**settings.model_dump(include=set(Camera._fields))) if settings.frames else None
    game: Game = environment.seen_through(camera, settings.hold)
    return game


def _script_from(settings: ScriptSettings, named: Any) -> Game:
    if named is None:
        name = SCRIPT_PREFIX + settings.id
        raise UnnamedGameError(f"{settings.id} is code of yours, so it must be named again: {flag('game')} {name}")
    from dqn_games.environments.frames import Camera

    camera = Camera(**settings.model_dump(include=set(Camera._fields)))
    game: Game = named.with_settings(settings.model_dump(include=set(SCRIPT_FLAGS)), camera, settings.hold)
    return game


def _own_game_from(settings: OwnGameSettings, game: Game | None) -> Game:
    if game is None:
        name = settings.class_name
        raise UnnamedGameError(f"{name} is a game of your own; name its file with {flag('game')} FILE.py:{name}")
    if isinstance(game, PlainGame):
        game = game.with_numbers(settings.board_range)
    has_symmetry_objects = game.symmetries and game.symmetry_names == "none"
    return game if has_symmetry_objects else with_symmetries(game, settings.symmetries)


def _named_game(text: str) -> Game:
    small = text.lower()
    if small in _BUILT_IN:
        return _BUILT_IN[small]()
    if small.startswith(SCRIPT_PREFIX):
        import_extra("gymnasium", "gym")
        from dqn_games.environments.scripts.game import open_script

        return open_script(text[len(SCRIPT_PREFIX) :])
    refuse_a_script(text[len(GYM_PREFIX) :] if small.startswith(GYM_PREFIX) else text)
    if small.startswith(GYM_PREFIX):
        return _open_environment(text[len(GYM_PREFIX) :].strip())
    if small.startswith(OPENSPIEL_PREFIX):
        return OpenSpielGame(text[len(OPENSPIEL_PREFIX) :])
    if small.endswith(".py"):
        raise InputError(f"name the game's class too: {flag('game')} {text}:ClassName")
    if halves := user_code.split_name(text):
        return _game_in_file(*halves)
    raise unknown("game", text, _USAGES)


def _open_environment(given: object) -> Game:
    import_extra("gymnasium", "gym")
    from dqn_games.environments.game import GymGame

    return GymGame(given)


def _game_in_file(path: Path, class_name: str) -> Game:
    """Load a plain class, or a subclass of `Game`."""
    file = path.absolute()  # before it runs, since it may change the working directory
    module = user_code.load(path)
    with blame(path):
        classes = {name: thing for name, thing in vars(module).items() if isinstance(thing, type)}
        games = {name: one for name, one in classes.items() if issubclass(one, Game) and one is not Game}
        if class_name in games:
            game: Game = games[class_name]()
            check_game(game)
            return game
        named = classes.get(class_name)
        if named and not is_plain(named) and hasattr(named, "reset") and hasattr(named, "step"):
            raise InputError(f"{class_name} is an environment, so use {flag('game')} {GYM_PREFIX}{path}:{class_name}")
        plain = [name for name, one in classes.items() if is_plain(one) or one.__module__ == module.__name__]
        if class_name in plain:
            return PlainGame(classes[class_name], (file, class_name))
        if not games and not plain:
            raise InputError("it defines no class for a game")
        raise unknown("game class", class_name, [*games, *plain])
