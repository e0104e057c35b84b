"""Players that need no training, by name."""

import re
from collections.abc import Callable
from functools import partial

from dqn_games.arrays import Array, Rng, random_choice
from dqn_games.errors import InputError, unknown
from dqn_games.games.contract import Game, Player, State
from dqn_games.players.solver import Solver

GAME_OF = {"random": None, "negamax": "connect4", "solver": "connect4", "greedy": "2048", "corner": "2048"}


class RandomPlayer:
    def choose(self, state: State, rng: Rng) -> Array:
        return random_choice(state.legal, rng)


def family(name: str) -> str:
    """`negamax` for `Negamax:4`."""
    return name.strip().lower().partition(":")[0]


def make_baseline(name: str, game: Game) -> Player:
    makers: dict[str, Callable[..., Player]] = {"random": RandomPlayer, **game.baselines()}
    if game.name == "connect4":
        makers["solver"] = partial(Solver, game)
    name = name.strip().lower()
    if (numbered := re.fullmatch("(.+):([0-9]{1,9})", name)) and f"{numbered[1]}:N" in makers:
        return makers[f"{numbered[1]}:N"](int(numbered[2]))
    if f"{family(name)}:N" in makers:
        raise InputError(f"{family(name)} takes a depth, as in {family(name)}:4, not '{name[:80]}'")
    if name in makers:
        return makers[name]()
    if GAME_OF.get(family(name)) not in (None, game.name):
        raise InputError(f"{family(name)} plays {GAME_OF[family(name)]}, not {game.name}")
    raise unknown("baseline", name, makers)
