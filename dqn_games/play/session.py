"""A session: games between people and players, as the window, the terminal and the recorder all see them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dqn_games.games.game import Game, Player, State
from dqn_games.games.moves import backup, make_moves
from dqn_games.games.notation import write_moves
from dqn_games.games.record import Record
from dqn_games.play.review import Review, review
from dqn_games.players.agent import Agent
from dqn_games.players.baselines import RandomPlayer
from dqn_games.players.search.tree import playouts
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError

YOU = "You"
_HINT_PLAYOUTS = 1000
_MOST_MOVES_PRINTED = 2000


@dataclass
class Side:
    name: str
    player: Player | None = None  # None is a person
    wins: int = 0


class Moment(NamedTuple):
    """One game's state, and how it came about."""

    state: State
    action: int | None = None
    before: State | None = None
    score: float = 0.0  # the rewards so far of the player whose `to_move` is 0
    opener: int = 0

    @classmethod
    def of(cls, record: Record, moves: int | None = None) -> "Moment":
        """After so many moves; by default, all."""
        n = len(record.actions) if moves is None else moves
        if not n:
            return cls(record.states[0], opener=record.opener)
        score = round(float(record.totals[n][0]), 6)
        return cls(record.states[n], record.actions[n - 1], record.states[n - 1], score, record.opener)


class _Sampler(NamedTuple):
    """Hints where there is no agent: the move after which random games go best. One batch, so it is quick."""

    game: Game

    def choose(self, state: State, rng: Rng) -> Array:
        legal = np.flatnonzero(state.legal[0])
        actions = legal.repeat(1 + _HINT_PLAYOUTS // len(legal))
        moves = make_moves(self.game, state, np.zeros(len(actions), int), actions, rng)
        later, going = np.zeros(len(actions)), ~moves.after.done
        later[going] = playouts(self.game, moves.after[going], rng)
        return legal[[backup(moves.rewards, moves.signs, later).reshape(len(legal), -1).mean(axis=1).argmax()]]


class PlaySession:
    def __init__(
        self,
        game: Game,
        sides: list[Side],
        seed: int | None,
        opening: Callable[[int], Record] | None = None,
        every_game: bool = False,
        adviser: Agent | None = None,
    ) -> None:
        """There are always two sides, in the order of play. In a one-player game the second sits out.

        `opening` makes the first game from a seed, or `every_game`. `adviser` gives values where no side can.
        """
        self.game, self.sides, self._adviser = game, sides, adviser
        self._game_rng, self._player_rng, self._hint_rng = np.random.default_rng(seed).spawn(3)
        self.draws, self.finished, self.changes = 0, 0, 0
        self.scores: list[float] = []  # the first seat's, in each finished game
        self.on_change: Callable[[PlaySession], None] = lambda session: None
        self._shelved: list[tuple[Record, list[Side], int]] = []  # unfinished games that a new one has replaced
        self._opening = opening or partial(Record.new, game)
        self.record = self._opening(self._seed())
        self.sides[: game.players] = self.record.by_player(sides)  # from here on, `to_move` indexes them
        self._opening_moves = len(self.record.actions) if every_game else 0
        if self.over or not every_game:
            self._opening = partial(Record.new, game)
        self._changed()
        self.latest = self.record, self.names  # the last game that had a move, and who played it

    @property
    def state(self) -> State:
        return self.record.states[-1]

    @property
    def over(self) -> bool:
        return self.record.over

    @property
    def names(self) -> list[str]:
        return [side.name for side in self.sides]

    @property
    def mover(self) -> Side:
        return self.sides[int(self.state.to_move[0])]

    @property
    def watching(self) -> bool:
        return all(side.player for side in self.sides[: self.game.players])

    @property
    def agent(self) -> Agent | None:
        """Whose Q-values are shown: the mover's if it has any, else the other side's."""
        players = (side.player for side in (self.mover, *self.sides))
        return next((player for player in players if isinstance(player, Agent)), self._adviser)

    def new_game(self) -> None:
        self._shelve()
        self._begin()

    def _shelve(self) -> None:
        """Keep a person's unfinished game, so that `undo` can bring it back."""
        if not self.over and self._persons_moves(self._opening_moves):
            self._shelved.append((self.record, list(self.sides), self._opening_moves))

    def _persons_moves(self, first: int = 0) -> list[int]:
        """The places in the record, from `first` on, of the moves that a person's side made."""
        movers = [self.sides[state.to_move[0]] for state in self.record.states[:-1]]
        return [n for n in range(first, len(movers)) if movers[n].player is None]

    def _begin(self) -> None:
        """Start a game. The side that opened the last game opens this one too."""
        opener = self.record.opener
        try:
            self.record = self._opening(self._seed())
        except InputError:  # this time, chance has made one of the opening's moves impossible
            self.record = self._opening(self.record.seed)
        if self.record.opener != opener:
            self.sides.reverse()
        self._opening_moves = len(self.record.actions)
        self._changed()

    def swap(self) -> None:
        """Change seats and start again, or hand a one-player game to the other side as it stands."""
        starts_again = self.game.players == 2 or self.over
        if starts_again:
            self._shelve()
        self.sides.reverse()
        self.changes += 1
        if starts_again:
            self._begin()

    def is_legal(self, action: int) -> bool:
        return 0 <= action < self.game.actions and bool(self.state.legal[0, action])

    def play(self, action: int) -> None:
        self.record.play(self.game, action)
        self.latest = self.record, self.names
        self._changed()

    def undo(self) -> str | None:
        """Go back to a person's previous turn, which may be in the game before, or return why that cannot be done."""
        if not self.game.rewinds:
            return f"A move cannot be taken back in {self.game.name}."
        turns = self._persons_moves()
        brings_back = bool(self._shelved) and not self._persons_moves(self._opening_moves)
        if not turns and not brings_back:
            return "There is no move to undo."
        if self.over:
            self._count(-1)
        if brings_back:
            self.record, self.sides[:], self._opening_moves = self._shelved.pop()
        else:
            self.record = self.record.first(turns[-1])
            self._opening_moves = min(self._opening_moves, turns[-1])
        self.latest = self.record, self.names
        self._changed()
        return None

    def remark_on(self, action: int) -> str:
        """Words for a person whose opponent is about to make this move, if it is a random one in place of its best."""
        player = self.mover.player
        if self.watching or not isinstance(player, Agent) or not player.epsilon or player.search:
            return ""
        if action == player.best(self.state)[0]:
            return ""
        return f"{self.mover.name} chose that move at random, as it does {player.epsilon:.0%} of the time."

    def overrules_q(self, hint: int) -> bool:
        """Whether a search has found a better move than the one with the highest Q-value."""
        q = q_values(self.agent, self.state)
        return q is not None and bool(q[hint] < np.nanmax(q))

    # The next three return slow work as a function, which a window runs on another thread.

    def thinking(self) -> Callable[[], int]:
        player, state = self.mover.player, self.state
        assert player is not None
        return lambda: int(player.choose(state, self._player_rng)[0])

    def hinting(self) -> Callable[[], int] | None:
        """None if there is nobody to ask."""
        others = [side.player for side in self.sides if side.player and not isinstance(side.player, RandomPlayer)]
        if self.agent:
            others = [replace(self.agent, epsilon=0.0)]
        elif not others and self.game.players == 2:
            others = [_Sampler(self.game)]
        state = self.state
        return (lambda: int(others[0].choose(state, self._hint_rng)[0])) if others else None

    def reviewing(self) -> Callable[[], Review | None]:
        record, agent = self.record, self.agent and replace(self.agent, search=0)
        return lambda: review(self.game, record, agent)

    def report(self) -> list[str]:
        """The lines to print when a game is over."""
        long = len(self.record.actions) > _MOST_MOVES_PRINTED
        moves = "too many to print; --save keeps them" if long else write_moves(self.game, self.record)
        return [f"Game {self.finished}: {result(self.record, self.names)}.", f"Moves: {moves}"]

    def _seed(self) -> int:
        return int(self._game_rng.integers(2**32))

    def _changed(self) -> None:
        if self.over:
            self._count(1)
        self.changes += 1
        self.on_change(self)

    def _count(self, change: int) -> None:
        self.finished += change
        self.scores[self.finished - (change > 0) :] = [float(self.record.scores[0])] * (change > 0)
        if self.record.winner is None:
            self.draws += change
        else:
            self.sides[self.record.winner].wins += change


def q_values(agent: Agent | None, state: State) -> Array | None:
    """[A], NaN for an illegal move. None without an agent, or once the game is over."""
    if agent is None or state.over[0]:
        return None
    return np.where(state.legal[0], agent.values(state)[0], np.nan)


def result(record: Record, names: Sequence[str]) -> str:
    """Of a game that is over."""
    moves = f"{len(record.actions):,} move{'s' * (len(record.actions) != 1)}"
    cut = ", cut short at the move limit" if record.states[-1].truncated[0] else ""
    if len(record.scores) == 1:
        return f"{names[0]} scored {round(record.scores[0], 6):,.10g} in {moves}{cut}"
    if record.winner is None:
        return f"A draw after {moves}{cut}"
    return f"{names[record.winner]} won in {moves}, playing {('first', 'second')[record.seat(record.winner)]}"
