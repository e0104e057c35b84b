from dqn_games.learners.self_play import Tally  # noqa: F401 MOVED
