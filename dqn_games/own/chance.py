"""This is the old name of the lock in `calls.py`."""

from dqn_games.own import calls

shared_generators = calls._shared_generators
