"""Errors, files, progress and users' code: what every other package needs."""
