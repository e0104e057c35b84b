"""This package holds Connect Four: its rules, its encoders and the players that need no training."""
