"""Tables are mostly zeros, so they are stored as a bit per entry and the values of the others."""

import numpy as np

from dqn_games.networks.contract import NotFiniteError
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError


def pack(table: Array) -> NestedDict:
    present = table.ravel() != 0
    values = np.compress(present, table.ravel())
    if not np.isfinite(values).all():
        raise NotFiniteError
    return {"present": np.packbits(present), "values": values, "unit": 1.0, "shape": list(table.shape)}


def entries(packed: NestedDict, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The flat positions that are stored, and their values: `unit` times those stored, which may be small integers."""
    if tuple(packed["shape"]) != shape:
        raise InputError(f"the stored table has another shape: {packed['shape']} there and {list(shape)} here")
    return np.flatnonzero(np.unpackbits(packed["present"]).view(bool)), packed["values"] * np.float32(packed["unit"])


def unpack(packed: NestedDict, shape: tuple[int, ...]) -> Array:
    positions, values = entries(packed, shape)
    table = np.zeros(shape, np.float32)
    table.ravel()[positions] = values
    return table
