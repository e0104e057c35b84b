"""2048 in a config."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from dqn_games.games.contract import Game
from dqn_games.games.kind import GameKind
from dqn_games.games.twenty48.rules import Twenty48
from dqn_games.settings import Whole


class Twenty48Settings(GameKind):
    name: Literal["2048"]
    size: Annotated[Whole, Field(ge=2, le=4)]
    usage: ClassVar[str] = "2048"

    @classmethod
    def load(cls, text: str) -> Game | None:
        return Twenty48() if text.strip() == cls.usage else None

    def make(self, named: Game | None) -> Game:
        return Twenty48(self.size)
