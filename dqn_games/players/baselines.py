"""Players that need no training, by name: those of every game, and each game's own."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial

from dqn_games.games.contract import Game, Player, State
from dqn_games.games.names import BUILT_IN, load_game
from dqn_games.games.statistics import game_statistics
from dqn_games.search.negamax import Negamax
from dqn_games.search.tree import Mcts
from dqn_games.support.arrays import Array, Rng, random_choice
from dqn_games.support.errors import InputError, unknown


class RandomPlayer:
    def choose(self, state: State, rng: Rng) -> Array:
        return random_choice(state.legal, rng)


def family(name: str) -> str:
    """`negamax` for `Negamax:4`."""
    return name.strip().lower().partition(":")[0]


def ladder(game: Game) -> Sequence[str]:
    """The opponents on a card, or for one player the baselines shown beside."""
    if game.card_ladder or game.players == 1:
        return game.card_ladder or ["random"]
    return ["random", "mcts:100", *([] if game_statistics(game).chance else ["negamax:2"])]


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
