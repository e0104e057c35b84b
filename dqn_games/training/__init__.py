"""The self-play loop and its observers."""
