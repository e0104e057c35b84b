from dqn_games.games.twenty48.slides import LATE, SMALLEST_GAP  # noqa: F401 MOVED
