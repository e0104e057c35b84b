"""Tournaments: submissions, the referee and the standings."""
