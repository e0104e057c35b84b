"""Everything that picks moves, and what AGENT means."""
