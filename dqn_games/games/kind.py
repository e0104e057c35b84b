"""The `[game]` section of a config. Each kind of game owns its settings, and how it is named and made."""

import copy
import re
from abc import ABC, abstractmethod
from typing import ClassVar

from dqn_games.games.contract import Environment
from dqn_games.games.game import Game
from dqn_games.support.arrays import NestedDict
from dqn_games.support.settings import Settings


class GameKind(Settings, ABC):
    name: str  # also the folder of its presets
    usage: ClassVar[str]  # what to type after --game

    @classmethod
    @abstractmethod
    def load(cls, text: str) -> Game | None:
        """The game that `--game text` names, if it is of this kind."""

    @classmethod
    def keys_of(cls, game: Game) -> NestedDict | None:
        """The dotted keys that choose `game` in a config, if it is of this kind. They may name a default preset."""
        return {"game.name": cls.usage} if game.name == cls.usage else None

    @classmethod
    def declared_by(cls, game: Game) -> NestedDict:
        """Return the dotted keys in which a new run keeps what the game declares, since its file may change later."""
        return {}

    @property
    def title(self) -> str:
        """The `name` of the game that `make` gives."""
        return self.name

    def check_new_run(self, settings: NestedDict) -> None:
        """Raise InputError for any of these dotted keys that would do nothing in this kind of game."""

    @abstractmethod
    def make(self, named: Game | None) -> Game:
        """`named` is the game that the user has named, if any. Code is never imported because a config says so."""


def with_move_limit(game: Game, limit: int) -> Game:
    """For the setting `game.move_limit`, where 0 leaves the game's own."""
    if not limit:
        return game
    limited = copy.copy(game)
    vars(limited).pop("_statistics", None)
    vars(limited)["move_limit"] = limit
    return limited


def with_games_at_once(game: Game, count: int) -> Game:
    """Where each game needs a copy of an environment, evaluations play only as many at once as training does."""
    if not isinstance(game, Environment):
        return game
    limited = copy.copy(game)
    limited.games_at_once = count
    return limited


def plain_name(text: str) -> str:
    """A name that any system takes for a folder."""
    return re.sub(r"[^\w.]+", "-", text)[:100].strip("-.")
