"""This package plays and studies games: a session, its window and terminal, reviews and saved games."""
