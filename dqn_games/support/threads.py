"""A team of threads runs compiled loops side by side, and NumPy is kept from starting threads that do not help."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_in_charge = threading.Lock()  # of the matrix library's setting


class Team:
    """A team is the calling thread and `size - 1` others, which start at their first task."""

    def __init__(self, size: int) -> None:
        self.size, self._pool = size, ThreadPoolExecutor(max(1, size - 1))

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """The caller works too: waking a thread takes as long as valuing hundreds of boards."""

        def work(share: slice) -> list[R]:
            return [function(item) for item in items[share]]

        mine, *theirs = self.shares(len(items))
        futures = [self._pool.submit(work, share) for share in theirs]
        try:
            return work(mine) + [result for future in futures for result in future.result()]
        finally:
            wait(futures)

    def shares(self, count: int, least: int = 1) -> list[slice]:
        """Split `count` things evenly among the threads. Use fewer threads if a share would be below `least`."""
        parts = max(1, min(self.size, count // least))
        return [slice(count * n // parts, count * (n + 1) // parts) for n in range(parts)]


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold NumPy's matrix library to one thread while an agent thinks, and give the user's setting back afterwards.

    The networks are too small to gain from more threads. On a busy machine the threads wait for each other, and play
    becomes several times slower. The setting belongs to the whole process, so only one caller at a time changes it.
    """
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
