"""Silences C++ libraries that write straight to the process's stderr."""

import contextlib
import os
from collections.abc import Iterator


@contextlib.contextmanager
def silenced_stderr() -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        with contextlib.suppress(OSError):  # stderr may be closed
            saved = os.dup(2)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, 2)
            with open(os.devnull, "w") as null:  # noqa: PTH123
                os.dup2(null.fileno(), 2)
        yield
