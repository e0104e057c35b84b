from dqn_games.training.observers import ProgressReport  # noqa: F401 MOVED
