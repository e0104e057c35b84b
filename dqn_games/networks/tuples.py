"""Tuple tables in a config."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dqn_games.errors import InputError
from dqn_games.games.contract import Game
from dqn_games.networks.contract import NetworkKind, QFunction

MAX_CELLS = 7  # an index is 32 bits wide


class TuplesSettings(NetworkKind):
    kind: Literal["tuples"]
    cells: Annotated[list[str], Field(min_length=1, max_length=32)]

    @model_validator(mode="after")
    def _are_hex(self) -> Self:
        for cells in self.cells:
            if not re.fullmatch("[0-9a-f]+", cells) or len(set(cells)) < len(cells):
                raise ValueError(f"a tuple is distinct cells in hex, such as '0145', not '{cells[:20]}'")
        return self

    def check(self, game: Game) -> None:
        if max(int(cell, 16) for cells in self.cells for cell in cells) >= math.prod(game.shape):
            raise InputError(f"network.cells names a cell outside the {game.board_title} board")
        if max(map(len, self.cells)) > MAX_CELLS:
            raise InputError(f"network.cells: a tuple has at most {MAX_CELLS} cells")

    def memory(self, game: Game, outputs: int, batch_size: int) -> dict[str, int]:
        return {"network.cells": 2 * 4 * sum(16 ** len(cells) for cells in self.cells)}

    def for_play(self, game: Game, outputs: int) -> QFunction:
        from dqn_games.networks.tuples_xla import TupleNetwork

        return TupleNetwork(self, game)
