"""Our games as Gymnasium and PettingZoo environments, and sweeps on Ray."""
