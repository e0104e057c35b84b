"""Type names used everywhere, and the compiler for per-cell loops."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rng: TypeAlias = np.random.Generator
NestedDict: TypeAlias = dict[str, Any]
"""What `get_state` returns: nested dicts whose leaves are arrays, bytes or JSON values."""

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, cache: bool = True) -> F:
    """Compile with numba. The result releases the GIL, so agents' threads run side by side."""
    import numba

    from dqn_games.support.numba_cache import OptionalCache

    dispatcher = numba.njit(nogil=True)(function)
    if cache:
        with contextlib.suppress(RuntimeError):  # numba found no folder that it may write its cache to
            dispatcher._cache = OptionalCache(function)  # `cache=True` would put numba's own class here
    return cast(F, dispatcher)


def masked_argmax(values: Array, legal: Array) -> Array:
    """The first best legal action: [B, A], [B, A] -> [B]."""
    return np.asarray(np.where(legal, values, -np.inf).argmax(axis=1))


def random_choice(allowed: Array, rng: Rng) -> Array:
    """A uniform choice among each row's true entries: [B, A] -> [B]."""
    return masked_argmax(rng.random(allowed.shape), allowed)
