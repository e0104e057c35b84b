"""Users' code may draw from `random` and `numpy.random`, which the whole process shares."""

import contextlib
import random
import threading
from collections.abc import Iterator

import numpy as np
from numpy.random import get_bit_generator, set_bit_generator  # type: ignore[attr-defined]

shared_generators = threading.RLock()  # a thread holds this while it has seeded or replaced those two


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Inside the block, both generators start from `seed`. Afterwards they are as they were before."""
    with shared_generators:
        numpy_bits, python_state = get_bit_generator(), random.getstate()
        set_bit_generator(np.random.PCG64(seed))
        random.seed(seed)
        try:
            yield
        finally:
            set_bit_generator(numpy_bits)
            random.setstate(python_state)
