"""This is the old name of the lock in `calls.py`."""

from dqn_games.own import calls
from dqn_games.own.calls import seeded  # noqa: F401 MOVED

shared_generators = calls._shared_generators
