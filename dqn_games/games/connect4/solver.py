from dqn_games.games.connect4.analysis import Solver  # noqa: F401 MOVED
