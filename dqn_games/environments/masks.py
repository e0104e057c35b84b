"""Finds the action masks of an environment, which libraries give in several customary ways."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dqn_games.environments.spaces import Actions
from dqn_games.support.arrays import Array

_NAMES = ("action_masks", "action_mask")


def mask_method(layers: Sequence[Any]) -> Callable[[], Any] | None:
    """Return a function that reads the outermost layer's method or attribute for masks, as MaskablePPO does."""
    for layer in layers:
        for name in _NAMES:
            found = getattr(layer, name, None)
            if found is None:
                continue
            if not callable(found) and hasattr(found, "__len__"):
                return functools.partial(getattr, layer, name)
            if callable(found) and _needs_no_arguments(getattr(found, "__func__", found), inspect.ismethod(found)):
                return found  # type: ignore[no-any-return]
    return None


def masks_in(observation: Any, info: Mapping[str, Any] | None, asked: Any) -> list[Any]:
    """Return the masks in `info` and in a Dict observation, with the one that the `mask_method` gave when `asked`."""
    masks = [] if asked is None else [asked]
    for place in (info, observation if isinstance(observation, dict) else None):
        if place:
            for name in _NAMES:
                if place.get(name) is not None:
                    masks.append(place[name])
    return masks


def allowed_by(numbering: Actions, masks: Sequence[Any]) -> Array:
    """Return bool [actions] for the actions that none of the masks forbids."""
    allowed = numbering.flags(masks[0])
    for mask in masks[1:]:
        allowed &= numbering.flags(mask)
    return allowed


@functools.lru_cache(maxsize=64)
def _needs_no_arguments(function: Callable[..., Any], has_self: bool) -> bool:
    """Taxi's `action_mask(state)`, for example, is only a helper of its own."""
    try:
        inspect.signature(function).bind(*[None] * has_self)
    except TypeError:
        return False
    return True
