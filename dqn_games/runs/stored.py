from dqn_games.runs.checkpoint import (
    config_of,  # noqa: F401 MOVED
    load_weights,  # noqa: F401 MOVED
    origin_of,  # noqa: F401 MOVED
    steps_of,  # noqa: F401 MOVED
    updates_of,  # noqa: F401 MOVED
    weights_only,  # noqa: F401 MOVED
)
