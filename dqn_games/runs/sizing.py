"""The values that a preset leaves as "auto". They come from the game alone, never from the clock, so a run repeats."""

import math

import numpy as np

from dqn_games.games.contract import Game, OpaqueGame
from dqn_games.games.encoders import encoder_of
from dqn_games.games.statistics import GameStatistics, game_statistics
from dqn_games.support.arrays import NestedDict

AUTO = "auto"

# What ten minutes on two cores buy, and what things cost, in a network's multiplications.
_BUDGET = 1.15e13
_PER_MOVE, _PER_CHILD, _PER_INPUT = 100_000, 10_000, 100
_LESSONS = 3 * 4  # a position is learned from about four times, each time at the cost of three passes
_STEPS_OF_A_SMALL_GAME = 3_000_000
_HORIZON = 100  # moves, at a discount of 0.99


def sized_for(game: Game, encoder_name: str) -> NestedDict:
    """By dotted key."""
    seen, encoder = game_statistics(game), encoder_of(game, encoder_name)
    inputs = encoder.encode(encoder.example()).size
    dense = [128, 64, 64] if math.prod(game.shape) < 25 and inputs < 128 else [256, 64, 64]
    widths = [inputs, *dense, game.actions if seen.chance else 1]
    one_pass = np.dot(widths[:-1], widths[1:]) + _PER_INPUT * inputs
    step_cost = game.step_cost if isinstance(game, OpaqueGame) else 0
    per_move = _PER_MOVE + seen.branching * (one_pass + _PER_CHILD + step_cost) + _LESSONS * one_pass
    steps = _BUDGET / per_move
    if not isinstance(game, OpaqueGame) and (positions := game.table_index()[0]) < 10**6:
        steps = min(steps, max(200_000, 300 * positions), _STEPS_OF_A_SMALL_GAME)
    steps = int(float(f"{max(steps, 20_000):.2g}"))
    return {
        "steps": steps,
        "network.dense": dense,
        "network.output": "tanh" if seen.win_or_lose else "linear",
        "network.output_scale": min(1e6, float(f"{seen.stake:.2g}")),
        "network.atoms": 11 if seen.win_or_lose else 51,
        "network.support": [float(f"{end:.2g}") for end in _returns(seen, game.players)],
        "network.mirror": bool(game.symmetries),
        "learner.values": "moves" if seen.chance else "positions",
        "learner.schedule_steps": steps,
        "learner.buffer_size": min(100_000, max(20_000, steps // 20)),
        "learner.opening_moves": min(1000, int(seen.length / 3)),
        "save.every": steps // 5,
        "eval.every": steps // 5,
        "log.every": steps // 100,
    }


def _returns(seen: GameStatistics, players: int) -> tuple[float, float]:
    """The range of discounted returns. Alone, a good player may earn far more than random games showed."""
    if seen.win_or_lose:
        return -1, 1
    stake, (least, most) = min(seen.stake, 1e8), seen.rewards
    if players == 2:
        return -1.5 * stake, 1.5 * stake
    low = max(_HORIZON * least, -2 * stake)
    return low, max(min(_HORIZON * most, 10 * stake), -low / 4)
