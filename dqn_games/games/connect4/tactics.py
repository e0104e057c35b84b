from dqn_games.games.connect4.analysis import Tactics  # noqa: F401 MOVED
