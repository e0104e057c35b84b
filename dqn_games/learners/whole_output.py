from dqn_games.learners.fit import with_targets  # noqa: F401 MOVED
