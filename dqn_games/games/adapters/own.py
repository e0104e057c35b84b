"""A game of the user's own: FILE.py:Class."""

from typing import ClassVar, Literal

from dqn_games.games.checker import check_game
from dqn_games.games.contract import Game
from dqn_games.games.kind import GameKind, with_move_limit
from dqn_games.support import user_code
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, UnnamedGameError, unknown
from dqn_games.support.settings import Count


class OwnGameSettings(GameKind):
    name: Literal["custom"]
    class_name: str  # only ever compared with the class that the user names; never imported
    move_limit: Count = 0  # 0 leaves the game's own
    usage: ClassVar[str] = "FILE.py:Class"

    @classmethod
    def load(cls, text: str) -> Game | None:
        if text.strip().lower().endswith(".py"):
            raise InputError(f"name the game's class too: --game {text}:ClassName")
        if not (halves := user_code.split_name(text)):
            return None
        path, class_name = halves
        members = vars(user_code.run_file(path))
        with user_code.explained(path):
            games = {n: c for n, c in members.items() if isinstance(c, type) and issubclass(c, Game) and c is not Game}
            if not games:
                raise InputError("it defines no subclass of dqn_games.Game")
            if class_name not in games:
                raise unknown("game class", class_name, games)
            game = games[class_name]()
            check_game(game)
        return game

    @classmethod
    def keys_of(cls, game: Game) -> NestedDict:
        return {"game.name": "custom", "game.class_name": game.name}

    @property
    def title(self) -> str:
        return self.class_name

    def make(self, named: Game | None) -> Game:
        if named is None:
            raise UnnamedGameError(
                f"{self.title} is a game of your own; name its file with --game FILE.py:{self.title}"
            )
        return with_move_limit(named, self.move_limit)
