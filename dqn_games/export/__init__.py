"""An agent in forms that run without dqn-games: ONNX, SavedModel, a Kaggle submission and a web page."""
