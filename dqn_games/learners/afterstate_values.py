from dqn_games.learners.afterstate import (
    AfterstateQ,  # noqa: F401 MOVED
    NeuralValue,  # noqa: F401 MOVED
)
