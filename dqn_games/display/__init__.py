"""The window, the terminal board, recordings and plots."""
