from dqn_games.learners.lookahead import FullWidthSettings

__all__ = ["FullWidthSettings"]
