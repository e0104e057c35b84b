from dqn_games.runs.own_code import NetworkLike  # noqa: F401 MOVED
