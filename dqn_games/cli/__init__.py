"""One thin file per command. Heavy imports wait until the flags have been read."""
