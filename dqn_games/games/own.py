"""A game of the user's own, FILE.py:Class: a plain class, or a subclass of `Game`."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from dqn_games.games.checker import check_game
from dqn_games.games.game import Game
from dqn_games.games.kind import GameKind, with_move_limit
from dqn_games.games.plain.game import PlainGame, is_plain
from dqn_games.games.symmetries import with_symmetries
from dqn_games.own import user_code
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError, UnnamedGameError, unknown
from dqn_games.support.settings import Count


class OwnGameSettings(GameKind):
    name: Literal["custom"]
    class_name: str  # only ever compared with the class that the user names; never imported
    move_limit: Count = 0  # 0 leaves the game's own
    symmetries: str = "none"  # their names, with commas between them. A class's own Symmetry objects need none
    board_range: Annotated[list[int], Field(max_length=2)] = []  # noqa: RUF012 (the numbers on a plain class's board)

    usage: ClassVar[str] = "FILE.py:Class"

    @classmethod
    def load(cls, text: str) -> Game | None:
        if text.strip().lower().endswith(".py"):
            raise InputError(f"name the game's class too: --game {text}:ClassName")
        if not (halves := user_code.split_name(text)):
            return None
        path, class_name = halves
        file = path.absolute()  # before it runs, since it may change the working directory
        module = user_code.load(path)
        with user_code.explained(path):
            classes = {name: thing for name, thing in vars(module).items() if isinstance(thing, type)}
            games = {name: one for name, one in classes.items() if issubclass(one, Game) and one is not Game}
            if class_name in games:
                game: Game = games[class_name]()
                check_game(game)
                return game
            plain = [name for name, one in classes.items() if is_plain(one) or one.__module__ == module.__name__]
            if class_name in plain:
                return PlainGame(classes[class_name], (file, class_name))
            if not games and not plain:
                raise InputError("it defines no class for a game")
            raise unknown("game class", class_name, [*games, *plain])

    @classmethod
    def keys_of(cls, game: Game) -> NestedDict:
        preset = {"preset": "strong"} if isinstance(game, PlainGame) else {}
        return {"game.name": "custom", "game.class_name": game.name, **preset}

    @classmethod
    def declared_by(cls, game: Game) -> NestedDict:
        numbers = {"game.board_range": list(game.board_range)} if isinstance(game, PlainGame) else {}
        return {"game.symmetries": game.symmetry_names, **numbers}

    @property
    def title(self) -> str:
        return self.class_name

    def make(self, named: Game | None) -> Game:
        if named is None:
            raise UnnamedGameError(
                f"{self.title} is a game of your own; name its file with --game FILE.py:{self.title}"
            )
        game = named
        if isinstance(game, PlainGame):
            game = game.with_numbers(self.board_range)
        has_its_own = game.symmetries and game.symmetry_names == "none"
        if not has_its_own:
            game = with_symmetries(game, self.symmetries)
        return with_move_limit(game, self.move_limit)
