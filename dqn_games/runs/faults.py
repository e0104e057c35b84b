from dqn_games.runs.settings import (
    SECTIONS,  # noqa: F401 MOVED
    kinds_of,  # noqa: F401 MOVED
)
