"""This package holds what every game provides, the built-in games, and the adapters for other board games."""
