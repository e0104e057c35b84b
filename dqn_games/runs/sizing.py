"""The method that `strong` takes for a game, and the values that a preset leaves as "auto".

They come from the game's shape and counted costs, never from its name or the clock, so a run repeats.
"""

import math

import numpy as np

from dqn_games.games.board import Board, grid_of
from dqn_games.games.encoders import encoder_of, planes_of
from dqn_games.games.game import Game
from dqn_games.games.statistics import GameStatistics, game_statistics
from dqn_games.support.arrays import NestedDict

AUTO = "auto"

# What ten minutes on two cores buy, and what things cost, in a dense network's multiplications.
_BUDGET = 1.15e13
_PER_MOVE, _PER_CHILD, _PER_INPUT = 100_000, 10_000, 100
_LESSONS = 3 * 4  # a position is learned from about four times, each time at the cost of three passes
_GRID_PER_MOVE = 700_000
_GRID_PER_CELL = 88_000  # to play a position and to learn from it twice

_STEPS_OF_A_SMALL_GAME = 3_000_000
_GRID_STEPS_PER_CELL = 30_000  # no more are made, so a small board is done sooner
_REPLAY_BYTES = 2e8
_HORIZON = 100  # moves, at a discount of 0.99

_SMALLEST_GRID = 25  # cells
_MANY_MOVES = 13  # legal ones in a position
_MOST_KINDS_OF_MOVE = 64


def suits_grid_method(game: Game, encoder_name: str) -> bool:
    """Whether a Q for each cell should do better than trying every move by the rules with a dense network.

    It does where a position has many moves, or where the rules are so slow that trying a few costs more.
    """
    grid = grid_of(game)
    if game.players != 2 or grid is None or not grid.has_moves_at_cells:
        return False
    if grid.area < _SMALLEST_GRID or len(grid.kinds) > _MOST_KINDS_OF_MOVE:
        return False
    many_moves = game_statistics(game).branching >= _MANY_MOVES
    slow_rules = _lookahead_cost(game, encoder_name) > _grid_cost(game, grid)
    return (many_moves or slow_rules) and planes_of(game).moves_change_their_cells


def sized_for(game: Game, encoder_name: str) -> NestedDict:
    """Return the values by dotted key."""
    if game.is_environment:
        record_bytes = 8 * math.prod(game.shape)  # two observations
        return {"learner.buffer_size": min(100_000, max(10_000, rounded(_REPLAY_BYTES / record_bytes)))}
    seen = game_statistics(game)
    # Random games may miss a rare large reward, so Q is limited only where the game declares its best return.
    is_bounded = seen.win_or_lose and game.players == 2 and game.best_return <= 1
    if encoder_name == "grid":
        grid = planes_of(game).grid
        steps = min(_BUDGET / _grid_cost(game, grid), _GRID_STEPS_PER_CELL * grid.area)
        network = {"network.mirror": bool(game.symmetries)}
    else:
        steps = _BUDGET / _lookahead_cost(game, encoder_name)
        if game.has_cells and (positions := game.table_index()[0]) < 10**6:
            visits = 20 if game.is_opaque else 300  # slow rules get only what a small game needs
            steps = min(steps, max(200_000, visits * positions), _STEPS_OF_A_SMALL_GAME)
        # An opaque position cannot be turned, so its children cannot be tried on another image of the board.
        network = {"network.mirror": not game.is_opaque and bool(game.symmetries)}
    steps = rounded(max(steps, 20_000))
    return {
        **network,
        "steps": steps,
        "learner.schedule_steps": steps,
        "learner.buffer_size": min(100_000, max(20_000, steps // 20)),
        "save.every": steps // 5,
        "eval.every": steps // 10,
        "log.every": steps // 100,
        "network.dense": _dense_widths(game, _inputs(game, encoder_name)),
        "network.output": "tanh" if is_bounded else "linear",
        "network.output_scale": min(1e6, float(f"{seen.stake:.2g}")),
        "network.atoms": 11 if is_bounded else 51,
        "network.normalize_returns": not is_bounded,
        "network.support": [float(f"{end:.2g}") for end in _returns(seen, game.players)],
        "learner.values": "moves" if seen.chance or game.secret_in_position else "positions",
        "learner.opening_moves": min(1000, int(seen.length / 3)),
    }


def rounded(steps: float) -> int:
    """Keep two digits."""
    return int(float(f"{steps:.2g}"))


def _step_cost(game: Game) -> float:
    """The cost of one move by the rules. Rules that work on whole batches count as free."""
    return game.step_cost if game.is_opaque else 0


def _lookahead_cost(game: Game, encoder_name: str) -> float:
    seen, inputs = game_statistics(game), _inputs(game, encoder_name)
    widths = [inputs, *_dense_widths(game, inputs), game.actions if seen.chance or game.secret_in_position else 1]
    one_pass = np.dot(widths[:-1], widths[1:]) + _PER_INPUT * inputs
    return float(_PER_MOVE + seen.branching * (one_pass + _PER_CHILD + _step_cost(game)) + _LESSONS * one_pass)


def _grid_cost(game: Game, grid: Board) -> float:
    return _GRID_PER_MOVE + _step_cost(game) + _GRID_PER_CELL * grid.area


def _inputs(game: Game, encoder_name: str) -> int:
    encoder = encoder_of(game, encoder_name)
    return encoder.encode(encoder.example()).size


def _dense_widths(game: Game, inputs: int) -> list[int]:
    return [128, 64, 64] if math.prod(game.shape) < 25 and inputs < 128 else [256, 64, 64]


def _returns(seen: GameStatistics, players: int) -> tuple[float, float]:
    """The range of discounted returns. Alone, a good player may earn far more than random games showed."""
    if seen.win_or_lose:
        return -1, 1
    stake, (least, most) = min(seen.stake, 1e8), seen.rewards
    if players == 2:
        return -1.5 * stake, 1.5 * stake
    low = max(_HORIZON * least, -2 * stake)
    return low, max(min(_HORIZON * most, 10 * stake), -low / 4)
