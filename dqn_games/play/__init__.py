"""A play session, with its window, its terminal and the views of each game."""
