"""Q-functions, their targets, and the three learners."""
