from dqn_games.learners.replay import PrioritisedReplay  # noqa: F401 MOVED
