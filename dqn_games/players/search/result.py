from dqn_games.players.search.tree import Searched  # noqa: F401 MOVED
