"""Gymnasium's environments as games for one player."""
