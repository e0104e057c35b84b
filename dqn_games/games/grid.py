from dqn_games.games.board import COLUMN, TURNS, grid_of  # noqa: F401 MOVED
from dqn_games.games.board import Board as Grid  # noqa: F401 MOVED
