"""Matches, graded positions, statistics and the report card."""
