from dqn_games.environments.names import title_of  # noqa: F401 MOVED
