"""Boards hold exponents; people read tiles."""

import numpy as np

EXPONENTS = 17  # empty, then 2 to 65,536; two of the largest tile do not merge
TILES = np.array([0] + [2**k for k in range(1, EXPONENTS)])
"""`TILES[boards]` gives the tile values."""
