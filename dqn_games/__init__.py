"""Deep Q-Networks for board games and video games. The names in `__all__` are the whole public surface."""

# ruff: noqa: E402
import os

from dqn_games.support.process import guard_imports, prepare_tensorflow

guard_imports()
prepare_tensorflow()

from dqn_games.api import analyze, compare, evaluate, load_agent, plot, tournament, train
from dqn_games.export import connect4_env, register_with_gymnasium
from dqn_games.games.game import Game, State, Symmetry
from dqn_games.learners.dqn import DQN

__all__ = [
    "DQN",
    "Game",
    "State",
    "Symmetry",
    "analyze",
    "compare",
    "connect4_env",
    "evaluate",
    "load_agent",
    "plot",
    "tournament",
    "train",
]

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # stdout is for results
register_with_gymnasium()
