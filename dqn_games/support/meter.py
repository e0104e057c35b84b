from dqn_games.support.progress import _QUIET_SECONDS, Meter, open_meter, waiting  # noqa: F401 MOVED
