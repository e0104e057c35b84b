"""Deep Q-Networks for Connect Four and 2048. The names in `__all__` are the whole public surface."""

import os

from dqn_games.games.contract import Game, State
from dqn_games.players.loading import load_agent

__all__ = ["Game", "State", "load_agent"]

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # stdout is for results
