from dqn_games.runs.build import memory_available  # noqa: F401 MOVED
