"""TensorFlow, imported quietly."""

import os

import numpy as np

from dqn_games.support.errors import silenced_stderr

__all__ = ["device", "tf", "v1"]


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with silenced_stderr():  # it prints a few lines on import, whatever its log level
    import tensorflow as tf

    _GPUS = tf.config.list_physical_devices("GPU")

v1 = tf.compat.v1
tf.get_logger().setLevel("ERROR")

# Linux's allocator hands freed memory back to the system, unless it has seen a larger block freed before (see
# M_MMAP_THRESHOLD in `man mallopt`). Fetching a batch's memory anew would take a third of an update from pixels.
np.empty(30_000_000, np.uint8)


def device() -> str:
    return "GPU" if _GPUS else "CPU"
