"""Gymnasium, PettingZoo, exports and sweeps."""
