"""Solved positions, and the share of a player's moves that worsen their outcome."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from dqn_games.games.contract import SolvedGame
from dqn_games.games.game import Game, Player, State
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError


class Positions(NamedTuple):
    file: str
    state: State
    scores: Array  # [B, actions]: above 0 wins, 0 draws; -inf for an illegal move


def read_positions(path: Path, game: Game) -> Positions:
    if not isinstance(game, SolvedGame):
        raise InputError(f"--positions is for connect4, not {game.name}")
    return Positions(str(path), *game.solved_positions(path))


def error_share(player: Player, positions: Positions, rng: Rng) -> float:
    """The share of moves that turn a win into a draw or a loss, or a draw into a loss."""
    outcomes = np.sign(positions.scores)
    chosen = outcomes[np.arange(len(outcomes)), player.choose(positions.state, rng)]
    return float((chosen < outcomes.max(axis=1)).mean())
