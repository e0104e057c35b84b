"""The game contract, its checker, and a folder per game."""
