"""Keeps a tournament's games, each as a file that dqn-analyze and dqn-play open."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dqn_games.evaluation.matches import GamesInProgress
from dqn_games.games.contract import OpaqueGame
from dqn_games.games.game import Game, State
from dqn_games.games.moves import joined, limited
from dqn_games.games.record import Record
from dqn_games.play.saved_game import record_text
from dqn_games.support import progress
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError

_LONGEST_NAME = 25  # characters of an entry's name in a file's; each can take four of a file name's 255 bytes


class RecordedGames(GamesInProgress):
    """Games in progress side by side, which leave a Record each if `recording`.

    A file cannot hold the positions of an opaque game, and repeats its chance from a seed. So such a game draws its
    chance as a Record does, from a seed of its own. It does so even if nothing is recorded, to give the same results.
    """

    def __init__(self, game: Game, count: int, rng: Rng, recording: bool = False) -> None:
        is_opaque = isinstance(game, OpaqueGame)
        super().__init__(game, 1 if is_opaque else count, rng)
        self._seeds = np.zeros(count, int)
        if is_opaque:
            self._seeds = rng.spawn(1)[0].integers(2**31, size=count)
            self.state = joined([Record.new(game, seed).states[0] for seed in self._seeds.tolist()])
            self.rewards, self.lengths = np.zeros((count, game.players)), np.zeros(count, int)
            self.openers = self.state.to_move.copy()
        self.records: list[Record] = []
        if recording:
            self.records = [Record([self.state[n : n + 1]], seed=seed) for n, seed in enumerate(self._seeds.tolist())]
        self._tried = np.zeros(count, int)  # each game's latest action, which an opening may yet take back

    def open(self, moves: int) -> None:
        super().open(moves)
        for record in self.records:
            record.random_moves = len(record.actions)

    def select(self, games: Array) -> None:
        """Go on with these games alone. One that is named twice is copied."""
        self.state, self.rewards, self.lengths = self.state[games], self.rewards[games], self.lengths[games]
        self._seeds, self._tried, self.openers = self._seeds[games], self._tried[games], self.openers[games]
        if self.records:
            self.records = [self.records[n].first(len(self.records[n].actions)) for n in games]

    def _step(self, games: Array, actions: Array) -> State:
        self._tried[games] = actions
        # A game that cannot rewind, such as an environment, has kept its own chance since its start.
        if not isinstance(self.game, OpaqueGame) or not self.game.rewinds:
            return super()._step(games, actions)
        after = []
        for n in games.tolist():
            chance = Record.chance(int(self._seeds[n]), int(self.lengths[n]) + 1)
            after.append(self.game.step(self.state[n : n + 1], self._tried[n : n + 1], chance))
        return limited(self.game, joined(after), self.lengths[games] + 1)

    def _keep(self, games: Array, after: State) -> None:
        super()._keep(games, after)
        if self.records:
            for row, n in enumerate(games.tolist()):
                self.records[n].add(int(self._tried[n]), after[row : row + 1])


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
        """Such as `ada-vs-bob`. Some systems take names that differ only in case for the same."""
        words = [re.sub(r"\W+", "_", name).strip("_")[:_LONGEST_NAME] or "_" for name in names]
        stem = wanted = "-vs-".join(words)
        copies = 1
        while stem.casefold() in self._stems:
            copies += 1
            stem = f"{wanted}~{copies}"
        self._stems.add(stem.casefold())
        return stem
