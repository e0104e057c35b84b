from dqn_games.evaluation.symptoms import predicted_and_earned  # noqa: F401 MOVED
