from dqn_games.players.names import latest_run, shipped_presets  # noqa: F401 MOVED
