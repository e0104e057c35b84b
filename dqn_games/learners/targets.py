from dqn_games.learners.losses import cross_entropy, squared

__all__ = ["cross_entropy", "squared"]
