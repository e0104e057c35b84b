"""What `--game` takes: a built-in game's name, or FILE.py:Class."""

import importlib.util
import sys
import traceback
from pathlib import Path

from dqn_games.errors import InputError, unknown
from dqn_games.games.checker import check_game
from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.contract import Game
from dqn_games.games.twenty48.rules import Twenty48

BUILT_IN: dict[str, type[Game]] = {"connect4": ConnectFour, "2048": Twenty48}


def load_game(text: str) -> Game:
    """This is the only place where a user's code is imported, and only from a name that they typed."""
    file, _, class_name = text.strip().rpartition(":")
    if file.lower().endswith(".py"):
        return _from_file(Path(file).expanduser(), class_name)
    if class_name.lower().endswith(".py"):
        raise InputError(f"name the game's class too: --game {text}:ClassName")
    if (name := text.strip().lower()) not in BUILT_IN:
        raise unknown("game", text, [*BUILT_IN, "FILE.py:Class"])
    return BUILT_IN[name]()


def _from_file(path: Path, class_name: str) -> Game:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    spec = importlib.util.spec_from_file_location("dqn_games_user_game", path)
    if spec is None or spec.loader is None:
        raise InputError(f"{path} is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # Compiled from source, so that no __pycache__ appears beside the user's file.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        games = {n: c for n, c in vars(module).items() if isinstance(c, type) and issubclass(c, Game) and c is not Game}
        if not games:
            raise InputError("it defines no subclass of dqn_games.Game")
        if class_name not in games:
            raise unknown("game class", class_name, games)
        game = games[class_name]()
        if game.name in BUILT_IN:
            raise InputError(f"the name '{game.name}' belongs to a built-in game; give the class another `name`")
        check_game(game)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{where}: {type(error).__name__}: {error}") from None
    return game
