"""Connect Four in a config."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from dqn_games.games.connect4.rules import ConnectFour
from dqn_games.games.contract import Game
from dqn_games.games.kind import GameKind
from dqn_games.settings import Whole


class ConnectFourSettings(GameKind):
    name: Literal["connect4"]
    rows: Annotated[Whole, Field(ge=4, le=12)]
    columns: Annotated[Whole, Field(ge=4, le=12)]
    connect: Annotated[Whole, Field(ge=3, le=6)] = 4
    usage: ClassVar[str] = "connect4"

    @model_validator(mode="after")
    def _line_fits(self) -> Self:
        if self.connect > max(self.rows, self.columns):
            raise ValueError(f"no line of {self.connect} fits a {self.rows}x{self.columns} board")
        return self

    @classmethod
    def load(cls, text: str) -> Game | None:
        return ConnectFour() if text.strip().lower() == cls.usage else None

    def make(self, named: Game | None) -> ConnectFour:
        return ConnectFour(self.rows, self.columns, self.connect)
