"""Our games as Gymnasium and PettingZoo environments, and sweeps, on one machine or on Ray."""
