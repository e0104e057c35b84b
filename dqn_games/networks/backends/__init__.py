"""The libraries that run a network spec: NumPy to play, and TensorFlow to train."""
