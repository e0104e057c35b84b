"""The old names of the kinds of game."""

from typing import Any


class _Flag(type):
    flag: str

    def __instancecheck__(cls, game: Any) -> bool:
        return bool(getattr(game, cls.flag))


class OpaqueGame(metaclass=_Flag):
    flag = "is_opaque"


class Environment(metaclass=_Flag):
    flag = "is_environment"


class SolvedGame(metaclass=_Flag):
    flag = "has_exact_scores"


class QuickPlayouts(metaclass=_Flag):
    flag = "has_quick_playouts"


class AfterstateGame(metaclass=_Flag):
    flag = "has_afterstates"


class _Watched(type):
    def __instancecheck__(cls, game: Any) -> bool:
        return game.card_watcher() is not None


class WatchedGame(metaclass=_Watched):
    pass
