"""Boards hold exponents; people read tiles."""

import numpy as np

from dqn_games.games.game import State
from dqn_games.support.arrays import Array, NestedDict

EXPONENTS = 17  # empty, then 2 to 65,536; two of the largest tile do not merge
TILES = np.array([0] + [2**k for k in range(1, EXPONENTS)])
"""`TILES[boards]` gives the tile values."""


class TilesReached:
    """For the card: the share of games that reach each tile."""

    def moves(self, state: State, actions: Array) -> None:
        """Only the final boards count."""

    def figures(self, final_boards: Array) -> NestedDict:
        largest = TILES[final_boards.max(axis=(1, 2))]
        return {"tiles": {str(tile): float((largest >= tile).mean()) for tile in TILES[2:]}}
