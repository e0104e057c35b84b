from dqn_games.evaluation.intervals import ELO, Pairing, rate  # noqa: F401 MOVED
