"""A session is a series of games between people and players. The window, the terminal and recordings all show one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dqn_games.evaluation.tables import counted
from dqn_games.games.game import Game, Player, State
from dqn_games.games.moves import backup, make_moves
from dqn_games.games.notation import write_moves
from dqn_games.games.record import Record
from dqn_games.play.review import Review, review
from dqn_games.players.agent import Agent, NamedPlayer
from dqn_games.players.names import AgentLike, default_agent, latest_run, open_player, shipped_presets
from dqn_games.players.search.tree import playouts
from dqn_games.runs.games import DEFAULT_GAME, load_game
from dqn_games.support.arrays import Array, Rng
from dqn_games.support.errors import InputError, notice, say

YOU = "You"
_HINT_PLAYOUTS = 1000
_MOST_MOVES_PRINTED = 2000


@dataclass(eq=False)
class Side:
    name: str
    player: NamedPlayer | None = None  # None is a person


class _Sampler(NamedTuple):
    """Where there is no agent, the hint is the move after which random games go best."""

    game: Game

    def choose(self, state: State, rng: Rng) -> Array:
        legal = np.flatnonzero(state.legal[0])
        actions = legal.repeat(1 + _HINT_PLAYOUTS // len(legal))
        moves = make_moves(self.game, state, np.zeros(len(actions), int), actions, rng)
        going = ~moves.after.done
        later = np.zeros(len(actions))
        later[going] = playouts(self.game, moves.after[going], rng)
        returns = backup(moves.rewards, moves.signs, later).reshape(len(legal), -1)
        return legal[[returns.mean(axis=1).argmax()]]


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
        """`sides` are in the order of play. A one-player game may have a second side, which waits to take over.

        `opening` makes the first game from a seed, or `every_game`. `adviser` gives values where no side can.
        """
        self.game, self.sides, self._adviser = game, sides, adviser
        self._game_rng, self._player_rng, self._hint_rng = np.random.default_rng(seed).spawn(3)
        self.winners: list[Side | None] = []  # of each finished game; None is a draw
        self.scores: list[float] = []  # the first player's, in each finished game
        self.on_change: Callable[[], None] = lambda: None
        self._shelved: list[tuple[Record, list[Side], int]] = []  # unfinished games that a new one has replaced
        self._opening = opening or partial(Record.new, game)
        self.record = self._opening(self._seed())
        self.sides[: game.players] = self.record.by_player(sides)  # from here on, `to_move` indexes them
        self._opening_moves = len(self.record.actions) if every_game else 0
        if self.over or not every_game:
            self._opening = partial(Record.new, game)
        self._changed()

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
    def people(self) -> int:
        """How many of the seats are taken by a person."""
        return sum(side.player is None for side in self.sides[: self.game.players])

    @property
    def watching(self) -> bool:
        return self.people == 0

    @property
    def persons_turn(self) -> bool:
        return not self.over and self.mover.player is None

    @property
    def agent(self) -> Agent | None:
        """The agent whose Q-values are shown: the mover if it is one, or else another side, or else the adviser."""
        players = (side.player for side in (self.mover, *self.sides))
        return next((player for player in players if isinstance(player, Agent)), self._adviser)

    def is_legal(self, action: int) -> bool:
        return 0 <= action < self.game.actions and bool(self.state.legal[0, action])

    def play(self, action: int, outcome: State | None = None) -> None:
        """Make a move. If the game is really played elsewhere, `outcome` is the position that it led to there."""
        if outcome is None:
            self.record.play(self.game, action)
        else:
            self.record.add(action, outcome)
        self._changed()

    def set_up(self, state: State) -> None:
        """Go on from another position. `undo` brings back the present one."""
        self._shelved.append((self.record, list(self.sides), self._opening_moves))
        self.record, self._opening_moves = Record([state]), 0
        self._changed()

    def new_game(self, swap_seats: bool = False) -> None:
        """The side that opened the last game opens this one too, unless they `swap_seats`."""
        if not self.over and self._persons_moves(self._opening_moves):
            self._shelved.append((self.record, list(self.sides), self._opening_moves))
        last = self.record
        try:
            self.record = self._opening(self._seed())
        except InputError:  # this time, chance has made one of the opening's moves impossible
            self.record = self._opening(last.seed)
        if swap_seats:
            self.sides.reverse()
        if self.record.opener != last.opener:
            self.sides.reverse()
        self._opening_moves = len(self.record.actions)
        self._changed(worth_saving=False)

    def swap(self) -> None:
        """Change seats and start again, or hand a one-player game to the other side as it stands."""
        if self.game.players > 1 or self.over:
            self.new_game(swap_seats=True)
        else:
            self.sides.reverse()

    def undo(self) -> str | None:
        """Go back to a person's previous turn, which may be in the game before, or return why that cannot be done."""
        if not self.game.rewinds:
            return f"A move cannot be taken back in {self.game.name}."
        turns = self._persons_moves()
        brings_back = bool(self._shelved) and not self._persons_moves(self._opening_moves)
        if not turns and not brings_back:
            return "There is no move to undo."
        if self.over:
            del self.winners[-1], self.scores[-1]
        if brings_back:
            self.record, self.sides[:], self._opening_moves = self._shelved.pop()
        else:
            self.record = self.record.first(turns[-1])
            self._opening_moves = min(self._opening_moves, turns[-1])
        self._changed()
        return None

    def remark_on(self, action: int) -> str:
        """Return words for a person whose opponent is about to make this move, if it is a random one."""
        player = self.mover.player
        if self.watching or not isinstance(player, Agent) or not player.epsilon or player.search:
            return ""
        if action == player.best(self.state)[0]:
            return ""
        return f"{self.mover.name} chose that move at random, as it does {player.epsilon:.0%} of the time."

    def overrules_q(self, hint: int) -> bool:
        """Return whether a search has found a better move than the one with the highest Q-value."""
        q = q_values(self.agent, self.state)
        return q is not None and bool(q[hint] < np.nanmax(q))

    # The next three return slow work as a function, which a window runs on another thread.

    def thinking(self) -> Callable[[], int]:
        player, state = self.mover.player, self.state
        assert player is not None
        return lambda: int(player.choose(state, self._player_rng)[0])

    def hinting(self) -> Callable[[], int] | None:
        """Return None if there is nobody to ask."""
        players: list[Player] = [side.player for side in self.sides if side.player and side.player.name != "random"]
        if self.agent:
            players = [replace(self.agent, epsilon=0.0)]
        elif not players and self.game.players > 1:
            players = [_Sampler(self.game)]
        state = self.state
        return (lambda: int(players[0].choose(state, self._hint_rng)[0])) if players else None

    def reviewing(self) -> Callable[[], Review | None]:
        return partial(review, self.game, self.record, self.agent and replace(self.agent, search=0))

    def print_result(self) -> None:
        is_long = len(self.record.actions) > _MOST_MOVES_PRINTED
        moves = "too many to print; --save keeps them" if is_long else write_moves(self.game, self.record)
        say(f"Game {len(self.scores)}: {result(self.record, self.names)}.")
        say(f"Moves: {moves}")

    def _persons_moves(self, first: int = 0) -> list[int]:
        """Return the places in the record, from `first` on, of the moves that a person's side made."""
        movers = [self.sides[state.to_move[0]] for state in self.record.states[:-1]]
        return [n for n in range(first, len(movers)) if movers[n].player is None]

    def _seed(self) -> int:
        return int(self._game_rng.integers(2**32))

    def _changed(self, worth_saving: bool = True) -> None:
        if worth_saving:
            self.latest = self.record, self.names  # what --save writes: a new game replaces it only with its first move
        if self.over:
            winner = self.record.winner if self.game.players > 1 else None
            self.winners.append(None if winner is None else self.sides[winner])
            self.scores.append(float(self.record.scores[0]))
        self.on_change()


def open_or_default(agent: AgentLike | None, game: Game | None, search: int, or_baseline: bool = False) -> NamedPlayer:
    """Open the AGENT that the user named, or else the default one.

    A saved game must open even if no agent was trained for it, so it is given `or_baseline`.
    """
    if agent is not None:
        return open_player(agent, game, search)
    if game is None or search or not or_baseline:
        game = game or load_game(DEFAULT_GAME)
        return open_player(default_agent(game), game, search)
    if latest_run(game) or shipped_presets(game.name):
        player = open_player(default_agent(game), game)
        if player.game.board_title == game.board_title:
            return player
    baseline = "mcts:100" if game.players > 1 else "random"
    notice(f"No agent is trained for this game and board, so the baseline {baseline} is used; --agent chooses another.")
    return open_player(baseline, game)


def q_values(agent: Agent | None, state: State) -> Array | None:
    """Return Q [A], with NaN for an illegal move. There is none without an agent, or once the game is over."""
    if agent is None or state.over[0]:
        return None
    return np.where(state.legal[0], agent.values(state)[0], np.nan)


def result(record: Record, names: Sequence[str]) -> str:
    """Say how a finished game ended."""
    moves = counted(len(record.actions), "move")
    cut = ", cut short at the move limit" if record.states[-1].truncated[0] else ""
    if len(record.scores) == 1:
        return f"{names[0]} scored {round(record.scores[0], 6):,.10g} in {moves}{cut}"
    if record.winner is None:
        return f"A draw after {moves}{cut}"
    seat = ("first", "second")[record.seat(record.winner)]
    return f"{names[record.winner]} won in {moves}, playing {seat}"
