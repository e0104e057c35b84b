"""A game that is written as a plain class, for one position at a time."""
