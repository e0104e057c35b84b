"""The referee's two jobs: to ask a user's player for its moves, and to keep the record of each game.

A fault costs the game that it arose in and no other. A kept game is a file that dqn-analyze and dqn-play open.
"""

import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dqn_games.evaluation.rollout import FORFEIT, GamesInProgress
from dqn_games.games.game import Game, State
from dqn_games.games.moves import fingerprints, joined, limited
from dqn_games.games.record import Record
from dqn_games.play.saved_game import record_text
from dqn_games.players.own import IllegalMoveError, action_of
from dqn_games.players.process import LostError, PlayerProcess
from dqn_games.support import progress
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError

COMPILE_SECONDS = 20
PATIENCE = 10  # hangs or crashes running, after which one more forfeits all the games that wait for that player's move
_LONGEST_NAME = 25  # characters of an entry's name in a file's; each can take four of a file name's 255 bytes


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
        self._compile_seconds: float = COMPILE_SECONDS
        self._start()

    def end_match(self) -> None:
        """The next match gets a new process, so that nothing which the player remembers, or has drawn, reaches it."""
        self.process.stop()
        self._losses, self._compile_seconds = 0, COMPILE_SECONDS

    def choose(self, state: State, rng: Rng) -> Array:
        batches = [self._game.unparse(state[n : n + 1]) for n in range(len(state))]
        seed = int(rng.integers(2**32))
        replies: list[Any] = []
        if self._given_up_for:
            replies += [self._given_up_for] * len(state)
        while len(replies) < len(state):
            try:
                self._collect(batches[len(replies) :], seed, replies)
            except LostError as error:
                self._losses += 1
                replies.append(str(error))
                if self._losses >= PATIENCE:  # a player that always hangs would otherwise hold everyone up for hours
                    replies += [str(error)] * (len(state) - len(replies))
                    if not self._has_answered:
                        self._given_up_for = str(error)
        return np.array([self._judged(reply, state, n) for n, reply in enumerate(replies)])

    def reason_at(self, position: State) -> str:
        """Return what the player did when it forfeited a game in this position."""
        return self._reasons[int(fingerprints(position)[0])]

    def _collect(self, batches: list[Any], seed: int, replies: list[Any]) -> None:
        if not self.process.is_running:
            self._start()
        self.process.ask(batches, self._seconds, seed)
        for _ in batches:
            replies.append(self.process.receive(self._seconds, f"took more than {self._seconds:g} s over a move"))
            self._losses, self._has_answered = 0, True

    def _start(self) -> None:
        """Start the player, and make a practice call in which it may compile. If that hangs, there is no second."""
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


class RecordedGames(GamesInProgress):
    """Games in progress side by side, which leave a Record each if `recording`.

    A file cannot hold the positions of an opaque game, and repeats its chance from a seed. So such a game draws its
    chance as a Record does, from a seed of its own. It does so even if nothing is recorded, to give the same results.
    """

    def __init__(self, game: Game, count: int, rng: Rng, recording: bool = False) -> None:
        super().__init__(game, 1 if game.is_opaque else count, rng)
        self._seeds = np.zeros(count, int)
        if game.is_opaque:
            self._seeds = rng.spawn(1)[0].integers(2**31, size=count)
            self.begin(joined([Record.new(game, seed).states[0] for seed in self._seeds.tolist()]))
        self.records: list[Record] = []
        if recording:
            self.records = [Record([self.state[n : n + 1]], seed=seed) for n, seed in enumerate(self._seeds.tolist())]

    def open(self, moves: int) -> None:
        super().open(moves)
        for record in self.records:
            record.random_moves = len(record.actions)

    def select(self, games: Array) -> None:
        """Go on with these games alone. One that is named twice is copied."""
        self.state, self.rewards, self.lengths = self.state[games], self.rewards[games], self.lengths[games]
        self.openers, self.forfeited, self._seeds = self.openers[games], self.forfeited[games], self._seeds[games]
        if self.records:
            self.records = [self.records[n].first(len(self.records[n].actions)) for n in games]

    def _step(self, games: Array, actions: Array) -> State:
        # A game that cannot rewind, such as an environment, has kept its own chance since its start.
        if not self.game.is_opaque or not self.game.rewinds:
            return super()._step(games, actions)
        after = []
        for n, action in zip(games.tolist(), actions, strict=True):
            chance = Record.chance(int(self._seeds[n]), int(self.lengths[n]) + 1)
            after.append(self.game.step(self.state[n : n + 1], np.array([action]), chance))
        return limited(self.game, joined(after), self.lengths[games] + 1)

    def _keep(self, games: Array, actions: Array, after: State) -> None:
        super()._keep(games, actions, after)
        if self.records:
            for row, n in enumerate(games.tolist()):
                self.records[n].add(int(actions[row]), after[row : row + 1])


class GameFolder:
    """The folder of `--save`. It is made when the first match is over."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"cannot keep the games in {path}: it is a file")
        if path.is_dir() and any(not entry.name.startswith(".") for entry in path.iterdir()):
            raise InputError(f"cannot keep the games in {path}: it is not empty; name a new folder")
        if not next(parent for parent in path.absolute().parents if parent.exists()).is_dir():
            raise InputError(f"cannot keep the games in {path}: a file is in its way")
        self._path = path.absolute()
        self._stems: set[str] = set()

    def keep(self, game: Game, names: Sequence[str], records: Sequence[Record], forfeits: Sequence[str]) -> None:
        """Write one match. Its players change seats after each game."""
        self._path.mkdir(parents=True, exist_ok=True)
        stem, digits = self._free_stem(names), len(str(len(records)))
        for n, (record, forfeit) in enumerate(zip(records, forfeits, strict=True)):
            progress.report()
            opener = int(record.states[0].to_move[0])
            text = record_text(game, record, names[::-1] if (n + opener) % 2 else names, forfeit)
            file = self._path / f"{stem}-{n + 1:0{digits}}{'-forfeit' if forfeit else ''}.txt"
            file.write_bytes(text.encode())

    def _free_stem(self, names: Sequence[str]) -> str:
        """Return a stem such as `ada-vs-bob`. Some systems take names that differ only in case for the same."""
        words = [re.sub(r"\W+", "_", name).strip("_")[:_LONGEST_NAME] or "_" for name in names]
        stem = wanted = "-vs-".join(words)
        copies = 1
        while stem.casefold() in self._stems:
            copies += 1
            stem = f"{wanted}~{copies}"
        self._stems.add(stem.casefold())
        return stem
