from dqn_games.play.views.video import saliency  # noqa: F401 MOVED
