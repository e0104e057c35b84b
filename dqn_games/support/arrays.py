"""This has the names of types that are used everywhere, two ways to choose a move, and the compiler of loops."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rng: TypeAlias = np.random.Generator
NestedDict: TypeAlias = dict[str, Any]
"""This is what `get_state` returns: nested dicts whose leaves are arrays, bytes or JSON values."""

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, cache: bool = True) -> F:
    """Compile with numba. The result releases the GIL, so agents' threads run side by side."""
    import numba

    dispatcher = numba.njit(nogil=True)(function)
    if cache:
        with contextlib.suppress(RuntimeError):  # numba found no folder that it may write its cache to
            dispatcher._cache = _optional_cache(function)
    return cast(F, dispatcher)


def _optional_cache(function: Callable[..., Any]) -> Any:
    """With numba's own `cache=True`, a full disk or one damaged file stops every command until the user finds it."""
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

    return OptionalCache(function)


def masked_argmax(values: Array, legal: Array) -> Array:
    """Return the first of the best legal actions: [B, A], [B, A] -> [B]."""
    return np.asarray(np.where(legal, values, -np.inf).argmax(axis=1))


def random_choice(allowed: Array, rng: Rng) -> Array:
    """Choose evenly among each row's true entries: [B, A] -> [B]."""
    return masked_argmax(rng.random(allowed.shape), allowed)
