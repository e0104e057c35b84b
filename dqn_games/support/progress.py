"""Long work says here that it is alive, so that whoever started it can show progress or cut it short."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

Listener = Callable[[float | None], None]
"""Takes the share of the work that is done, or None if that has not changed. It may raise, to stop the work."""

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda share: None)
moves_made: ContextVar[int] = ContextVar("moves_made", default=0)
"""By this thread's matches, ever. It shows progress where a game may last for minutes."""


def report(share_done: float | None = None) -> None:
    _listener.get()(share_done)


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def part(start: float, size: float) -> contextlib.AbstractContextManager[None]:
    """The work inside is the share `size` of the whole, beginning at `start`. With no size, it only beats."""
    outer = _listener.get()
    return listening(lambda share: outer(None if share is None or not size else start + size * share))
