from dqn_games.games.encoders import planes_of  # noqa: F401 MOVED
