"""TensorFlow, imported quietly and with no needless work."""

import contextlib
import os
import sys
from collections.abc import Iterator

import numpy as np

from dqn_games.support.errors import silenced_stderr
from dqn_games.support.process import without_collecting_garbage

__all__ = ["device", "tf", "v1"]


@contextlib.contextmanager
def _without_keras() -> Iterator[None]:
    """TensorFlow's last act is to import a part of Keras, if it can. That takes a quarter of its time.

    Python refuses to import a name that stands for None. Keras and `tf.keras` still load when they are first used.
    """
    part = "keras.src.optimizers"
    modules: dict[str, object] = sys.modules  # type: ignore[assignment]
    modules.setdefault(part, None)
    try:
        yield
    finally:
        if modules[part] is None:
            del modules[part]


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# It prints a few lines on import, whatever its log level.
with silenced_stderr(), _without_keras(), without_collecting_garbage():
    import tensorflow as tf

    _GPUS = tf.config.list_physical_devices("GPU")

v1 = tf.compat.v1
tf.get_logger().setLevel("ERROR")

# Linux's allocator hands freed memory back to the system, unless it has seen a larger block freed before (see
# M_MMAP_THRESHOLD in `man mallopt`). Fetching a batch's memory anew would take a third of an update from pixels.
np.empty(30_000_000, np.uint8)


def device() -> str:
    return "GPU" if _GPUS else "CPU"
