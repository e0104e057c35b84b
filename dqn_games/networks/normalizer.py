from dqn_games.networks.neural import Normalizer  # noqa: F401 MOVED
