"""Slow work on another thread, so that a window goes on answering."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

from dqn_games import pulse


class Job:
    """The thread is a daemon, which cannot hold up the closing of the window."""

    def __init__(self, work: Callable[[], Any], then: Callable[[Any], None], changes: int) -> None:
        """`then` takes the result, unless the sitting has had more `changes` since."""
        self.then, self.changes, self.share, self.future = then, changes, 0.0, Future[Any]()
        self._cancelled = False
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def cancel(self) -> None:
        """The work stops at its next beat."""
        self._cancelled = True

    def _run(self, work: Callable[[], Any]) -> None:
        try:
            with pulse.listening(self._listen):
                self.future.set_result(work())
        except BaseException as error:
            self.future.set_exception(error)

    def _listen(self, share: float | None) -> None:
        if self._cancelled:
            raise CancelledError
        self.share = share or self.share
