"""The one list of the kinds of game, and what `--game` takes."""

from dqn_games.environments.settings import GymSettings
from dqn_games.games.checker import check_game
from dqn_games.games.connect4.rules import ConnectFourSettings
from dqn_games.games.game import Game
from dqn_games.games.kind import GameKind
from dqn_games.games.openspiel import OpenSpielSettings
from dqn_games.games.own import OwnGameSettings
from dqn_games.games.plain.game import PlainGame
from dqn_games.games.twenty48.rules import Twenty48Settings
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, unknown

BUILT_IN: tuple[type[GameKind], ...] = (ConnectFourSettings, Twenty48Settings)
GAMES: tuple[type[GameKind], ...] = (
    *BUILT_IN,
    GymSettings,
    OpenSpielSettings,
    OwnGameSettings,  # last, since it takes any game
)
BUILT_IN_NAMES = ("connect4", "2048")
DEFAULT_GAME = ConnectFourSettings.usage


def load_game(game: str | Game) -> Game:
    """A name as the user typed it, or a game of their own to be checked."""
    loaded = game if isinstance(game, Game) else next(filter(None, (kind.load(str(game)) for kind in GAMES)), None)
    if loaded is None:
        raise unknown("game", str(game), [kind.usage for kind in GAMES])
    is_plain = isinstance(loaded, PlainGame)
    if is_plain or not type(loaded).__module__.startswith("dqn_games."):
        if loaded is game and not is_plain:
            check_game(loaded)
        if loaded.name in [kind.usage for kind in BUILT_IN]:
            raise InputError(f"the name '{loaded.name}' belongs to a built-in game; give the class another `name`")
    return loaded


def keys_of(game: Game) -> NestedDict:
    """The dotted keys that choose `game` in a config."""
    return next(keys for kind in GAMES if (keys := kind.keys_of(game)))


def make_game(settings: GameKind, named: Game | None = None) -> Game:
    """A config's game, which must be the one that the user `named`, if any."""
    if named is not None and named.name != settings.title:
        raise InputError(f"that run or agent is for {settings.title}, not {named.name}")
    return settings.make(named)
