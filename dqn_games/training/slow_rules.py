from dqn_games.training.observers import SlowRulesNotice  # noqa: F401 MOVED
