"""This package makes the environments of Gymnasium into games for one player."""
