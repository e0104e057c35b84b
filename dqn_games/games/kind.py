from dqn_games.games.game import plain_name  # noqa: F401 MOVED
