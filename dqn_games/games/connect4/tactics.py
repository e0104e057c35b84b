"""How often a Connect Four player takes a win in one, and blocks a single threat, in the games that it plays."""

from dataclasses import dataclass, replace

import numpy as np

from dqn_games.games.game import Game, State
from dqn_games.games.moves import children
from dqn_games.support.arrays import Array, NestedDict


@dataclass
class Tactics:
    """A threat is single when the player has no win of its own, and a block leaves the opponent none."""

    game: Game
    wins_offered: int = 0
    wins_taken: int = 0
    threats_faced: int = 0
    threats_blocked: int = 0

    def moves(self, state: State, actions: Array) -> None:
        played = (np.arange(len(state)), actions)
        wins = self._wins(state)
        self.wins_offered += int(wins.any(axis=1).sum())
        self.wins_taken += int(wins[played].sum())

        passed = replace(state, to_move=1 - state.to_move)
        threats = self._wins(passed)
        single = (threats.sum(axis=1) == 1) & ~wins.any(axis=1)
        blocked = self.game.step(state[single], threats[single].argmax(axis=1), np.random.default_rng(0))
        single[single] = ~self._wins(blocked).any(axis=1)  # two winning cells, one on the other, are a double threat
        self.threats_faced += int(single.sum())
        self.threats_blocked += int((threats[played] & single).sum())

    def figures(self, final_boards: Array) -> NestedDict:
        counts = {
            "wins_in_one": (self.wins_taken, self.wins_offered),
            "blocks": (self.threats_blocked, self.threats_faced),
        }
        return {name: {"count": n, "share": made / n if n else None} for name, (made, n) in counts.items()}

    def _wins(self, state: State) -> Array:
        moves = children(self.game, state, np.random.default_rng(0))
        wins = np.zeros_like(state.legal)
        wins[moves.parents, moves.actions] = moves.rewards > 0
        return wins
