from dqn_games.training.evaluations import Checkups  # noqa: F401 MOVED
