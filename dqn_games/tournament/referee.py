"""Gets a user's player's moves in a tournament, so that each fault costs the game it arose in and no other."""

import time
from collections import Counter
from typing import Any

import numpy as np

from dqn_games.evaluation.matches import FORFEIT
from dqn_games.games.game import Game, State
from dqn_games.games.moves import fingerprints
from dqn_games.players.own import IllegalMoveError, action_of
from dqn_games.players.process import LostError, PlayerProcess
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError

COMPILE_SECONDS = 20
PATIENCE = 10  # hangs or crashes running, after which one more forfeits all the games that wait for that player's move


class Referee:
    """A Player whose action may be FORFEIT. `faults` counts those by reason.

    The player gets one board a call. So the time allowed does not depend on how many games run side by side, and
    there is never a doubt about which game a fault belongs to.
    """

    def __init__(self, process: PlayerProcess, game: Game, move_time: float) -> None:
        self.faults: Counter[str] = Counter()
        self.process = process
        self._reasons: dict[int, str] = {}  # by the fingerprint of the position where each fault arose
        self._game, self._seconds = game, move_time
        self._losses = 0
        self._has_answered = False
        self._given_up_for = ""  # the fault of a player that is no longer asked
        self._is_warm = False
        self._compile_seconds: float = COMPILE_SECONDS

    def end_match(self) -> None:
        """The next match gets a new process, so that nothing which the player remembers, or has drawn, reaches it."""
        self.process.stop()
        self._losses, self._compile_seconds = 0, COMPILE_SECONDS

    def choose(self, state: State, rng: Rng) -> Array:
        batches, seed = [self._game.unparse(state[n : n + 1]) for n in range(len(state))], int(rng.integers(2**32))
        replies: list[Any] = []
        if self._given_up_for:
            replies += [self._given_up_for] * len(state)
        while len(replies) < len(state):
            try:
                self._collect(batches[len(replies) :], seed, replies)
            except LostError as error:
                self._losses += 1
                # A player that always hangs would otherwise hold everyone up for hours.
                replies += [str(error)] * (len(state) - len(replies) if self._losses >= PATIENCE else 1)
                if self._losses >= PATIENCE and not self._has_answered:
                    self._given_up_for = str(error)
        return np.array([self._judged(reply, state, n) for n, reply in enumerate(replies)])

    def reason_at(self, position: State) -> str:
        """What the player did when it forfeited a game in this position."""
        return self._reasons[int(fingerprints(position)[0])]

    def _collect(self, batches: list[Any], seed: int, replies: list[Any]) -> None:
        if not (self.process.is_running and self._is_warm):
            self._warm_up()
        self.process.ask(batches, self._seconds, seed)
        for _ in batches:
            replies.append(self.process.receive(self._seconds, f"took more than {self._seconds:g} s over a move"))
            self._losses, self._has_answered = 0, True

    def _warm_up(self) -> None:
        """One call that does not count, in which a player may compile. If it never returns, there is no second."""
        self._is_warm = True
        if not self.process.is_running:
            self.process.start()
        if not self._compile_seconds:
            return
        seconds, started = self._seconds + self._compile_seconds, time.monotonic()
        self.process.ask([self._game.unparse(self._game.start(1, np.random.default_rng(0)))], seconds, 0)
        try:
            self.process.receive(seconds, "")
        except LostError:
            self._compile_seconds = 0
            self.process.start()
        else:
            self._compile_seconds = 1 + 3 * (time.monotonic() - started)

    def _judged(self, reply: Any, state: State, n: int) -> int:
        fault = reply
        if not isinstance(reply, str):
            try:
                return action_of(self._game, reply[0], state.legal[n])
            except IllegalMoveError:
                fault = f"made an illegal move, action {reply[0]}"
            except InputError as error:
                fault = str(error)
        self.faults[fault] += 1
        self._reasons[int(fingerprints(state[n : n + 1])[0])] = fault
        return FORFEIT
