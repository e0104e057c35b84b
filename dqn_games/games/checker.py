"""Plays random games and explains, in plain words, the first breach of the contract that it meets."""

import copy
import math
import re

import numpy as np

from dqn_games.games.game import DEFAULT_MOVE_LIMIT, MAX_ACTIONS, MAX_CELLS, RESERVED_FLAGS, Game, State
from dqn_games.games.moves import make_moves, state_from
from dqn_games.games.statistics import game_statistics, random_steps
from dqn_games.games.symmetries import checked_symmetries, declared_names
from dqn_games.support.arrays import Array, Rng, random_choice
from dqn_games.support.errors import InputError

CELL_SHAPES = ("square", "hexagon")
_GAMES = 32
_APART = 30  # moves that are also made alone
_CLOSELY = 200  # moves of each game; after that, only its end and a sample are checked


def check_game(game: Game) -> None:
    _check_flags(game)
    _check_sizes(game)
    names = _take_symmetry_names(game)
    _check_options(game)
    check_looks(game)
    ended = _play(game, _GAMES)
    try:
        _play(game, 1)
    except InputError as error:
        raise InputError(f"in a batch of one game, {error}") from None
    require(
        ended or game.move_limit != DEFAULT_MOVE_LIMIT,
        f"no game of random moves ended within {DEFAULT_MOVE_LIMIT:,} moves; if that is meant, set `move_limit`",
    )
    _check_games_keep_apart(game)
    if game.players == 2 and game.best_return < math.inf:
        _check_best_return(game)
    if names:
        vars(game).update(symmetry_names=names, symmetries=checked_symmetries(game, names))


def _check_flags(game: Game) -> None:
    """A user's attribute must not switch on, by its name alone, a part of `Game` that is the package's own."""
    users_classes = [one for one in type(game).__mro__ if not one.__module__.startswith("dqn_games.")]
    for owner in (game, *users_classes):
        for name in RESERVED_FLAGS:
            require(name not in vars(owner), f"dqn_games.Game uses the name `{name}` itself; give yours another name")


def _take_symmetry_names(game: Game) -> str:
    """Return the names, if the class gives its symmetries by name. The game has none until its rules are checked."""
    if not any(isinstance(one, str) for one in game.symmetries):
        return ""
    names = declared_names(game.symmetries)
    vars(game)["symmetries"] = ()
    return names


def check_looks(game: Game) -> None:
    require(game.cell_shape in CELL_SHAPES, f"`cell_shape` must be one of {', '.join(map(repr, CELL_SHAPES))}")
    require(game.cell_shape == "square" or len(game.shape) == 2, "six-sided cells need a board of rows and columns")
    require(re.fullmatch(r"[\w -]{1,64}", str(game.name)), "`name` goes into folder names, so it must be a plain word")


def _check_best_return(game: Game) -> None:
    seen = game_statistics(game)
    was_paid = any(seen.rewards)
    require(
        not was_paid or seen.stake <= game.best_return + 1e-6,
        f"a seat gained {seen.stake:g} in a game of random moves, which is more than `best_return`",
    )


def _check_games_keep_apart(game: Game) -> None:
    """A move with no chance in it gives the same alone as in a batch."""
    rng = np.random.default_rng(0)
    for _, state, together in random_steps(game, _GAMES, _APART):
        alone = make_moves(game, state, together.parents[-1:], together.actions[-1:], rng)
        if together.certain and alone.certain:
            require(
                all(np.allclose(array[-1:], vars(alone.after)[name]) for name, array in vars(together.after).items()),
                "step gives another result for a game alone than in a batch; "
                "index as `boards[np.arange(len(boards)), actions]`, not `boards[:, actions]`",
            )


def _play(game: Game, count: int) -> bool:
    """Play `count` random games side by side, check their moves, and return whether any of them ended."""
    rng, ended = np.random.default_rng(0), False
    state = game.start(count, rng)
    _check_state(game, state, count, "start")
    require(not state.done.any(), "start returned a game that is already over")
    again = game.start(count, np.random.default_rng(0))
    require(_same(state, again), "start gave two results for one seed; take all chance from `rng`")
    for move in range(min(game.move_limit or DEFAULT_MOVE_LIMIT, DEFAULT_MOVE_LIMIT)):
        actions = random_choice(state.legal, rng)
        if move < _CLOSELY or move % 20 == 0:
            after = _checked_step(game, state, actions, rng)
        else:
            after = game.step(state, actions, rng)
            if after.done.any() or not after.legal.any(axis=1).all():
                _check_state(game, after, len(state), "step")
        state, ended = after[~after.over], ended or bool(after.over.any())
        if not len(state):
            break
    return ended


def _checked_step(game: Game, state: State, actions: Array, rng: Rng) -> State:
    before, twin = copy.deepcopy(state), copy.deepcopy(rng)
    after = game.step(state, actions, rng)
    require(_same(state, before), "step changed the state it was given; work on `state.board.copy()`")
    _check_state(game, after, len(state), "step")
    require(
        _same(after, game.step(before, actions, twin)),
        "step gave two results for one seed; take all chance from `rng`, and keep nothing on `self`",
    )
    _check_symmetries(game, before, actions, after)
    return after


def _check_sizes(game: Game) -> None:
    for name in ("players", "actions", "shape", "cell_values"):
        require(hasattr(game, name), f"the class must set `{name}`")
    for name, low, high in (("players", 1, 2), ("actions", 2, MAX_ACTIONS), ("cell_values", 2, 128)):
        require(_within(getattr(game, name), low, high), f"`{name}` must be a whole number from {low} to {high}")
        vars(game)[name] = int(getattr(game, name))  # a small NumPy integer would overflow
    sizes = isinstance(game.shape, tuple) and game.shape and all(_within(n, 1, math.inf) for n in game.shape)
    require(sizes, "`shape` must be a tuple of sizes, such as (3, 3)")
    vars(game)["shape"] = tuple(map(int, game.shape))
    require(math.prod(map(int, game.shape)) <= MAX_CELLS, f"a board has at most {MAX_CELLS:,} cells")


def _check_options(game: Game) -> None:
    extra, labels = game.extra_values, game.move_labels
    require(
        isinstance(extra, tuple | list) and len(extra) <= 64 and all(_within(n, 2, 1024) for n in extra),
        "`extra_values` must be a tuple of up to 64 sizes from 2 to 1,024, such as (2,) for a seat",
    )
    require(game.move_limit is None or _within(game.move_limit, 1, 10**13), "`move_limit` must be a number of moves")
    require(game.pass_action is None or _within(game.pass_action, 0, game.actions - 1), "`pass_action` is no action")
    words = {label.lower() for label in labels if isinstance(label, str) and re.fullmatch(r"[^\s,#]+", label)}
    require(
        len(words) == len(labels) and len(labels) in (0, game.actions),
        f"`move_labels` must be {game.actions} different words, with no space, comma or #",
    )
    for n, symmetry in enumerate(game.symmetries):
        for name, count in (("cells", math.prod(game.shape)), ("actions", game.actions)):
            is_order = np.array_equal(np.sort(getattr(symmetry, name, [])), np.arange(count))
            require(
                is_order,
                f"symmetry {n} must be a dqn_games.Symmetry whose `{name}` holds each number from 0 to {count - 1} "
                "once",
            )


def _check_state(game: Game, state: State, count: int, method: str) -> None:
    require(isinstance(state, State), f"{method} must return a dqn_games.State, not {type(state).__name__}")
    for name, shape, kinds, words in (
        ("board", game.shape, "i", "signed integers"),
        ("to_move", (), "i", "signed integers"),
        ("legal", (game.actions,), "b", "booleans"),
        ("rewards", (game.players,), "if", "numbers"),
        ("done", (), "b", "booleans"),
        ("extra", (len(game.extra_values),), "i", "signed integers"),
    ):
        array, what = getattr(state, name), f"`{name}` from {method}"
        require(isinstance(array, np.ndarray), f"{what} must be a NumPy array, not {type(array).__name__}")
        require(array.shape == (count, *shape), f"{what} has shape {array.shape}; expected {(count, *shape)}")
        require(array.dtype.kind in kinds, f"{what} must hold {words}, not {array.dtype}")
    in_range = (state.board >= 0) & (state.board < game.cell_values)
    require(in_range.all(), f"{method} put a value outside 0 to {game.cell_values - 1} (`cell_values`) on a board")
    in_range = (state.extra >= 0) & (state.extra < np.array(game.extra_values))
    require(in_range.all(), f"{method} put a value in `extra` that `extra_values` does not allow")
    require(np.isin(state.to_move, range(game.players)).all(), f"`to_move` from {method} must count seats from 0")
    require(np.isfinite(state.rewards).all(), f"`rewards` from {method} must be finite")
    require(not state.legal[state.done].any(), f"{method} left a legal move in a finished game")
    require(state.legal[~state.done].any(axis=1).all(), f"{method} left a game with no legal move but not `done`")
    if game.players == 2:
        require(np.allclose(state.rewards.sum(axis=1), 0), "the two players' `rewards` must add up to zero")
    shown = state_from(game, state.board, state.extra)
    for name in ("to_move", "legal", "done"):
        agree = np.array_equal(getattr(shown, name, ()), getattr(state, name))
        require(agree, f"state_of and {method} disagree about `{name}`; the board and `extra` must decide it")


def _check_symmetries(game: Game, before: State, actions: Array, after: State) -> None:
    """The image of a move, made on the image of its board, must have the same result."""
    for n, symmetry in enumerate(game.symmetries):
        for state in (before, after):
            image = state_from(game, symmetry.image(state.board), state.extra)
            is_alike = np.array_equal(image.legal, state.legal[:, symmetry.actions])
            require(is_alike, f"symmetry {n} changes what is legal")
        image = state_from(game, symmetry.image(before.board), before.extra)
        turned_actions = np.argsort(symmetry.actions)[actions]
        moves = make_moves(game, image, np.arange(len(image)), turned_actions, np.random.default_rng(0))
        if moves.certain:
            same_board = np.array_equal(moves.after.board, symmetry.image(after.board))
            same_rewards = np.allclose(moves.after.rewards, after.rewards)
            require(same_board and same_rewards, f"symmetry {n} changes what a move does")


def _within(value: object, low: int, high: float) -> bool:
    return isinstance(value, int | np.integer) and low <= int(value) <= high


def _same(a: State, b: State) -> bool:
    return all(np.array_equal(array, getattr(b, name)) for name, array in vars(a).items())


def require(condition: object, breach: str) -> None:
    if not condition:
        raise InputError(breach)
