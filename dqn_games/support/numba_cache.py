"""numba's cache of compiled code. It only saves time, so a full disk or a damaged file must not stop a command."""

import contextlib
from typing import Any

from numba.core.caching import FunctionCache


class OptionalCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged file can fail in any way
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, code: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, code)
