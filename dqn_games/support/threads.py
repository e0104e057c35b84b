"""Runs compiled loops, which release the GIL, side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Team:
    """The calling thread and `size - 1` others, which start at their first task."""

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
        """`count` things in even runs, at most one a thread, and none shorter than `least` if there are several."""
        parts = max(1, min(self.size, count // least))
        return [slice(count * n // parts, count * (n + 1) // parts) for n in range(parts)]
