"""Players that need no training, by name: those of every game, and each game's own."""

import math
import re
from collections.abc import Callable, Sequence
from functools import cache, partial

from dqn_games.games.contract import OpaqueGame, QuickPlayouts
from dqn_games.games.game import Game, Player, State
from dqn_games.games.statistics import game_statistics
from dqn_games.players.search.negamax import Negamax
from dqn_games.players.search.tree import Mcts
from dqn_games.runs.games import BUILT_IN, load_game
from dqn_games.support.arrays import Array, Rng, random_choice
from dqn_games.support.errors import InputError, unknown

_USUAL_GAMES, _FEWEST_GAMES = 200, 10
# In a network's multiplications, like `OpaqueGame.step_cost`.
_COST_OF_A_MATCH = 3.5e11  # about twenty seconds
_COST_OF_A_NUMBER = 130  # on the board or among the actions, in a move by batched rules


class RandomPlayer:
    def choose(self, state: State, rng: Rng) -> Array:
        return random_choice(state.legal, rng)


def family(name: str) -> str:
    """`negamax` for `Negamax:4`."""
    return name.strip().lower().partition(":")[0]


def ladder(game: Game) -> Sequence[str]:
    """The opponents on a card, or for one player the baselines shown beside."""
    return [name for name, _ in default_matches(game, _USUAL_GAMES)]


def default_matches(game: Game, games: int) -> list[tuple[str, int]]:
    """Return the ladder, and the games against each. Where the rules are slow, a costly opponent gets fewer games.

    If even a few would take too long, a cheaper one stands in. More than the usual count of games is never cut.
    """
    if game.card_ladder or game.players == 1 or game.secret:
        return [(name, games) for name in game.card_ladder or ["random"]]
    seen = game_statistics(game)
    step = (
        game.step_cost if isinstance(game, OpaqueGame) else _COST_OF_A_NUMBER * (math.prod(game.shape) + game.actions)
    )
    playout = step + seen.length / 2 * (game.playout_cost if isinstance(game, QuickPlayouts) else step)
    costs_of_a_move = [{f"mcts:{n}": n * playout for n in (100, 25)}]
    if not seen.chance:
        costs_of_a_move.append({f"negamax:{n}": seen.branching**n * step for n in (2, 1)})

    matches = [("random", games)]
    for costs in costs_of_a_move:
        affordable = {name: 2 * int(_COST_OF_A_MATCH / (cost * seen.length)) for name, cost in costs.items()}
        if name := next((name for name, count in affordable.items() if count >= _FEWEST_GAMES), None):
            matches.append((name, games if games > _USUAL_GAMES else min(games, affordable[name])))
    return matches


@cache
def homes() -> dict[str, str]:
    """For each family of baselines, the first built-in game that has it."""
    games = [load_game(kind.usage) for kind in reversed(BUILT_IN)]
    return {family(name): game.name for game in games for name in _makers(game)}


def is_baseline(name: str, game: Game | None) -> bool:
    """`./random` names a folder; `random` never does."""
    families = [*homes(), *map(family, game.baselines() if game else ())]
    return family(name) in families and not name.lower().endswith(":best")


def make_baseline(name: str, game: Game) -> Player:
    makers, name = _makers(game), name.strip().lower()
    if (numbered := re.fullmatch("(.+):([0-9]{1,9})", name)) and f"{numbered[1]}:N" in makers:
        return makers[f"{numbered[1]}:N"](int(numbered[2]))
    if f"{family(name)}:N" in makers:
        raise InputError(f"{family(name)} takes a number, as in {family(name)}:4, not '{name[:80]}'")
    if name in makers:
        return makers[name]()
    if homes().get(family(name), game.name) != game.name and family(name) not in makers:
        raise InputError(f"{family(name)} plays {homes()[family(name)]}, not {game.name}")
    raise unknown("baseline", name, makers)


def _makers(game: Game) -> dict[str, Callable[..., Player]]:
    own = {name.lower().replace(":n", ":N"): maker for name, maker in game.baselines().items()}
    return {"random": RandomPlayer, "mcts:N": partial(Mcts, game), "negamax:N": partial(Negamax, game), **own}
