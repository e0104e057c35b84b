"""The moves of games in progress. A λ-return looks forward, so a move waits here until the later ones are known."""

import numpy as np

from dqn_games.support.arrays import Array, NestedDict


class WaitingMoves:
    """What is noted of each game's latest moves, as an array [games, capacity, ...] for each name."""

    def __init__(self, examples: dict[str, Array], games: int, capacity: int) -> None:
        """`examples` gives the shape and type of what is noted of one move."""
        self._columns = {name: np.zeros((games, capacity, *one.shape), one.dtype) for name, one in examples.items()}
        self._games, self._capacity = np.arange(games), capacity
        self._lengths = np.zeros(games, int)

    @property
    def at_last_move(self) -> Array:
        """bool [games]: the move being made is the last that there is room for."""
        return np.asarray(self._lengths == self._capacity - 1)

    def note(self, **columns: Array) -> None:
        """Note something [games, ...] about the move being made."""
        for name, column in columns.items():
            self._columns[name][self._games, self._lengths] = column

    def noted(self, name: str) -> Array:
        """Return what was noted about the move being made."""
        return np.asarray(self._columns[name][self._games, self._lengths])

    def end_move(self) -> None:
        self._lengths += 1

    def take(self, games: Array) -> dict[str, Array]:
        """Remove the moves of the games that `games` marks, and return them in order, one game after another."""
        filled = np.arange(self._capacity) < self._lengths[:, None]
        taken = np.nonzero(filled & games[:, None])
        self._lengths[games] = 0
        return {name: column[taken] for name, column in self._columns.items()}

    def get_state(self) -> NestedDict:
        return {"columns": dict(self._columns), "lengths": self._lengths}

    def set_state(self, state: NestedDict) -> None:
        for name, column in self._columns.items():
            column[:] = state["columns"][name]
        self._lengths[:] = state["lengths"]


def from_format_1(agent: NestedDict, gamma: float, every_move: bool) -> NestedDict:
    """Return the state of a `ReturnsLearner`, given that of a `full_width`, `lookahead` or `cells` learner.

    This is the only code that knows how releases up to 87f5707 stored those.
    """
    agent = dict(agent)
    if "recent" in agent:  # lookahead and cells
        columns, opening = agent.pop("recent"), agent.pop("opening")
        games, horizon = columns["action"].shape
        agent["waiting"] = {"columns": columns, "lengths": np.full(games, agent.pop("moves") % horizon)}
        return {**agent, "opening": opening, "serious": np.zeros(games, bool)}

    # full_width stored only the targets, since a move that does not end a duel pays nothing and passes the turn.
    old = agent.pop("games")
    played = np.take_along_axis(old["targets"], old["action"][:, :, None], axis=2)[:, :, 0]
    zeros = np.zeros(played.shape)
    columns = {"board": old["board"], "action": old["action"], "played": played, "best": old["targets"].max(axis=2)}
    if every_move:
        columns |= {"targets": old["targets"], "target": played, "reward": zeros, "discount": zeros - gamma}
    else:
        # The one move that has a target keeps it as its return. Only a Q for each cell depends on the seat.
        columns |= {"seat": zeros, "reward": played, "discount": zeros}
        if fields := agent["replay"]["fields"]:
            actions, returns = fields["targets"].argmax(axis=1), fields["targets"].max(axis=1)
            fields = {"board": fields["board"], "seat": np.zeros_like(actions), "action": actions, "return": returns}
            agent["replay"] = {**agent["replay"], "fields": fields}
    agent["waiting"] = {"columns": columns, "lengths": old["length"]}
    return {**agent, "opening": old["opening"] - old["length"], "serious": old["opening"] == -1}
