from dqn_games.evaluation.compare import chance_text, meanings  # noqa: F401 MOVED
