"""A file for each command. Heavy imports wait until the flags have been read."""
