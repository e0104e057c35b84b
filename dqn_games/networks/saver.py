"""`tf.compat.v1.train.Saver`, kept away from users' paths.

Saver reads a path as a glob, never calls fsync and restores a wrong shape silently. So it only ever sees
TensorFlow's in-memory file system; the run folder stores the bytes of its two files.
"""

import contextlib
import uuid
from collections.abc import Iterator
from typing import Any

from dqn_games.networks.backends.tensorflow import Tensor, tf, v1
from dqn_games.support.arrays import NestedDict
from dqn_games.support.errors import InputError

_SUFFIXES = ("index", "data-00000-of-00001")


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


@contextlib.contextmanager
def _scratch() -> Iterator[str]:
    prefix = f"ram://{uuid.uuid4().hex}/network"
    try:
        yield prefix
    finally:
        for path in tf.io.gfile.glob(f"{prefix}*"):
            tf.io.gfile.remove(path)
