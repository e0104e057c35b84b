from dqn_games.evaluation.compare import compare_seeds  # noqa: F401 MOVED
