from dqn_games.export import connect4_env, register_with_gymnasium  # noqa: F401 MOVED
