"""Everything that picks moves: agents, search, baselines and the solver."""
