"""Plays random games and explains, in plain words, the first breach of the contract that it meets."""

import copy
import math
import re

import numpy as np

from dqn_games.arrays import random_choice
from dqn_games.errors import InputError
from dqn_games.games.contract import Game, State

MAX_CELLS = 10_000
MAX_ACTIONS = 4096
MAX_MOVES = 10_000
_GAMES = 32


def check_game(game: Game) -> None:
    _check_sizes(game)
    rng = np.random.default_rng(0)
    state = game.start(_GAMES, rng)
    _check_state(game, state, _GAMES, "start")
    _require(not state.done.any(), "start returned a game that is already over")
    again = game.start(_GAMES, np.random.default_rng(0))
    _require(_same(state, again), "start gave two results for one seed; take all chance from `rng`")
    for _ in range(MAX_MOVES):
        actions = random_choice(state.legal, rng)
        before, twin = copy.deepcopy(state), copy.deepcopy(rng)
        after = game.step(state, actions, rng)
        _require(_same(state, before), "step changed the state it was given; work on `state.board.copy()`")
        _check_state(game, after, len(state), "step")
        _require(
            _same(after, game.step(before, actions, twin)),
            "step gave two results for one seed; take all chance from `rng`, and keep nothing on `self`",
        )
        _check_symmetries(game, after)
        state = after[~after.done]
        if not len(state):
            return
    raise InputError(f"a game of random moves was still going after {MAX_MOVES:,} moves; every game must end")


def _check_sizes(game: Game) -> None:
    for name in ("players", "actions", "shape", "cell_values"):
        _require(hasattr(game, name), f"the class must set `{name}`")
    _require(re.fullmatch(r"[\w -]{1,64}", str(game.name)), "`name` goes into folder names, so it must be a plain word")
    for name, low, high in (("players", 1, 2), ("actions", 2, MAX_ACTIONS), ("cell_values", 2, 128)):
        value = getattr(game, name)
        _require(isinstance(value, int) and low <= value <= high, f"`{name}` must be from {low} to {high}")
    sizes = isinstance(game.shape, tuple) and game.shape and all(isinstance(n, int) and n > 0 for n in game.shape)
    _require(sizes, "`shape` must be a tuple of sizes, such as (3, 3)")
    _require(math.prod(game.shape) <= MAX_CELLS, f"a board has at most {MAX_CELLS:,} cells")


def _check_state(game: Game, state: State, count: int, method: str) -> None:
    _require(isinstance(state, State), f"{method} must return a dqn_games.State, not {type(state).__name__}")
    for name, shape, kinds, words in (
        ("board", game.shape, "i", "signed integers"),
        ("to_move", (), "i", "signed integers"),
        ("legal", (game.actions,), "b", "booleans"),
        ("rewards", (game.players,), "if", "numbers"),
        ("done", (), "b", "booleans"),
    ):
        array, what = getattr(state, name), f"`{name}` from {method}"
        _require(isinstance(array, np.ndarray), f"{what} must be a NumPy array, not {type(array).__name__}")
        _require(array.shape == (count, *shape), f"{what} has shape {array.shape}; expected {(count, *shape)}")
        _require(array.dtype.kind in kinds, f"{what} must hold {words}, not {array.dtype}")
    in_range = (state.board >= 0) & (state.board < game.cell_values)
    _require(in_range.all(), f"{method} put a value outside 0 to {game.cell_values - 1} (`cell_values`) on a board")
    _require(np.isin(state.to_move, range(game.players)).all(), f"`to_move` from {method} must count seats from 0")
    _require(np.isfinite(state.rewards).all(), f"`rewards` from {method} must be finite")
    _require(not state.legal[state.done].any(), f"{method} left a legal move in a finished game")
    _require(state.legal[~state.done].any(axis=1).all(), f"{method} left a game with no legal move but not `done`")
    if game.players == 2:
        _require(np.allclose(state.rewards.sum(axis=1), 0), "the two players' `rewards` must add up to zero")
    shown = game.state_of(state.board)
    for name in ("to_move", "legal", "done"):
        agree = np.array_equal(getattr(shown, name, ()), getattr(state, name))
        _require(agree, f"state_of and {method} disagree about `{name}`; the board alone must decide it")


def _check_symmetries(game: Game, state: State) -> None:
    for n, symmetry in enumerate(game.symmetries):
        image = game.state_of(symmetry.image(state.board))
        _require(
            np.array_equal(image.legal, state.legal[:, symmetry.actions]),
            f"symmetry {n} changes what is legal",
        )


def _same(a: State, b: State) -> bool:
    return all(np.array_equal(array, getattr(b, name)) for name, array in vars(a).items())


def _require(condition: object, breach: str) -> None:
    if not condition:
        raise InputError(breach)
