from dqn_games.learners.settings import LearnerSettings as LearnerKind  # noqa: F401 MOVED
