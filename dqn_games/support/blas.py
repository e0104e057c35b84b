"""Holds NumPy's matrix library to one thread while an agent thinks, and gives the user's setting back afterwards.

The networks are too small to gain from more threads. On a busy machine the threads wait for each other, and play
becomes several times slower.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

_in_charge = threading.Lock()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting belongs to the whole process, so only one caller at a time changes it and changes it back."""
    if not _in_charge.acquire(blocking=False):
        yield
        return
    try:
        with _libraries().limit(limits=1):
            yield
    finally:
        _in_charge.release()


@functools.cache
def _libraries() -> Any:
    """Finding the loaded libraries takes longer than a move, so it is done once."""
    return ThreadpoolController().select(user_api="blas")
