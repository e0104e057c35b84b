from dqn_games.training.evaluations import performance  # noqa: F401 MOVED
