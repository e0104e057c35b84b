"""The λ-return, for learners whose one network plays both seats from the mover's side."""

import numpy as np

from dqn_games.games.moves import backup
from dqn_games.support.arrays import Array, compiled

_backup = compiled(backup)


@compiled
def lambda_returns(
    targets: Array,
    played: Array,
    best: Array,
    rewards: Array,
    discounts: Array,
    decay: float,
    fade: float,
    bound: float,
) -> tuple[Array, Array]:
    """For T moves in a row, each argument [T]: the return G of each move, and V of the position that it was made in.

        G(t) = (1 - λ) · target(t) + λ · (reward(t) + discount(t) · V(t+1))
        V(t) = best(t) + trust(t) · (G(t) - played(t))

    `played` and `best` are the values of the move made and of the best one. `trust` = exp((played - best) / fade) is
    1 for a best move, and fades for one that explored. A discount of 0 marks a game's last move: its G is its target.
    G is held within ±`bound`.
    """
    returns, values = targets.copy(), np.zeros(len(targets))
    for t in range(len(targets) - 1, -1, -1):
        if t + 1 < len(targets) and discounts[t] != 0:
            mixed = (1 - decay) * targets[t] + decay * _backup(rewards[t], discounts[t], values[t + 1])
            returns[t] = min(bound, max(-bound, mixed))
        values[t] = best[t] + np.exp((played[t] - best[t]) / fade) * (returns[t] - played[t])
    return returns, values
