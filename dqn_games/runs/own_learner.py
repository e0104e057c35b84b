from dqn_games.runs.own_code import (
    LearnerLike,  # noqa: F401 MOVED
    try_out,  # noqa: F401 MOVED
)
