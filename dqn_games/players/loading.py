"""`load_agent`, which imports nothing heavy until it is called."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dqn_games.players.agent import Agent


def load_agent(agent: str | os.PathLike[str], game: str | None = None, search: int = 0) -> "Agent":
    """Open `RUN`, `RUN:best`, `pretrained` or `pretrained:PRESET`, for `q_values(boards)` and `act(boards)`.

    `game` is "connect4", "2048" or "FILE.py:Class"; it defaults to the agent's own, else "connect4".
    `search` is the number of positions that `act` may evaluate for a move. Bad input raises ValueError.
    """
    from dqn_games.games.names import load_game
    from dqn_games.players.names import open_agent

    return open_agent(os.fspath(agent), None if game is None else load_game(str(game)), search)
