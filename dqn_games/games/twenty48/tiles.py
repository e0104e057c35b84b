from dqn_games.games.twenty48.slides import EXPONENTS, TILES  # noqa: F401 MOVED
