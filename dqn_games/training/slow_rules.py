"""Tells the user, once, when a plain class's rules take most of the training time."""

import time

from dqn_games.games.board import grid_of
from dqn_games.games.plain.game import PlainGame
from dqn_games.learners.self_play import SelfPlay
from dqn_games.support.errors import notice

_AFTER_SECONDS = 10


class SlowRulesNotice:
    def __init__(self, game: PlainGame) -> None:
        self._game, self._said = game, False
        self._started, self._seconds_before = time.perf_counter(), game.seconds_in_rules

    def after_round(self, play: SelfPlay, last: bool) -> None:
        seconds = time.perf_counter() - self._started
        if self._said or (seconds < _AFTER_SECONDS and not last):
            return
        share = (self._game.seconds_in_rules - self._seconds_before) / seconds
        if share > 0.5:
            self._said = True
            notice(
                f"The rules of {self._game.name} take {share:.0%} of the training time. For more speed, let winner() "
                "look only around the last move, and keep constant tables outside the object, since the object is "
                "copied for each move. The fastest way is a batched Game: see docs/own-game.md."
            )
            if _lists_every_pair(self._game):
                notice(
                    "`moves` holds every pair of cells. List only the moves that a piece can make, so that a new run "
                    "may use a method that calls the rules far less often."
                )


def _lists_every_pair(game: PlainGame) -> bool:
    """Whether `moves` leads from every cell to every other, which is the easiest list to write."""
    grid = grid_of(game)
    if grid is None:
        return False
    pairs = {spot.cells for spot in grid.spots if len(set(spot.cells)) == 2}
    return len(pairs) >= grid.area * (grid.area - 1)
