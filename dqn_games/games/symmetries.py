"""Checks the symmetries that a game declares, by playing random games again on a rotated or reflected board.

Random games can miss a rare rule. So they can prove a symmetry wrong, or suggest one, but only the user declares one.
"""

import copy

import numpy as np

from dqn_games.games.board import TURNS, Board, grid_of
from dqn_games.games.game import Game, Symmetry, once_per_game
from dqn_games.games.statistics import game_statistics, random_games
from dqn_games.support.arrays import Array, random_choice
from dqn_games.support.errors import InputError, unknown

FOUND = "found"  # the value of `game.symmetries` in a stored run that learned with those

_CLEARLY = 0.3  # a turn must make this much larger a share of games end alike than no turn does


def declared_names(declaration: object) -> str:
    """Return the names in a class's `symmetries`, with commas between them. A method of that name declares nothing."""
    if isinstance(declaration, str):
        return declaration
    if isinstance(declaration, list | tuple | set) and all(isinstance(name, str) for name in declaration):
        return ",".join(sorted(declaration)) or "none"
    if callable(declaration):
        return "none"
    raise InputError('`symmetries` must be a list of names, such as ["left_right"]')


def with_symmetries(game: Game, names: str) -> Game:
    """Return the game with the symmetries that a run's setting `game.symmetries` names."""
    if names == game.symmetry_names:
        return game
    turned = copy.copy(game)
    turned.symmetry_names, turned.symmetries = names, checked_symmetries(game, names)
    return turned


def checked_symmetries(game: Game, names: str) -> list[Symmetry]:
    """Return the symmetries that `names` lists, or raise InputError for one that the game does not have."""
    wanted = {name.strip().lower() for name in names.split(",")} - {"none"}
    if not wanted:
        return []
    passing = _passing_symmetries(game)
    if wanted == {FOUND}:
        return list(passing.values())
    grid = grid_of(game)
    if grid is None:
        raise InputError(f"symmetries need a board of rows and columns, which {game.name} lacks")
    if game_statistics(game).chance:
        raise InputError(f"{game.name} has chance in it, so its symmetries cannot be checked; declare none")
    if "all" in wanted:
        wanted = (wanted | grid.turns().keys()) - {"all", "none"}
    for name in sorted(wanted):
        if name not in TURNS:
            raise unknown("symmetry", name, [*TURNS, "all"])
        if name not in passing:
            raise InputError(
                f"{name} is not a symmetry of {game.name}: from the start, the same moves on the turned board give "
                f"another game. Those that may be are: {', '.join(passing) or 'none'}"
            )
    return [symmetry for name, symmetry in passing.items() if name in wanted]


def suggested_symmetries(game: Game) -> list[str]:
    """Return the names of the symmetries that a game may have, if it declares none."""
    return [] if game.symmetries else list(_passing_symmetries(game))


@once_per_game
def _passing_symmetries(game: Game) -> dict[str, Symmetry]:
    """Return, by name, the rotations and reflections of the grid under which every random game goes the same way."""
    grid = grid_of(game)
    if grid is None or game_statistics(game).chance or not any(spot.cells for spot in grid.spots):
        return {}
    tried = {name: _symmetry(game, grid, *turn) for name, turn in grid.turns().items() if name != "none"}
    return {name: symmetry for name, symmetry in tried.items() if symmetry is not None}


@once_per_game
def second_seats_view(game: Game) -> tuple[Array, Array]:
    """Return the one of `Board.turns` after which the second seat's goal looks like the first's.

    In Hex it exchanges rows and columns. In most games, and wherever nothing is found, it is the identity.
    """
    grid = grid_of(game)
    assert grid is not None
    turns = list(grid.turns().values())
    if game.players == 1 or game_statistics(game).chance:
        return turns[0]
    shares = [_share_alike_with_seats_exchanged(game, actions) for _, actions in turns]
    if max(shares) <= shares[0] + _CLEARLY:
        return turns[0]
    return next(turn for turn, share in zip(turns, shares, strict=True) if share > max(shares) - _CLEARLY / 2)


def _symmetry(game: Game, grid: Board, cells: Array, actions: Array) -> Symmetry | None:
    """Play the random games again with each move turned. Return the symmetry if every game goes the same way."""
    played, rng = random_games(game), np.random.default_rng(0)
    image_of_action = np.argsort(actions)
    state, images = game.start(len(played[0].games), rng), []
    for step in played:
        if not np.array_equal(state.legal, step.before.legal[:, actions]):
            return None
        state = game.step(state, image_of_action[step.moves.actions], rng)
        fields = ["done", "rewards", "to_move", *(["extra"] if game.extra_values else [])]
        if not all(np.array_equal(getattr(state, name), getattr(step.moves.after, name)) for name in fields):
            return None
        images.append(state.board)
        state = state[~step.moves.after.over]
    boards = np.concatenate([step.moves.after.board for step in played])
    order = _order_of_numbers(grid, cells, boards, np.concatenate(images))
    return None if order is None else Symmetry(order, actions)


def _order_of_numbers(grid: Board, cells: Array, boards: Array, images: Array) -> Array | None:
    """Return an order of a board's numbers that turns all the `boards` into their `images`, if there is one.

    The planes may change places too, such as those for "joined to the top" and "joined to the bottom".
    """
    boards, images = boards.reshape(len(boards), -1), images.reshape(len(images), -1)
    order, unused = np.arange(boards.shape[1]), list(range(grid.layers))
    for plane in range(grid.layers):
        wanted = slice(plane * grid.area, (plane + 1) * grid.area)
        matches = (n for n in unused if np.array_equal(boards[:, n * grid.area + cells], images[:, wanted]))
        if (match := next(matches, None)) is None:
            return None
        unused.remove(match)
        order[wanted] = match * grid.area + cells
    return order if np.array_equal(boards[:, order], images) else None


def _share_alike_with_seats_exchanged(game: Game, actions: Array) -> float:
    """Each seat plays the images of the other's moves. Return the share of won games that the other seat now wins."""
    played, rng = random_games(game), np.random.default_rng(0)
    count, image_of_action = len(played[0].games), np.argsort(actions)
    scripts: list[list[list[int]]] = [[[], []] for _ in range(count)]  # for each game and seat, its moves to come
    leads, lengths = np.zeros(count), np.zeros(count)
    for step in played:
        leads[step.games] += step.moves.after.rewards[:, 0]
        lengths[step.games] += 1
        for n, seat, action in zip(step.games, step.before.to_move, step.moves.actions, strict=True):
            scripts[n][1 - seat].append(image_of_action[action])

    games, state, new_leads = np.arange(count), game.start(count, rng), np.zeros(count)
    for length in range(1, len(played) + 2):
        moves = random_choice(state.legal, rng)  # for a seat whose script has run out or cannot be followed
        for row, n in enumerate(games):
            script = scripts[n][state.to_move[row]]
            if script and state.legal[row, move := script.pop(0)]:
                moves[row] = move
        state = game.step(state, moves, rng)
        new_leads[games] += state.rewards[:, 0]
        going = ~state.over & (length <= lengths[games])
        games, state = games[going], state[going]
        if not len(games):
            break
    won = leads != 0
    return float(np.mean(np.sign(new_leads[won]) == -np.sign(leads[won]))) if won.any() else 0.0
