from dqn_games.players.agent import LEVELS, for_play, search_at  # noqa: F401 MOVED
