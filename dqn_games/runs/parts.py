from dqn_games.runs.build import (
    EVALUATION_STREAM,  # noqa: F401 MOVED
    make_game,  # noqa: F401 MOVED
    make_learners,  # noqa: F401 MOVED
    make_self_play,  # noqa: F401 MOVED
    stream,  # noqa: F401 MOVED
)
