from dqn_games.players.names import imports_code, split_label  # noqa: F401 MOVED
