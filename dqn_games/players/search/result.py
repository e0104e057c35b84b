"""What a search has found."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dqn_games.support.arrays import Array, masked_argmax


class Searched(NamedTuple):
    """For B positions, from the mover's side."""

    best: Array  # [B], the move to play
    values: Array  # [B, A]; NaN for an illegal move
    visits: Array  # [B, A], the walks that began with each move
    proofs: Array  # [B, A], the exact value where the rules have decided it; else NaN
    plies: Array  # [B, A], the length of each proof
    lines: Sequence[dict[int, list[int]]]  # if asked for: by move, the best line that begins with it, up to any chance

    @classmethod
    def of_values(cls, values: Array, legal: Array) -> "Searched":
        """From a search that gives only a value [B, A] for each move."""
        zeros, unproven = np.zeros(legal.shape, int), np.full(legal.shape, np.nan)
        return cls(masked_argmax(values, legal), np.where(legal, values, np.nan), zeros, unproven, zeros, ())
