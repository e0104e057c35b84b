"""This package holds 2048: its rules, their compiled loops and its encoders."""
