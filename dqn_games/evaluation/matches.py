from dqn_games.evaluation.rollout import GamesInProgress, default_opening, play_games  # noqa: F401 MOVED
