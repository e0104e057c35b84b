from dqn_games.games.board import Place, action_labels, column_letters  # noqa: F401 MOVED
from dqn_games.games.board import board_of as layout_of  # noqa: F401 MOVED
