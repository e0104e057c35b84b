"""The players that need no training.

A new baseline for every game is an entry in `_makers`. One for a single game goes in that game's `baselines`.
"""

import math
import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from dqn_games.games.game import Game, Player, State
from dqn_games.games.moves import backup, best_values, children, require_no_secret
from dqn_games.games.statistics import game_statistics
from dqn_games.players.agent import NamedPlayer
from dqn_games.players.search.tree import MAX_SEARCH, UCT, tree_search
from dqn_games.runs.games import BUILT_IN_NAMES, load_game
from dqn_games.support import progress
from dqn_games.support.arrays import Array, Rng, random_choice
from dqn_games.support.errors import InputError, unknown

_USUAL_GAMES, _FEWEST_GAMES = 200, 10
# In a network's multiplications, like `Game.step_cost`.
_COST_OF_A_MATCH = 3.5e11  # about twenty seconds
_COST_OF_A_NUMBER = 130  # on the board or among the actions, in a move by batched rules

# These are for negamax.
_MAX_DEPTH = 12
_MAX_LINES = 10**7
_DELAY = 1 - 1e-6  # enough to prefer the quicker of two wins
_CELLS_AT_ONCE = 2**21


class RandomPlayer:
    def choose(self, state: State, rng: Rng) -> Array:
        return random_choice(state.legal, rng)


class Mcts:
    """The baseline `mcts:N` is UCT with N random playouts a move."""

    def __init__(self, game: Game, playouts: int) -> None:
        if game.players != 2:
            raise InputError(f"mcts needs two players, and {game.name} has one")
        require_no_secret(game, "mcts", "use random, or a trained agent")
        if not 1 <= playouts <= MAX_SEARCH:
            raise InputError(f"mcts takes from 1 to {MAX_SEARCH:,} playouts, not {playouts}")
        self._game, self._playouts = game, playouts

    def choose(self, state: State, rng: Rng) -> Array:
        return tree_search(self._game, None, state, 1 + self._playouts, UCT, rng).best


class Negamax:
    """The baseline `negamax:N` tries every line N plies deep in a game without chance, and values it by its rewards."""

    def __init__(self, game: Game, depth: int) -> None:
        seen = game_statistics(game)
        if game.players != 2 or seen.chance:
            raise InputError(f"negamax needs two players and no chance, and {game.name} is not such a game")
        require_no_secret(game, "negamax", "use random, or a trained agent")
        deepest = max(n for n in range(2, _MAX_DEPTH + 1) if n == 2 or seen.branching**n <= _MAX_LINES)
        if not 1 <= depth <= deepest:
            raise InputError(f"negamax looks from 1 to {deepest} plies ahead in {game.name}, not {depth}")
        self._game, self._depth = game, depth
        self._batch = math.ceil(_CELLS_AT_ONCE / seen.branching / (math.prod(game.shape) + game.actions))

    def choose(self, state: State, rng: Rng) -> Array:
        q = self.values(state, self._depth, rng)
        return random_choice(q == q.max(axis=1, keepdims=True), rng)

    def values(self, state: State, depth: int, rng: Rng) -> Array:
        """Return each move's value [B, A], which is -inf for an illegal move."""
        q = np.full(state.legal.shape, -np.inf)
        for start in range(0, len(state), self._batch):
            progress.report()
            moves = children(self._game, state[start : start + self._batch], rng)
            later = np.zeros(len(moves.after))
            if depth > 1:
                later = best_values(self.values(moves.after, depth - 1, rng), moves.after)
            q[start + moves.parents, moves.actions] = backup(moves.rewards, moves.signs, _DELAY * later)
        return q


class Baseline(NamedPlayer):
    """A baseline, as it is opened by its name."""

    def __init__(self, name: str, game: Game) -> None:
        self.name, self.game = name.strip().lower(), game
        self._player = make_baseline(name, game)

    def choose(self, state: State, rng: Rng) -> Array:
        return self._player.choose(state, rng)


def family(name: str) -> str:
    """Return a name without its number, such as `negamax` for `Negamax:4`."""
    return name.strip().lower().partition(":")[0]


def default_matches(game: Game, games: int) -> list[tuple[str, int]]:
    """Return a card's opponents, and the games against each. For one player, they are shown beside the agent.

    Where the rules are slow, a costly opponent gets fewer games. If even a few would take too long, a cheaper one
    stands in. More than the usual count of games is never cut.
    """
    if game.card_ladder or game.players == 1 or game.secret_in_position:
        return [(name, games) for name in game.card_ladder or ["random"]]
    seen = game_statistics(game)
    numbers = math.prod(game.shape) + game.actions
    step = game.step_cost if game.is_opaque else _COST_OF_A_NUMBER * numbers
    playout_step = game.playout_cost if game.has_quick_playouts else step
    playout = step + seen.length / 2 * playout_step
    costs_of_a_move = [{f"mcts:{n}": n * playout for n in (100, 25)}]
    if not seen.chance:
        costs_of_a_move.append({f"negamax:{n}": seen.branching**n * step for n in (2, 1)})

    matches = [("random", games)]
    for costs in costs_of_a_move:
        for name, cost in costs.items():
            affordable = 2 * int(_COST_OF_A_MATCH / (cost * seen.length))
            if affordable >= _FEWEST_GAMES:
                matches.append((name, games if games > _USUAL_GAMES else min(games, affordable)))
                break
    return matches


@cache
def homes() -> dict[str, str]:
    """Return for each family of baselines the first built-in game that has it."""
    games = [load_game(name) for name in reversed(BUILT_IN_NAMES)]
    return {family(name): game.name for game in games for name in _makers(game)}


def is_baseline(name: str, game: Game | None) -> bool:
    """Return whether this names a baseline. `./random` names a folder, and `random` never does."""
    families = [*homes(), *map(family, game.baselines() if game else ())]
    return family(name) in families and not name.lower().endswith(":best")


def make_baseline(name: str, game: Game) -> Player:
    makers, name = _makers(game), name.strip().lower()
    kind, _, number = name.partition(":")
    if f"{kind}:N" in makers:
        if not re.fullmatch("[0-9]{1,9}", number):
            raise InputError(f"{kind} takes a number, as in {kind}:4, not '{name[:80]}'")
        return makers[f"{kind}:N"](int(number))
    if name in makers:
        return makers[name]()
    home = homes().get(kind, game.name)
    if home != game.name and kind not in makers:
        raise InputError(f"{kind} plays {home}, not {game.name}")
    raise unknown("baseline", name, makers)


def _makers(game: Game) -> dict[str, Callable[..., Player]]:
    """Return what makes each of a game's baselines. The maker of `NAME:N` is called with N."""
    own = {name.lower().replace(":n", ":N"): maker for name, maker in game.baselines().items()}
    return {"random": RandomPlayer, "mcts:N": partial(Mcts, game), "negamax:N": partial(Negamax, game), **own}
