from dqn_games.learners.replay import FrameReplay  # noqa: F401 MOVED
