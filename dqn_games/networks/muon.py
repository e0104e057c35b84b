from dqn_games.networks.graph import muon  # noqa: F401 MOVED
