"""A sitting: games between people and players, as the window, the terminal and the recorder all see them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dqn_games.arrays import Array
from dqn_games.evaluation.review import Review, review
from dqn_games.games.contract import Game, Player, State
from dqn_games.players.agent import Agent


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
    score: float = 0.0  # the first seat's rewards so far


class Sitting:
    def __init__(self, game: Game, sides: list[Side], seed: int | None) -> None:
        """There are always two sides, in seat order. In a one-player game the second sits out."""
        self.game, self.sides = game, sides
        self._game_rng, self._player_rng, self._hint_rng = np.random.default_rng(seed).spawn(3)
        self.draws, self.finished, self.best = 0, 0, 0.0
        self.on_change: Callable[[Sitting], None] = lambda sitting: None
        self.new_game()

    @property
    def state(self) -> State:
        return self.history[-1].state

    @property
    def over(self) -> bool:
        return bool(self.state.done[0])

    @property
    def mover(self) -> Side:
        return self.sides[int(self.state.to_move[0])]

    @property
    def watching(self) -> bool:
        return all(side.player for side in self.sides[: self.game.players])

    @property
    def agent(self) -> Agent | None:
        """Whose Q-values are shown: the mover's if it has any, else the other side's."""
        return next((side.player for side in (self.mover, *self.sides) if isinstance(side.player, Agent)), None)

    def new_game(self) -> None:
        self.history = [Moment(self.game.start(1, self._game_rng))]
        self.on_change(self)

    def swap(self) -> None:
        """Change seats and start again, or hand a one-player game to the other side as it stands."""
        self.sides.reverse()
        if self.game.players == 2 or self.over:
            self.new_game()

    def is_legal(self, action: int) -> bool:
        return 0 <= action < self.game.actions and bool(self.state.legal[0, action])

    def play(self, action: int) -> None:
        last = self.history[-1]
        after = self.game.step(last.state, np.array([action]), self._game_rng)
        self.history.append(Moment(after, action, last.state, last.score + float(after.rewards[0, 0])))
        if self.over:
            self._count(1)
        self.on_change(self)

    def undo(self) -> bool:
        """Go back to the person's previous turn, if there was one."""
        turns = [n for n, moment in enumerate(self.history[:-1]) if not self.sides[moment.state.to_move[0]].player]
        if not turns:
            return False
        if self.over:
            self._count(-1)
        del self.history[turns[-1] + 1 :]
        self.on_change(self)
        return True

    # The next three return slow work as a function, which a window runs on another thread.

    def thinking(self) -> Callable[[], int]:
        player, state = self.mover.player, self.state
        assert player is not None
        return lambda: int(player.choose(state, self._player_rng)[0])

    def hinting(self) -> Callable[[], int]:
        agent, state = self.agent, self.state
        adviser = replace(agent, epsilon=0.0) if agent else next(side.player for side in self.sides if side.player)
        return lambda: int(adviser.choose(state, self._hint_rng)[0])

    def reviewing(self) -> Callable[[], Review | None]:
        states = [moment.state for moment in self.history[:-1]]
        actions = [moment.action for moment in self.history if moment.action is not None]
        return lambda: review(self.game, states, actions, self.agent)

    def q_values(self, state: State) -> Array | None:
        """[A], NaN for an illegal move. None without an agent, or once the game is over."""
        if self.agent is None or state.done[0]:
            return None
        return np.where(state.legal[0], self.agent.values(state)[0], np.nan)

    def result(self) -> str:
        score, moves = self.history[-1].score, len(self.history) - 1
        if self.game.players == 1:
            return f"{self.sides[0].name} scored {score:,.10g} in {moves:,} moves"
        if not score:
            return f"A draw after {moves} moves"
        return f"{self.sides[score < 0].name} won in {moves} moves, playing {'second' if score < 0 else 'first'}"

    def _count(self, change: int) -> None:
        score = self.history[-1].score
        self.finished += change
        self.best = max(self.best, score)
        if score:
            self.sides[score < 0].wins += change
        else:
            self.draws += change


def move_name(game: Game, action: int) -> str:
    return game.move_labels[action] if game.move_labels else str(action + 1)
