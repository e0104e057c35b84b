"""This package adapts and checks a game that a user has written as a plain class."""
