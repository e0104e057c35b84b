"""`tf.compat.v1.train.Saver`, kept away from users' paths.

Saver reads a path as a glob, never calls fsync and restores a wrong shape silently. So it only ever sees
TensorFlow's in-memory file system; the run folder stores the bytes of its two files.
"""

import contextlib
import math
import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np

from dqn_games.networks.backends import Tensor, tf, v1
from dqn_games.support.arrays import Array, NestedDict
from dqn_games.support.errors import InputError

_DATA = "data-00000-of-00001"
_SUFFIXES = ("index", _DATA)


class MemorySaver:
    def __init__(self, variables: list[Tensor]) -> None:
        self._shapes = {variable.op.name: list(variable.shape) for variable in variables}
        self._saver = v1.train.Saver(variables, max_to_keep=None)

    def save(self, session: Any) -> NestedDict:
        with _scratch() as prefix, session.graph.as_default():
            self._saver.save(session, prefix, write_meta_graph=False, write_state=False)
            files = {}
            for suffix in _SUFFIXES:
                with tf.io.gfile.GFile(f"{prefix}.{suffix}", "rb") as file:
                    files[suffix] = file.read()
            return files

    def restore(self, session: Any, files: NestedDict) -> None:
        with _scratch() as prefix, session.graph.as_default():
            for suffix in _SUFFIXES:
                with tf.io.gfile.GFile(f"{prefix}.{suffix}", "wb") as file:
                    file.write(files[suffix])
            stored = v1.train.NewCheckpointReader(prefix).get_variable_to_shape_map()
            for name in sorted(stored.keys() | self._shapes.keys()):
                if stored.get(name) != self._shapes.get(name):
                    raise InputError(
                        f"the stored network has another shape: {name} is {stored.get(name, 'absent')} "
                        f"there and {self._shapes.get(name, 'absent')} here"
                    )
            self._saver.restore(session, prefix)


def read_variables(files: NestedDict, shapes: dict[str, tuple[int, ...]]) -> dict[str, Array]:
    """Return the float32 variables that `MemorySaver.save` put into `files`, given the shape of each by name.

    TensorFlow's own reader would load TensorFlow, which makes a game wait seconds before its first move. Saver sorts
    the variables by name, and writes their little-endian values end to end. A test compares the two readers.
    """
    data = np.frombuffer(files[_DATA], "<f4")
    expected = sum(math.prod(shape) for shape in shapes.values())
    if len(data) != expected:
        raise InputError(f"the stored network has another shape: {len(data):,} weights there and {expected:,} here")
    variables, start = {}, 0
    for name in sorted(shapes):
        end = start + math.prod(shapes[name])
        variables[name] = data[start:end].reshape(shapes[name])
        start = end
    return variables


@contextlib.contextmanager
def _scratch() -> Iterator[str]:
    prefix = f"ram://{uuid.uuid4().hex}/network"
    try:
        yield prefix
    finally:
        for path in tf.io.gfile.glob(f"{prefix}*"):
            tf.io.gfile.remove(path)
